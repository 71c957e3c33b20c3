"""A loader's steps over a stream, and its state."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stoker import _core
from stoker._arguments import whole
from stoker._engine import Items
from stoker._order import Order, Schedule, Step
from stoker._progress import REMEDIES, STREAMED, Pass, Place, Progress, check_state
from stoker._sampling import Shuffle, names_its_order
from stoker._source import Indices
from stoker._stream.dataset import Stream, refuse
from stoker._stream.segments import Reached, Route
from stoker._stream.shelf import Window
from stoker._stream.windows import Bookmark, Reader

# Raise it when a bookmark would lead to other samples.
_ORDER_VERSION = 1
# Stands for the length of an epoch that ends with the data.
_UNKNOWN = 2**62
_MOST_EPOCHS = 2**20
# Only in a state that is for any rank, which is never saved.
_SHARDS_PASSED = "shards_passed"

_OWN_STATE = "a stream's state holds one rank's place, so each rank must save and load its own"
_REMEDIES = {
    **REMEDIES,
    "shuffle": "give shuffle= the value that it had",
    "world_size": "a stream resumes only on as many ranks",
    "rank": _OWN_STATE,
}


def _items(
    order: Order,
    epoch: int,
    own: Items,
    windows: Sequence[Window],
    positions: Indices,
    attempt: int,
) -> Items:
    """A substitute is one of the windows' samples."""
    if not attempt:
        return own
    sizes = np.array([window.size for window in windows])
    items = replace(order, samples=int(sizes.sum())).items(epoch, positions, attempt)
    which = np.searchsorted(sizes.cumsum(), items["sample"], side="right")
    firsts = np.array([window.first for window in windows])
    items["sample"] += (firsts - (sizes.cumsum() - sizes))[which]
    return items


def for_any_rank(state: Mapping[str, Any]) -> dict[str, Any]:
    """A state at the same step, from which all ranks begin whole shards: if shuffled, those of a
    round that no epoch begins with, and otherwise those from rank 0's on."""
    origin = (state["epoch"] + (state["position"] + 1) * _MOST_EPOCHS) % _UNKNOWN
    finished = 0 if state["shuffle"] else state["bookmark"][-1] - len(state["unfinished"])
    passed = finished * state["world_size"]
    return {**state, "bookmark": [origin, 0, 0, 0], "unfinished": [], _SHARDS_PASSED: passed}


class StreamEpochs:
    def __init__(
        self, data: Stream, rank: int, world_size: int, max_bytes: int, cached: bool
    ) -> None:
        if cached:
            refuse("cache=")
        self._source = data._source
        self._rank = rank
        self._world_size = world_size
        self._most_held = max(whole("max_bytes", max_bytes, 1), _core.MAX_BYTES)
        self._length: int | None = None
        # Where an epoch takes the stream up, if the one before it has been here.
        self._starts: dict[int, Bookmark] = {}
        self._stops: set[threading.Event] = set()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_starts": dict(self._starts), "_stops": set()}

    def choose_order(self, shuffle: Shuffle, seed: int, weights: Any, length: int | None) -> Order:
        """It only keys the samples' draws and their substitutes."""
        if weights is not None:
            refuse("weights=")
        if names_its_order(shuffle):
            refuse(f"shuffle={shuffle!r}", "use shuffle=True")
        shards = len(self._source.stored.names)
        if length is not None:
            self._length = whole("samples_per_epoch", length, 1, _UNKNOWN)
        elif self._world_size > 1:
            raise ValueError(
                "nothing says how many samples a stream has, so its ranks would take different "
                "numbers of steps; give samples_per_epoch=, which counts over all ranks"
            )
        if shards < self._world_size:
            raise ValueError(
                f"a stream gives each rank whole shards, and there are {shards} for "
                f"{self._world_size} ranks; write smaller shards, or leave stream=True out"
            )
        return Order(self._length or _UNKNOWN, bool(shuffle), seed)

    @property
    def has_length(self) -> bool:
        return self._length is not None

    def describe(self, order: Order) -> tuple[str, str]:
        """The data and the order."""
        kind = "shuffled in windows" if order.shuffle else "sequential"
        length = f"{self._length:,} samples" if self._length else "all the data"
        data = f"a stream of {len(self._source.stored.names):,} shards"
        return data, f"{kind}, seed {order.seed}, {length} an epoch"

    def steps(self, current: Pass, schedule: Schedule) -> Iterator[Step]:
        order, epoch = current.order, current.start.epoch
        route = Route(self._source.stored, order.shuffle, order.seed, self._rank, self._world_size)
        start = self._bookmark_at(current.start) or Bookmark(epoch)
        reader = Reader(
            self._source, route, start, once=not self._length, most_held=self._most_held
        )
        self._stops.add(reader.stop)
        try:
            steps = self._steps(reader, order, epoch, schedule)
            if self._length:
                yield from steps
            else:
                for step, following in itertools.pairwise(itertools.chain(steps, [None])):
                    assert step is not None
                    yield replace(step, last=following is None)
        finally:
            reader.stop.set()
            self._stops.discard(reader.stop)

    def hand_over(self, progress: Progress, current: Pass, step: Step) -> None:
        """The next epoch goes on from here, unless this may be one rank's look at a first batch."""
        progress.hand_over(current, step)
        epoch = current.start.epoch
        counts = self._world_size == 1 or current.batches > 1 or step.last
        if self._length and counts and progress.reached is current.reached:
            own = {epoch: self._starts[epoch]} if epoch in self._starts else {}
            self._starts = {**own, epoch + 1: step.bookmark}

    def close(self) -> None:
        for stop in list(self._stops):
            stop.set()

    def save(self, progress: Progress) -> dict[str, Any]:
        order, place = progress.order, progress.reached
        state = self._identity(order) | {"epoch": place.epoch, "position": place.position}
        bookmark = self._bookmark_at(place)
        if bookmark is None:
            return state
        origin, window, taken, (begun, unfinished), resumes_at = bookmark
        shards = [[*shard, start] for shard, start in zip(unfinished, resumes_at, strict=True)]
        own = {"rank": self._rank, "world_size": self._world_size}
        return state | own | {"bookmark": [origin, window, taken, begun], "unfinished": shards}

    def restore(self, progress: Progress, state: Mapping[str, Any]) -> None:
        order = progress.order
        ours = self._identity(order) | {"epoch": 0, "position": 0}
        bookmarked = "bookmark" in state or bool(state.get("position"))
        if bookmarked and state.get("order") == ours["order"]:
            ours |= {"bookmark": [], "unfinished": []}
            if _SHARDS_PASSED not in state:
                ours |= {"rank": self._rank, "world_size": self._world_size}
        check_state(state, ours, _REMEDIES)
        epoch = whole("the state's epoch", state["epoch"])
        position = whole("the state's position", state["position"], 0, order.length - 1)
        bookmark = self._read_bookmark(state) if bookmarked else None
        order = replace(order, seed=state["seed"])
        self._starts = {epoch: bookmark} if bookmark and self._length and not position else {}
        progress.go_to(Place(epoch, position, bookmark if position else None), order)

    def _identity(self, order: Order) -> dict[str, Any]:
        return {
            "version": STREAMED,
            "order": "streamed",
            "order_version": _ORDER_VERSION,
            "shuffle": order.shuffle,
            "seed": order.seed,
            "samples_per_epoch": self._length or 0,
            "fingerprint": self._source.fingerprint,
        }

    def _read_bookmark(self, state: Mapping[str, Any]) -> Bookmark:
        number = partial(whole, "each number of the state's bookmark")
        origin, window, taken, begun = map(number, state["bookmark"])
        begun += state.get(_SHARDS_PASSED, 0) // self._world_size
        shards = [tuple(map(number, shard)) for shard in state["unfinished"]]
        reached = Reached(begun, tuple((shard, end) for shard, end, _ in shards))
        return Bookmark(origin, window, taken, reached, tuple(start for *_, start in shards))

    def _bookmark_at(self, place: Place) -> Bookmark | None:
        return place.bookmark if place.position else self._starts.get(place.epoch)

    def _steps(
        self, reader: Reader, order: Order, epoch: int, schedule: Schedule
    ) -> Iterator[Step]:
        count = len(schedule)
        for number in range(count):
            positions = schedule.positions(number)
            samples, windows = reader.take(len(positions))
            if len(samples) < (len(positions) if schedule.drop_last else 1):
                if number == 0 and schedule.start == 0:
                    raise ValueError(
                        f"drop_last=True leaves no step: {len(samples)} samples do not fill a "
                        "batch; use a smaller batch_size, or drop_last=False"
                    )
                return
            positions = positions[: len(samples)]
            own = order.items(epoch, positions)
            own["sample"] = samples
            items = partial(_items, order, epoch, own, windows)
            bounds = schedule.boundary(number), schedule.boundary(number + 1)
            yield Step(positions, items, *bounds, number == count - 1, reader.bookmark)
