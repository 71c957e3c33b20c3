"""Clips of video. Only `clip`, `field` and `steps` may be imported without PyAV."""
