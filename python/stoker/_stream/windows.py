"""One rank's samples in their order, window after window, and a bookmark in them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from concurrent.futures import wait
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from stoker import _core
from stoker._forking import FORKED
from stoker._order import Order
from stoker._source import Indices
from stoker._stream import segments
from stoker._stream.cutting import Cutter
from stoker._stream.segments import Reached, Route, Segment, in_background, read_ahead
from stoker._stream.shelf import Window
from stoker._stream.source import StreamSource

# Saved states rely on these. A shuffled window begins small, so that the first batch comes soon.
SHUFFLED_BYTES = (64 << 20, 128 << 20, 256 << 20)
UNSHUFFLED_BYTES = 16 << 20
# Tiny shards count as this much, which bounds the requests that a window waits for.
LEAST_SEGMENT_BYTES = 256 << 10

_MOST_EMPTY_ROUNDS = 100
_WAIT_SLICE_SECONDS = 0.05


class Bookmark(NamedTuple):
    """A window, by what was read before it, and how many of its samples have been taken."""

    origin: int  # the epoch in which the stream began, which keys its shuffles
    window: int = 0
    taken: int = 0
    reached: Reached = Reached()
    resumes_at: tuple[int, ...] = ()  # for each unfinished shard


@dataclass(frozen=True, eq=False)
class _Filled:
    window: Window
    order: Indices  # of its samples
    start: Bookmark
    ends_round: bool


class _Filler:
    """Its methods run on one background thread at a time."""

    def __init__(
        self, source: StreamSource, route: Route, seed: int, most_held: int, stop: threading.Event
    ) -> None:
        self._source = source
        self._route = route
        self._seed = seed
        self._most_held = most_held
        self._stop = stop
        self._cutters: dict[int, Cutter] = {}

    def windows(self, start: Bookmark, once: bool) -> Iterator[_Filled]:
        self._catch_up(start)
        wanted = self._route.segments(start.reached, once)
        arriving = read_ahead(self._route.shards, wanted, self._stop)
        while True:
            window, last = self._fill(arriving, start.window)
            order = Order(window.size, self._route.shuffle, self._seed)
            rows = order.items(start.window, np.arange(window.size))["sample"]
            yield _Filled(window, window.first + rows, start, last.ends_round)
            unfinished = last.reached.unfinished
            resumes_at = (
                self._cutters[shard].resumes_at if end else 0 for shard, end in unfinished
            )
            start = Bookmark(start.origin, start.window + 1, 0, last.reached, tuple(resumes_at))
            del window
            # Or else each of the many threads' heaps would keep what past windows have freed.
            _core.release_free_memory()

    def _begin(self, shard: int, start: int) -> None:
        self._cutters[shard] = Cutter(self._route.shards.names[shard], start, self._most_held)

    def _catch_up(self, start: Bookmark) -> None:
        """Gives the cutters what they held at the bookmark."""
        size, again = segments.SEGMENT_BYTES, []
        for (shard, end), first in zip(start.reached.unfinished, start.resumes_at, strict=True):
            self._begin(shard, first)
            for offset in range(first // size * size, end, size):
                again.append(
                    Segment(shard, max(offset, first), offset + size, False, False, Reached())
                )
        for segment, data in read_ahead(self._route.shards, iter(again), self._stop):
            self._cutters[segment.shard].feed(data, False)

    def _fill(
        self, arriving: Iterator[tuple[Segment, memoryview]], number: int
    ) -> tuple[Window, Segment]:
        sizes = SHUFFLED_BYTES if self._route.shuffle else (UNSHUFFLED_BYTES,)
        room, tables = sizes[min(number, len(sizes) - 1)], []
        while True:
            segment, data = next(arriving)
            if segment.start == 0:
                self._begin(segment.shard, 0)
            if chunk := self._cutters[segment.shard].feed(data, segment.ends_shard):
                tables.append(self._source.tabulate(chunk))
                room -= max(len(chunk.data), LEAST_SEGMENT_BYTES)
            if segment.ends_shard:
                del self._cutters[segment.shard]
            if room <= 0 or segment.ends_round:
                return Window(tables), segment


class Reader:
    """Fills the next window while this one is taken. Setting `stop` ends its threads."""

    def __init__(
        self,
        source: StreamSource,
        route: Route,
        start: Bookmark,
        *,
        once: bool,
        most_held: int,
    ) -> None:
        self.stop = threading.Event()
        self._once = once
        self._process = os.getpid()
        keys = Order(1, False, route.seed).items(start.origin, np.array([0, 1 + route.rank]))["key"]
        for_shards, for_windows = keys.tolist()
        filler = _Filler(source, replace(route, seed=for_shards), for_windows, most_held, self.stop)
        self._fill = filler.windows(start, once).__next__
        self._coming = in_background(self._fill)
        self._filled: _Filled | None = None
        self._taken = start.taken

    @property
    def bookmark(self) -> Bookmark:
        assert self._filled is not None
        return self._filled.start._replace(taken=self._taken)

    def take(self, count: int) -> tuple[Indices, list[Window]]:
        """Fewer samples only at the end of a stream that is read `once`. Their numbers last as
        long as their windows are held."""
        parts, windows, empty = [np.empty(0, np.int64)], [], 0
        while count and (filled := self._current()):
            parts.append(filled.order[self._taken : self._taken + count])
            self._taken += len(parts[-1])
            count -= len(parts[-1])
            if len(parts[-1]):
                windows.append(filled.window)
            empty = 0 if len(parts[-1]) else empty + filled.ends_round
            if empty > _MOST_EMPTY_ROUNDS:
                raise ValueError("this rank's shards hold no samples; leave the empty ones out")
        return np.concatenate(parts), windows

    def _current(self) -> _Filled | None:
        if self._filled is not None:
            if self._taken < self._filled.window.size:
                return self._filled
            if self._once and self._filled.ends_round:
                return None
            self._taken = 0
        self._check()
        while not wait([self._coming], _WAIT_SLICE_SECONDS).done:
            self._check()
        self._check()
        self._filled = self._coming.result()
        if not (self._once and self._filled.ends_round):
            self._coming = in_background(self._fill)
        return self._filled

    def _check(self) -> None:
        if self.stop.is_set():
            raise RuntimeError("the loader is closed")
        if self._process != os.getpid():
            raise RuntimeError(FORKED)
