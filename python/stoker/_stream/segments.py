"""Which bytes a rank reads in which order, and the reading of them ahead of need."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from stoker._errors import StorageError
from stoker._order import Order
from stoker._parallel import fulfil
from stoker._remote import cached
from stoker._sources.states import SIZE, has_changed
from stoker._sources.tar_shards import Shards

# Saved states rely on these two.
SEGMENT_BYTES = 2 << 20
SHARDS_AT_ONCE = 32

_SEGMENTS_AHEAD = 48

Result = TypeVar("Result")


class Reached(NamedTuple):
    """How many shards a rank has begun, and the next byte of those that it has not finished."""

    begun: int = 0
    unfinished: tuple[tuple[int, int], ...] = ()


class Segment(NamedTuple):
    shard: int
    start: int
    end: int
    ends_shard: bool
    ends_round: bool
    reached: Reached  # once it has been read


@dataclass(frozen=True)
class Route:
    """The shards come round after round, and the ranks take them in turn."""

    shards: Shards
    shuffle: bool
    seed: int
    rank: int = 0
    world_size: int = 1

    def segments(self, start: Reached, once: bool) -> Iterator[Segment]:
        """One round, or endless ones. The open shards take turns, and rounds do not overlap."""
        begun, unfinished = start.begun, deque(start.unfinished)
        while True:
            while len(unfinished) < (SHARDS_AT_ONCE if self.shuffle else 1) and not (
                unfinished and self._begins_round(begun)
            ):
                unfinished.append((self._shard(begun), 0))
                begun += 1
            shard, offset = unfinished.popleft()
            size = int(self.shards.states[shard, SIZE])
            end = min(offset + SEGMENT_BYTES, size)
            if end < size:
                unfinished.append((shard, end))
            ends_round = not unfinished and self._begins_round(begun)
            reached = Reached(begun, tuple(unfinished))
            yield Segment(shard, offset, end, end == size, ends_round, reached)
            if once and ends_round:
                return

    def _turn(self, begun: int) -> tuple[int, int]:
        """A round, and a place in it."""
        return divmod(self.rank + begun * self.world_size, len(self.shards.names))

    def _begins_round(self, begun: int) -> bool:
        return self._turn(begun)[1] < self.world_size

    def _shard(self, begun: int) -> int:
        number, place = self._turn(begun)
        order = Order(len(self.shards.names), self.shuffle, self.seed)
        return int(order.items(number, np.array([place]))["sample"][0])


def in_background(task: Callable[[], Result]) -> Future[Result]:
    """On a daemon thread, unlike an executor's, so that a stalled server never delays an exit."""
    future: Future[Result] = Future()
    threading.Thread(target=fulfil, args=(future, task), name="stoker-stream", daemon=True).start()
    return future


def read(shards: Shards, shard: int, start: int, end: int, stop: threading.Event) -> memoryview:
    if shards.objects:
        return cached.read(shards.objects[shard], start, end, stop)
    try:
        with open(shards.paths[shard], "rb") as file:
            file.seek(start)
            data = file.read(end - start)
            status = os.fstat(file.fileno())
    except OSError as error:
        raise StorageError(error.errno, f"{shards.names[shard]}: {error.strerror}") from None
    if has_changed(status, shards.states[shard]):
        raise StorageError(f"{shards.names[shard]} has changed since it was opened; open it again")
    return memoryview(data)


def read_ahead(
    shards: Shards, segments: Iterator[Segment], stop: threading.Event
) -> Iterator[tuple[Segment, memoryview]]:
    asked: deque[tuple[Segment, Future[memoryview]]] = deque()
    while not stop.is_set():
        while len(asked) < _SEGMENTS_AHEAD and (segment := next(segments, None)):
            task = partial(read, shards, segment.shard, segment.start, segment.end, stop)
            asked.append((segment, in_background(task)))
        if not asked:
            return
        yield asked[0][0], asked.popleft()[1].result()
    raise RuntimeError("the loader is closed")
