"""Zarr arrays: their metadata, and their chunks and shards."""

from stoker._zarr.layout import MARK_ATTRIBUTE, chunk_format, new_mark
from stoker._zarr.reading import read_rows
from stoker._zarr.writing import pack_shards, shard_key, shards_of, write_shards

__all__ = [
    "MARK_ATTRIBUTE",
    "chunk_format",
    "new_mark",
    "pack_shards",
    "read_rows",
    "shard_key",
    "shards_of",
    "write_shards",
]
