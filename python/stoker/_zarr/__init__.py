"""Zarr arrays: their metadata, and their chunks and shards."""
