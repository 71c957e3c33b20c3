"""Makes shards of an array that is cut along its first axis only."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._ragged import Ragged
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.reading import Rows, read_rows

# One a row: an array of the array's type, or for elements of variable size their bytes.
Values = NDArray[Any] | Ragged | Sequence[bytes]


def shards_of(array: ZarrArray, rows: Rows) -> list[int]:
    """The positions of the shards that hold the rows, ascending."""
    return sorted({int(row) // array.file_shape[0] for row in rows})


def shard_key(array: ZarrArray, shard: int) -> str:
    return array.key([shard] + [0] * (len(array.shape) - 1))


def write_shards(
    array: ZarrArray,
    rows: Rows,
    values: Values,
    kept: int,
    paths: Mapping[int, str],
    durable: bool = False,
    threads: int | None = None,
) -> None:
    """Writes each of `shards_of(array, rows)` to its path, whose folder exists, for the caller to
    rename or, after a failure, to remove. `durable` syncs the files, but not their folders.

    The array's first `kept` rows are in its present shards, and stay unless they are replaced;
    whatever those shards hold beyond is dropped. New rows must follow them without a gap. Of
    repeated rows the last counts. The array's length is not read."""
    for shard, data in pack_shards(array, rows, values, kept, threads).items():
        with open(paths[shard], "wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())


def pack_shards(
    array: ZarrArray, rows: Rows, values: Values, kept: int, threads: int | None = None
) -> dict[int, memoryview]:
    """As `write_shards`, but gives each shard's bytes. The array may be remote."""
    given = {int(row): _bytes(values[place]) for place, row in enumerate(rows)}
    shard_rows, chunk_rows = array.file_shape[0], array.chunk_shape[0]
    fill = array.fill * int(np.prod(array.shape[1:]))
    shards = {}
    for shard in shards_of(array, rows):
        span = range(shard * shard_rows, (shard + 1) * shard_rows)
        old = np.array([row for row in span if row < kept and row not in given], np.int64)
        read = read_rows(replace(array, shape=(kept, *array.shape[1:])), old)
        given |= {row: _bytes(read[place]) for place, row in enumerate(old.tolist())}
        index = np.full((shard_rows // chunk_rows, 2), 2**64 - 1, "<u8")
        data = bytearray()
        for number, first in enumerate(span[::chunk_rows]):
            if first in given:
                items = [given.get(row, fill) for row in range(first, first + chunk_rows)]
                chunk = _chunk(array, items)
                index[number] = len(data), len(chunk)
                data += chunk
        shards[shard] = memoryview(data + _summed(index.tobytes()))
    return shards


def _bytes(value: Any) -> bytes:
    return value if isinstance(value, bytes) else np.asarray(value).tobytes()


def _chunk(array: ZarrArray, items: list[bytes]) -> bytes:
    if array.variable:
        counted = (len(item).to_bytes(4, "little") + item for item in items)
        items = [len(items).to_bytes(4, "little"), *counted]
    chunk = b"".join(items)
    if len(array.codecs.compressors) > 1:
        import numcodecs

        chunk = numcodecs.Zstd().encode(chunk)
    return _summed(chunk)


def _summed(data: bytes) -> bytes:
    return data + _core.crc32c(data).to_bytes(4, "little")
