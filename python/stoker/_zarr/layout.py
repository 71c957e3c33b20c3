"""An array's storage, as the core wants it described; see stoker_zarr_array in stoker.h."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._cpus import available_cpus
from stoker._errors import BadSampleError, StorageError
from stoker._ragged import Ragged
from stoker._source import Indices
from stoker._zarr.coder import Coder, is_big_endian, most_bytes
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.metadata_codecs import Codec

Rows = range | Indices

# An array with this attribute has marked shards; docs/store-format.md describes them.
MARK_ATTRIBUTE = "stoker_mark"

# As in stoker.h.
_CRC32C, _ZSTD, _GZIP, _ZLIB, _HOOK = range(5)
_BAD_SAMPLE, _STORAGE, _NO_MEMORY = 1, 2, 5
_MARK_BYTES = 40

_MOST_NATIVE_CODECS = 8
_NATIVE_CODECS = {"crc32c": _CRC32C, "gzip": _GZIP, "zlib": _ZLIB}
_NATIVE_CODECS |= {"zstd": _ZSTD} if _core.has_zstd() else {}
_NATIVE_SERIALIZERS = ("bytes", "vlen-bytes", "vlen-utf8")


def new_mark() -> str:
    """A value for MARK_ATTRIBUTE: 16 hexadecimal digits, not all 0."""
    return f"{int.from_bytes(os.urandom(8)) | 1:016x}"


class Layout:
    def __init__(self, array: ZarrArray) -> None:
        if not array.shape:
            raise ValueError(f"{array.place.url} is a single value, and has no rows")
        root = array.place / array.key([0])[:-1]
        sharding = array.sharding
        self._url, self._root = array.place.url, root.url
        self.is_remote = root.bucket is not None
        self.dtype = np.dtype(np.uint64) if array.variable else array.dtype  # of what C writes
        self.row_shape = array.shape[1:]
        self.row_bytes = math.prod(self.row_shape) * self.dtype.itemsize
        self.in_file = tuple(
            a // b for a, b in zip(array.file_shape, array.chunk_shape, strict=True)
        )
        self.grid = tuple(-(-a // b) for a, b in zip(array.shape, array.chunk_shape, strict=True))
        self.most_stored = most_bytes(array.codecs, array.chunk_shape, array.dtype)
        self.index_first = sharding is not None and not sharding.index_at_end
        sums = len(sharding.index_codecs.compressors) if sharding else 0
        self.index_bytes = math.prod(self.in_file) * 16 + sums * 4 + _MARK_BYTES  # and any mark
        self.mark = _mark_of(array)
        self.format, self.coder = _format_of(array)
        self.described = (
            (*self.format, 0),
            _numbers(array.shape),
            _numbers(array.file_shape),
            None if self.is_remote else os.fsencode(root.path),
            array.key_separator.encode(),
            sharding is not None,
            self.index_first,
            sharding is not None and is_big_endian(sharding.index_codecs),
            sums,
            array.complete,
            self.mark,
            array.stamps,
            self.coder,
        )

    def for_core(self, action: str, subject: str = "") -> tuple[Any, ...]:
        """A failure in a file begins with the action, and then the subject or else the file."""
        return *self.described, functools.partial(self._failure, action, subject or self._root)

    def _failure(self, action: str, subject: str, status: int, code: int, cause: str) -> Exception:
        text = f"cannot {action} {subject}{cause}"
        if status == _BAD_SAMPLE:
            return BadSampleError(text)
        if status == _STORAGE:
            return (
                StorageError(code, f"{text}: {os.strerror(code)}") if code else StorageError(text)
            )
        kind = MemoryError if status == _NO_MEMORY else ValueError
        return kind(f"cannot {action} {self._url}: {cause}")

    def allocate(self, count: int) -> tuple[_core.Buffer, NDArray[Any]]:
        """Room for so many rows or, for elements of variable size, for their ends."""
        memory: Any = _core.lend(count * self.row_bytes)
        return memory, np.ndarray((count, *self.row_shape), self.dtype, memory)


def layout_of(array: ZarrArray) -> Layout:
    """Kept with the array, since it takes longer to make than a row takes to read."""
    layout: Layout | None = vars(array).get("_layout")
    if layout is None:
        layout = vars(array)["_layout"] = Layout(array)
    return layout


def chunk_format(array: ZarrArray, dtype: int = 0) -> tuple[Any, ...] | None:
    """For a column's `chunks`, the seventh item of its description, where its members or fetched
    values are the array's chunks. `dtype` is the stoker_dtype of images. None if workers cannot
    unpack them: a codec needs Python, or a chunk does not hold whole rows."""
    layout = layout_of(array)
    several_items = array.variable and math.prod(layout.row_shape) != 1
    if layout.coder or array.chunk_shape[1:] != layout.row_shape or several_items:
        return None
    return *layout.format, dtype


def rows_for_core(rows: Rows) -> tuple[bytes | None, int, int]:
    if isinstance(rows, range) and rows.step == 1 and rows.start >= 0:
        return None, rows.start, len(rows)
    return as_indices(rows).tobytes(), 0, len(rows)


def as_indices(rows: Rows) -> Indices:
    if isinstance(rows, range):
        return np.arange(rows.start, rows.stop, rows.step)
    return np.asarray(rows, np.int64)


def as_ragged(items: Any, ends: NDArray[np.uint64]) -> Ragged:
    return Ragged(np.frombuffer(items, np.uint8), ends.reshape(-1))


def thread_count(threads: int | None) -> int:
    return _cpus_of(os.getpid()) if threads is None else threads


@functools.lru_cache(1)
def _cpus_of(process: int) -> int:
    return available_cpus()


def _numbers(numbers: Sequence[int]) -> bytes:
    return np.array(numbers, np.uint64).tobytes()


def _mark_of(array: ZarrArray) -> int:
    mark = array.attributes.get(MARK_ATTRIBUTE)
    return int(mark, 16) if isinstance(mark, str) and re.fullmatch("[0-9a-f]{16}", mark) else 0


def _format_of(array: ZarrArray) -> tuple[tuple[Any, ...], Coder | None]:
    """The core undoes the last codecs, as far as it knows them, and a Coder the rest."""
    codecs, shape = array.codecs, array.chunk_shape
    foreign = list(codecs.compressors)
    native: list[int] = []
    while foreign and len(native) < _MOST_NATIVE_CODECS and _is_native(foreign[-1]):
        native.insert(0, _NATIVE_CODECS[foreign.pop().name.removeprefix("numcodecs.")])
    lays_out = (
        codecs.serializer.name in _NATIVE_SERIALIZERS
        and all(codec.name == "transpose" for codec in codecs.filters)
        and not (array.dtype.names and is_big_endian(codecs))
    )
    order = list(range(len(shape)))
    for codec in codecs.filters if lays_out else ():
        order = [order[axis] for axis in codec.configuration["order"]]
    coder = Coder(array, tuple(foreign), not lays_out) if foreign or not lays_out else None
    levels = (each.configuration.get("level") for each in codecs.compressors)
    return (
        len(shape),
        _numbers(shape),
        bytes(order),
        0 if array.variable else array.dtype.itemsize,
        _number_size(array.dtype) if lays_out and is_big_endian(codecs) else 0,
        bytes([_HOOK] * bool(coder) + native),
        next((level for level in levels if type(level) is int and abs(level) < 2**31), 0),
        array.fill,
    ), coder


def _is_native(codec: Codec) -> bool:
    at_start = codec.configuration.get("location") == "start"
    return codec.name.removeprefix("numcodecs.") in _NATIVE_CODECS and not at_start


def _number_size(dtype: np.dtype[Any]) -> int:
    """Of the numbers that an element is made of; 0 if it has no byte order."""
    if dtype.itemsize == 1 or issubclass(dtype.type, np.bytes_ | np.void | np.object_):
        return 0
    return {"c": dtype.itemsize // 2, "U": 4}.get(dtype.kind, dtype.itemsize)
