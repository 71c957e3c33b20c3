"""Where a remote store's chunks are. A shard's index is fetched when its rows are first wanted."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._errors import BadSampleError, StorageError
from stoker._remote import ChangedError, RemoteObject, cached
from stoker._remote.needs import Opening
from stoker._source import Indices
from stoker._zarr.indexes import Need
from stoker._zarr.layout import layout_of
from stoker._zarr.metadata import ZarrArray
from stoker._zarr.remote_files import Opened, open_remote

# One request for so much gives a whole shard of one version, however fast appends follow.
_ALL_BYTES = 1 << 40


@dataclass(frozen=True, slots=True)
class _Held(RemoteObject):
    """It can still be read after it was replaced."""

    data: bytes = field(repr=False)

    def read(self, start: int, end: int, stop: threading.Event | None = None) -> memoryview:
        return memoryview(self.data)[start:end]


class _Shard(NamedTuple):
    source: RemoteObject
    # A start and a size for each chunk; or one size, if they all have it and lie end to end.
    ranges: NDArray[Any] | int


class RemoteShards:
    """Threads that race for a shard each open it, and the first to finish is believed."""

    def __init__(self, array: ZarrArray) -> None:
        self._array = array
        self._shards: dict[int, _Shard] = {}
        self._known: list[RemoteObject] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteShards, (self._array,)

    def __len__(self) -> int:
        return -(-self._array.shape[0] // self._array.file_shape[0])

    def __getitem__(self, number: int) -> RemoteObject:
        return self._shards[number].source

    def known(self) -> list[RemoteObject]:
        return self._known

    def openings(self, samples: Indices) -> list[Opening]:
        numbers = np.unique(samples // self._array.file_shape[0]).tolist()
        return [partial(self._open, number) for number in numbers if number not in self._shards]

    def find(self, samples: Indices) -> tuple[Indices, Indices, Indices]:
        """Each sample's shard, and its chunk's start and size."""
        numbers, rows = np.divmod(samples, self._array.file_shape[0])
        chunks = rows // self._array.chunk_shape[0]
        order = np.argsort(numbers, kind="stable")
        edges = np.flatnonzero(np.diff(numbers[order], prepend=-1))
        wanted = numbers[order[edges]].tolist()
        starts, sizes = np.empty_like(samples), np.empty_like(samples)
        for number, slots in zip(wanted, np.split(order, edges[1:]), strict=True):
            ranges = self._shards[number].ranges
            if isinstance(ranges, int):
                starts[slots], sizes[slots] = chunks[slots] * ranges, ranges
            else:
                starts[slots], sizes[slots] = ranges[chunks[slots]].T
        return numbers, starts, sizes

    def _open(self, number: int, stop: threading.Event) -> None:
        if number in self._shards:
            return
        try:
            shard = self._fetch(number, stop)
        except BadSampleError as error:
            raise StorageError(str(error)) from None
        if self._shards.setdefault(number, shard) is shard:
            self._known.append(shard.source)

    def _fetch(self, number: int, stop: threading.Event) -> _Shard:
        """An append replaces the last shard unless that is full, so it is kept in memory."""
        array = self._array
        first = number * array.file_shape[0]
        rows = min(array.shape[0] - first, array.file_shape[0])
        need = Need(array, [number, *(0 for _ in array.shape[1:])], first, first + rows - 1)
        opened = _open_end(need, layout_of(array).index_bytes, stop)
        source = opened.source
        if rows < array.file_shape[0]:
            try:
                data = cached.read(source, 0, source.size, stop)
            except ChangedError:
                opened = _open_end(need, _ALL_BYTES, stop)
                source, data = opened.source, opened.data
            source = _Held(source.bucket, source.path, source.size, source.version, bytes(data))
        ranges = opened.listed.ranges_of(need, slice(-(-rows // array.chunk_shape[0])))
        return _Shard(source, _compact(ranges))


def _open_end(need: Need, size: int, stop: threading.Event) -> Opened:
    opened = open_remote(need, size, stop)
    assert opened, "a complete array has no fill"
    return opened


def _compact(ranges: Indices) -> NDArray[Any] | int:
    starts, sizes = ranges.T
    if (sizes == sizes[0]).all() and (starts == np.arange(len(sizes)) * sizes[0]).all():
        return int(sizes[0])
    return ranges.astype(np.min_scalar_type(ranges.max()))
