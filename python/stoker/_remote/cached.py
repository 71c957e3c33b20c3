"""Reads remote bytes through the disk cache."""

from __future__ import annotations

import hashlib
import os
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from stoker import _cache
from stoker._remote.bucket import RemoteObject
from stoker._remote.pages import PAGE, VERSION, Pages, count_pages, room_for
from stoker._remote.room import Room
from stoker._source import Indices

# Reads that follow a pause of this length are taken to be of other data than those before it.
_PAUSE_SECONDS = 10.0
# A range shares a page with each neighbour. Fetching those again saves copying all the others.
_SHARED_PAGES = 2


class Read(NamedTuple):
    data: memoryview
    fetched: int  # bytes from the network
    from_disk: int


def stem_of(source: RemoteObject) -> str:
    return _cache.stem_for(_cache.DATA, VERSION, source.url, source.size, source.version)


def pages_of(source: RemoteObject, stem: str, base: int = 0) -> Pages:
    identity = repr((source.url, source.size, source.version)).encode()
    return Pages(stem, base, int.from_bytes(hashlib.blake2b(identity, digest_size=8).digest()))


def read(
    source: RemoteObject, start: int, end: int, stop: threading.Event | None = None
) -> memoryview:
    """As `source.read`."""
    if not 0 <= start < min(end, source.size):
        return source.read(start, end, stop)
    pages = pages_of(source, stem_of(source))
    ranges = np.array([[start], [min(end, source.size)]])
    return read_ranges(source, pages, ranges, _shared.room(), stop).data


def read_ranges(
    source: RemoteObject, pages: Pages, ranges: Indices, room: Room, stop: threading.Event | None
) -> Read:
    """`ranges` has a row of starts and a row of ends, both in order. The data is from the first
    start to the last end, but what lies between the ranges may be anything."""
    start, end = int(ranges[0, 0]), int(ranges[1, -1])
    first = start // PAGE
    origin = first * PAGE
    size = min(count_pages(end) * PAGE, source.size) - origin
    data, found = pages.load(first, size)
    low, high = _missing(found, ranges, origin)
    fetched = 0
    if low < high:
        if len(found) - (high - low) <= _SHARED_PAGES:
            low, high = 0, len(found)
        fresh = source.read(origin + low * PAGE, origin + high * PAGE, stop)
        fetched = len(fresh)
        room.write(room_for(fetched), lambda: pages.save(first + low, fresh))
        if fetched == size:
            data = fresh
        else:
            data[low * PAGE : low * PAGE + fetched] = fresh
    return Read(data[start - origin : end - origin], fetched, size - fetched)


def _missing(found: bytes, ranges: Indices, origin: int) -> tuple[int, int]:
    """The shortest stretch of pages that has all those that are wanted and were not found."""
    if 0 not in found:
        return 0, 0
    wanted = ranges.T.tolist()

    def search(find: Callable[[int, int, int], int], order: Iterable[list[int]]) -> int:
        hits = (
            find(0, (start - origin) // PAGE, count_pages(end - origin)) for start, end in order
        )
        return next((page for page in hits if page >= 0), -1)

    low = search(found.find, wanted)
    return (low, search(found.rfind, reversed(wanted)) + 1) if low >= 0 else (0, 0)


class _Shared:
    """The room of those who read without a dataset. Threads that race here only get one each."""

    def __init__(self) -> None:
        self._room = Room(())
        self._used = 0.0
        self._place: tuple[object, ...] = ()

    def room(self) -> Room:
        now, place = time.monotonic(), (os.getpid(), _cache.folder(), _cache.capacity())
        if now - self._used > _PAUSE_SECONDS or place != self._place:
            self._room = Room(())
        self._used, self._place = now, place
        return self._room


_shared = _Shared()
