"""Reads rows of an array, which are the places on its first axis."""

from __future__ import annotations

from typing import Any

from numpy.typing import NDArray

from stoker import _core
from stoker._ragged import Ragged
from stoker._zarr.layout import Rows, as_ragged, layout_of, rows_for_core, thread_count
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.remote_rows import read_remote_rows


def read_rows(array: ZarrArray, rows: Rows, threads: int | None = None) -> NDArray[Any] | Ragged:
    """Rows in any order, from 0 up to the array's length. Elements of variable size come as their
    uint8 bytes, in C order. Damage raises BadSampleError, and a file that cannot be read, or that
    a complete array lacks, StorageError."""
    layout = layout_of(array)
    if layout.is_remote and len(rows) and layout.row_bytes:
        return read_remote_rows(array, rows, thread_count(threads))
    memory, values = layout.allocate(len(rows))
    items = _core.zarr_read(
        layout.for_core("read"), rows_for_core(rows), thread_count(threads), memory
    )
    return values if items is None else as_ragged(items, values)
