"""Makes shards of an array that is laid out as a store's."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._remote.ends import ObjectEnd
from stoker._zarr.layout import Rows, as_indices, layout_of, rows_for_core, thread_count
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.requests import Requests

# One a row: an array of the array's type, or for elements of variable size their bytes.
Values = NDArray[Any] | Sequence[bytes]

_ANY_SIZE = 1 << 48


def shards_of(array: ZarrArray, rows: Rows) -> list[int]:
    """The positions of the shards that hold the rows, ascending."""
    shard_rows = array.file_shape[0]
    if isinstance(rows, range) and rows.step == 1 and rows:
        return list(range(rows[0] // shard_rows, rows[-1] // shard_rows + 1))
    return sorted(set((as_indices(rows) // shard_rows).tolist()))


def shard_key(array: ZarrArray, shard: int) -> str:
    return array.key([shard] + [0] * (len(array.shape) - 1))


def write_shards(
    array: ZarrArray,
    rows: Rows,
    values: Values,
    kept: int,
    paths: Mapping[int, str],
    eager: bool = False,
    threads: int | None = None,
) -> None:
    """Writes each of `shards_of(array, rows)` to its path, whose folder exists, for the caller to
    rename or, after a failure, to remove. `eager` is for files that the caller will sync.

    The array's first `kept` rows are in its present shards, and stay unless they are replaced;
    whatever those shards hold beyond is dropped. New rows must follow them without a gap. Of
    repeated rows the last counts. The array's length is not read."""
    files = tuple((shard, os.fsencode(paths[shard]), None) for shard in shards_of(array, rows))
    _write(array, rows, values, kept, files, eager, threads)


def pack_shards(
    array: ZarrArray,
    rows: Rows,
    values: Values,
    kept: int,
    threads: int | None = None,
    known: Mapping[int, bytes] | None = None,
) -> dict[int, memoryview]:
    """As `write_shards`, but gives each shard's bytes. If the array is remote, the present shards
    that are needed and not `known` are fetched."""
    shards = shards_of(array, rows)
    old = dict(known or {})
    if array.place.bucket:
        old |= _fetch_old(array, rows, kept, [shard for shard in shards if shard not in old])
    described = tuple((shard, None, old.get(shard)) for shard in shards)
    made = _write(array, rows, values, kept, described, False, threads)
    return {
        shard: memoryview(data)[:size] for shard, (data, size) in zip(shards, made, strict=True)
    }


def _write(
    array: ZarrArray,
    rows: Rows,
    values: Values,
    kept: int,
    shards: tuple[tuple[int, bytes | None, bytes | None], ...],  # position, path, present bytes
    eager: bool,
    threads: int | None,
) -> list[tuple[Any, int]]:
    layout = layout_of(array)
    if len(values) != len(rows):
        raise ValueError(f"{len(rows)} rows of {array.place.url} got {len(values)} values")
    given = tuple(map(bytes, values)) if array.variable else _dense(array, values)
    described = layout.for_core("write")
    return _core.zarr_write(
        described, rows_for_core(rows), thread_count(threads), given, kept, shards, eager
    )


def _dense(array: ZarrArray, values: Values) -> NDArray[np.uint8]:
    dense = np.ascontiguousarray(values)
    if len(dense) and (dense.dtype != array.dtype or dense.shape[1:] != array.shape[1:]):
        raise ValueError(
            f"the rows of {array.place.url} are {array.dtype} of shape {array.shape[1:]}, not "
            f"{dense.dtype} of shape {dense.shape[1:]}"
        )
    return dense.reshape(-1).view(np.uint8)


def _fetch_old(array: ZarrArray, rows: Rows, kept: int, shards: list[int]) -> dict[int, bytes]:
    """Those of the shards that have a row which stays."""
    shard_rows = array.file_shape[0]
    indices = as_indices(rows)
    replaced = np.unique(indices[indices < kept])
    wanted = []
    for shard in shards:
        first, end = shard * shard_rows, min((shard + 1) * shard_rows, kept)
        if first < end and np.ptp(np.searchsorted(replaced, [first, end])) < end - first:
            wanted.append(shard)
    with Requests() as requests:
        fetched = requests.map(partial(_fetch_shard, array, requests), wanted)
    return dict(zip(wanted, fetched, strict=True))


def _fetch_shard(array: ZarrArray, requests: Requests, shard: int) -> bytes:
    place = array.place / shard_key(array, shard)
    assert place.bucket
    return bytes(ObjectEnd(place.bucket, place.path).read(_ANY_SIZE, True, requests.stop)[1])
