"""Clips of video. Only `clip` and `field` may be imported without PyAV."""
