"""Reads rows of an array, which are the places on its first axis."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import BadSampleError
from stoker._ragged import Ragged
from stoker._remote import RemoteObject
from stoker._source import Indices
from stoker._zarr.metadata_array import ZarrArray

Rows = range | Indices


def read_rows(array: ZarrArray, rows: Rows, threads: int | None = None) -> NDArray[Any] | Ragged:
    """Rows in any order, from 0 up to the array's length. Elements of variable size come as their
    uint8 bytes, in C order. Damage raises BadSampleError, and a file that cannot be read, or that
    a complete array lacks, StorageError."""
    shard_rows, chunk_rows = array.file_shape[0], array.chunk_shape[0]
    files: dict[int, bytes] = {}
    chunks: dict[int, list[bytes]] = {}
    for row in map(int, rows):
        if row // shard_rows not in files:
            files[row // shard_rows] = _shard(array, row // shard_rows)
        if row // chunk_rows not in chunks:
            data = files[row // shard_rows]
            index = np.frombuffer(data[-16 * (shard_rows // chunk_rows) - 4 : -4], "<u8")
            start, size = index.reshape(-1, 2)[row % shard_rows // chunk_rows].tolist()
            chunks[row // chunk_rows] = _rows_of(array, data[start : start + size])
    values = [chunks[row // chunk_rows][row % chunk_rows] for row in map(int, rows)]
    joined = np.frombuffer(bytearray(b"".join(values)), np.uint8)
    if array.variable:
        return Ragged(joined, np.cumsum(list(map(len, values)), dtype=np.uint64))
    return joined.view(array.dtype).reshape(len(rows), *array.shape[1:])


def _shard(array: ZarrArray, number: int) -> bytes:
    file = array.place / array.key([number] + [0] * (len(array.shape) - 1))
    if file.bucket is None:
        return Path(file.path).read_bytes()
    found = file.bucket.stat(file.path)
    return bytes(found.read(0, found.size))


def _rows_of(array: ZarrArray, chunk: bytes) -> list[bytes]:
    if not chunk or _core.crc32c(chunk[:-4]) != int.from_bytes(chunk[-4:], "little"):
        raise BadSampleError(f"{array.place.url} is damaged")
    chunk = chunk[:-4]
    if len(array.codecs.compressors) > 1:
        import numcodecs

        chunk = numcodecs.Zstd().decode(chunk)
    if not array.variable:
        size = math.prod(array.shape[1:]) * array.dtype.itemsize
        return [chunk[row * size : (row + 1) * size] for row in range(array.chunk_shape[0])]
    values, at = [], 4
    while at < len(chunk):
        size = int.from_bytes(chunk[at : at + 4], "little")
        values.append(chunk[at + 4 : at + 4 + size])
        at += 4 + size
    return values


class ChunkPlaces(NamedTuple):
    """Where the chunks of an array are, if each holds whole rows."""

    # One a file. In an array that is not complete, a missing file has a size of 0 and no object.
    paths: list[str]  # or URLs to show
    stamps: NDArray[np.void]  # of _source.STAMP, from when the file's index was read
    objects: list[RemoteObject | None] | None  # None for a local array
    # An offset and a size for each chunk that has rows of the array. A missing one has size 0,
    # which is fill; in a complete array it raises.
    ranges: NDArray[np.uint64]


def locate_chunks(array: ZarrArray, threads: int | None = None) -> ChunkPlaces:
    """Reads and checks every shard's index and mark."""
    raise NotImplementedError
