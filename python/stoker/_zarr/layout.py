"""An array's storage, as the core wants it described."""

from __future__ import annotations

import os
from typing import Any

from stoker._zarr.metadata_array import ZarrArray

# An array with this attribute has marked shards. The 32 bytes before a shard's index, a gap that
# other readers pass over, are four little-endian uint64: "STOKMARK", the attribute's number, the
# shard's position, and how many rows it holds. A shard with another array's or position's mark is
# damage, and so is a row past those that it holds. One without a mark is another program's.
MARK_ATTRIBUTE = "stoker_mark"


def new_mark() -> str:
    """A value for MARK_ATTRIBUTE: 16 hexadecimal digits, not all 0."""
    return f"{int.from_bytes(os.urandom(8)) | 1:016x}"


def chunk_format(array: ZarrArray, dtype: int = 0) -> tuple[Any, ...] | None:
    """For a column's `chunks`, the seventh item of its description, where its members or fetched
    values are the array's chunks. `dtype` is the stoker_dtype of images. None if workers cannot
    unpack them: a codec needs Python, or a chunk does not hold whole rows."""
    return None
