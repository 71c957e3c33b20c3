"""Arrays whose samples cannot be read singly, as blocks of whole chunks."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks import Blocks, Cells, Spans
from stoker._errors import BadSampleError
from stoker._ragged import Ragged
from stoker._remote import StoppedError
from stoker._sources.zarr.finding import Found
from stoker._zarr import read_rows

NAME = "values"

# Default orders rely on these. Chunks are joined up to the first size, which grows towards the
# second once there would be very many blocks. A row of chunks past the third is read in parts.
_LEAST_BYTES, _LARGE_BYTES, _MOST_BYTES = 1 << 20, 64 << 20, 256 << 20
_MANY_BLOCKS, _MOST_BLOCKS = 1 << 20, 1 << 24
_OBJECT_BYTES = 64


class ArrayBlocks(Blocks):
    """With `as_spans`, each row is one string or one value of bytes."""

    def __init__(self, found: Found, as_spans: bool, least_bytes: int = _LEAST_BYTES) -> None:
        self._array, self._peer, self._as_spans = found.array, found.peer, as_spans
        length, chunk_rows = self._array.shape[0], self._array.chunk_shape[0]
        row_bytes = max(self._row_bytes(), 1)
        wanted = min(max(length * row_bytes // _MANY_BLOCKS, least_bytes), _LARGE_BYTES)
        rows = max(wanted // (row_bytes * chunk_rows), 1) * chunk_rows
        rows = min(rows, max(_MOST_BYTES // row_bytes, 1))
        if length > rows * _MOST_BLOCKS:
            raise ValueError(
                f"{self._array.place.url} has {length * row_bytes:,} bytes, and the limit for its "
                f"chunks is {rows * row_bytes * _MOST_BLOCKS:,}; keep it in several arrays"
            )
        ends = np.append(np.arange(rows, length, rows), length)
        remote = self._array.place.bucket is not None
        super().__init__(ends, {NAME: np.diff(ends, prepend=0) * row_bytes}, remote)

    def describe(self, block: int) -> str:
        rows = self._rows(block)
        return f"rows {rows[0]:,} to {rows[-1]:,} of {self._array.place.url}"

    def load(self, block: int, names: Sequence[str], stop: threading.Event) -> dict[str, Cells]:
        rows = self._rows(block)
        try:
            return {NAME: Cells(self._values(self._read(rows)))}
        except BadSampleError:
            return {NAME: self._salvage(rows, stop)}

    def _rows(self, block: int) -> range:
        return range(self.ends[block] - self.counts[block], self.ends[block])

    def _row_bytes(self) -> int:
        """Where the size varies, the mean of the first chunk."""
        array = self._array
        items = math.prod(array.shape[1:])
        if not array.variable:
            return items * array.dtype.itemsize
        rows = range(min(array.shape[0], array.chunk_shape[0]))
        with suppress(BadSampleError):
            return sum(map(len, _items(self._read(rows)))) // len(rows) + items * _OBJECT_BYTES
        return items * _OBJECT_BYTES

    def _read(self, rows: range) -> NDArray[Any] | Ragged:
        if self._peer is None:
            return read_rows(self._array, rows, 1)
        return np.asarray(self._peer[rows.start : rows.stop])

    def _values(self, read: NDArray[Any] | Ragged) -> NDArray[Any] | Spans | list[Any]:
        if self._as_spans and isinstance(read, Ragged):
            return Spans.of([(read.rows, np.append(np.uint64(0), read.ends))])
        if self._as_spans:
            return Spans.pack([_encoded(item) for item in _items(read)])
        values = self._as_array(read)
        return values.tolist() if values.dtype.kind in "OSUT" else values

    def _as_array(self, read: NDArray[Any] | Ragged) -> NDArray[Any]:
        if not isinstance(read, Ragged):
            return read
        decodes = self._array.variable == "text" and not self._as_spans
        items = [item.decode() if decodes else item for item in _items(read)]
        return np.array(items, object).reshape(-1, *self._array.shape[1:])

    def _salvage(self, rows: range, stop: threading.Event) -> Cells:
        """Only the rows of the damaged chunks are bad samples."""
        array, step, failures = self._array, self._array.chunk_shape[0], dict[int, str]()
        shape = len(rows), *array.shape[1:]
        whole = np.full(shape, b"", object) if array.variable else np.zeros(shape, array.dtype)
        for first in range(-(rows.start % step), len(rows), step):
            if stop.is_set():
                raise StoppedError(f"{array.place.url} is no longer wanted")
            own = slice(max(first, 0), first + step)
            try:
                whole[own] = self._as_array(self._read(rows[own]))
            except BadSampleError as error:
                failures |= dict.fromkeys(range(len(rows))[own], str(error))
        return Cells(self._values(whole), failures)


def _items(read: NDArray[Any] | Ragged) -> list[Any]:
    return [item.tobytes() for item in read] if isinstance(read, Ragged) else read.ravel().tolist()


def _encoded(item: str | bytes) -> bytes:
    return item.encode() if isinstance(item, str) else item
