"""Iterating over a dataset in batches: shuffled on a disk, and in order from S3."""

import hashlib
import importlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bench.job import BenchError
from bench.process import Result
from bench.store import sides
from bench.store.access import Tasks
from bench.store.contest import Stopwatch, contest
from bench.store.data import Data, Rows
from bench.store.layouts import Layout
from bench.store.shelf import Shelf
from bench.store.sides import SUBJECT

SIZES = (1, 16, 256)
TARGET_SIZE = 16
# The first finds each feed's best number of workers, which the others keep.
DEPTHS = (4, 1, 64)
# Unless an epoch is shorter. Every worker has then delivered.
LEAST_BATCHES = 32
WORKERS_A_CORE = (4, 8)  # that the DataLoader tries on remote data
# A remote figure includes the start of a pass, which the target's should not mostly measure.
REMOTE_TARGET_LONGER = 3

Numbered = tuple[int, Any]  # a batch and its place in the epoch


@dataclass(frozen=True)
class Run:
    data: Data
    own_url: str
    peer: str
    peer_url: str
    size: int
    depth: int
    workers: int = 0

    @property
    def shuffled(self) -> bool:
        return not sides.is_remote(self.own_url)

    def batches(self) -> list[Rows]:
        slices = self.data.slices(self.size)
        order = np.random.default_rng(0).permutation(len(self.data))
        return [order[rows] for rows in slices] if self.shuffled else [*slices]


@dataclass(frozen=True)
class Feed:
    """`start` gives something that has a new epoch with each pass."""

    start: Callable[[Run], AbstractContextManager[Iterable[Any]]]
    workers: tuple[int, ...]


def choose_stores(scratch: str, dataset: str, remote: bool, seconds: float) -> Result:
    """For each batch size, the peer and the layout that read such batches fastest."""
    shelf = Shelf(scratch, dataset, remote)
    layouts = shelf.layouts(False)
    own = shelf.filled(SUBJECT, *layouts.pop(SUBJECT))
    candidates = [(side, layout) for side in layouts for layout in layouts[side]]
    if not candidates:
        raise BenchError("none of the peers is installed")

    def choose(size: int) -> Result:
        def cost(candidate: tuple[str, Layout]) -> float:
            result = Tasks(shelf, seconds).sample(size, *candidate, in_order=remote)
            waited, worked = 1 / result["rate"], result["cpu_microseconds"] / 1e6
            # Workers share the waiting for a server, but not the work.
            return waited / WORKERS_A_CORE[-1] + worked if remote else waited

        side, layout = min(candidates, key=cost)
        return {"peer": side, "layout": str(layout), "url": shelf.filled(side, layout)}

    return {"own": own, "peers": {str(size): choose(size) for size in SIZES}}


class Timer:
    def __init__(self, data: Data, seconds: float) -> None:
        self._data = data
        self._seconds = seconds
        self._samples = set(map(_identity, data.images, data.labels))

    def __call__(self, feeds: dict[str, Feed], run: Run, name: str, workers: int) -> Result:
        longer = run.size == TARGET_SIZE and not run.shuffled
        seconds = self._seconds * (REMOTE_TARGET_LONGER if longer else 1)
        least = min(LEAST_BATCHES, -(-len(self._data) // run.size))
        watch = Stopwatch()
        with (
            feeds[name].start(replace(run, workers=workers)) as epochs,
            closing(self._endless(name, epochs)) as batches,
        ):
            # Remote data that was fetched off the clock would count as speed.
            if run.shuffled:
                _consume(batches, seconds / 3, 1, Stopwatch())
            for number, batch in _consume(batches, seconds, least, watch):
                self._check(name, run, number, *map(np.asarray, batch))
        return watch.rates()

    def _endless(self, name: str, epochs: Iterable[Any]) -> Generator[Numbered, None, None]:
        while True:
            samples = 0
            for number, batch in enumerate(epochs):
                samples += len(batch[1])
                yield number, batch
            if samples != len(self._data):
                raise BenchError(f"an epoch of {name} held {samples} samples")

    def _check(self, name: str, run: Run, number: int, images: Any, labels: Any) -> None:
        images = images.reshape(len(labels), *self._data.images.shape[1:])
        if not run.shuffled:
            rows = slice(number * run.size, (number + 1) * run.size)
            self._data.check(name, rows, (images, labels))
        elif not self._samples.issuperset(map(_identity, images, labels)):
            raise BenchError(f"{name} gave a sample that {self._data.name} does not have")


def _consume(
    batches: Iterator[Numbered], seconds: float, least: int, watch: Stopwatch
) -> tuple[Numbered, Numbered]:
    """Gives the first batch and the last. Holding or comparing all would change the speed."""
    with watch:
        first = last = next(batches)
        watch.samples += len(first[1][1])
        while (least := least - 1) > 0 or watch.running() < seconds:
            last = next(batches)
            watch.samples += len(last[1][1])
    return first, last


def _identity(image: Any, label: Any) -> tuple[bytes, int]:
    return hashlib.sha1(image.tobytes()).digest(), int(label)


def measure(
    framework: str, scratch: str, stores: dict[str, Result], remote: bool, **options: Any
) -> Result:
    """`stores` has what `choose_stores` gave for each dataset."""
    feeds = importlib.import_module(f"bench.store.feeds_{framework}").feeds(remote)
    datasets = {
        name: _measure_sizes(feeds, Shelf(scratch, name, remote).data, chosen, **options)
        for name, chosen in stores.items()
    }
    return {"datasets": datasets}


def _measure_sizes(
    feeds: dict[str, Feed], data: Data, chosen: Result, rounds: int, seconds: float
) -> Result:
    timer = Timer(data, seconds)
    results: Result = {}
    for size, store in chosen["peers"].items():
        workers = {name: feed.workers for name, feed in feeds.items()}
        results[size] = {}
        for depth in DEPTHS:
            run = Run(data, chosen["own"], store["peer"], store["url"], int(size), depth)
            repeats = rounds if (int(size), depth) == (TARGET_SIZE, DEPTHS[0]) else 1
            cells = results[size][str(depth)] = contest(
                workers, partial(timer, feeds, run), repeats
            )
            workers = {name: (int(cell["setting"]),) for name, cell in cells.items()}
    return results
