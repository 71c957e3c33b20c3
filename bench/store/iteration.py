"""Iterating over a dataset in batches: shuffled on a disk, and in order from S3."""

import hashlib
import importlib
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager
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

SIZES = {False: (1, 16, 64, 256), True: (1, 16, 256)}  # by whether the data is remote
TARGET_SIZE = 16
# The first finds each feed's best number of workers, which the others keep.
DEPTHS = (4, 1, 16)
# Unless an epoch is shorter. Every worker has then delivered.
LEAST_BATCHES = 32
CHECKED_AFTER = 2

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
    """For each batch size, the peer and the layout that read such a batch soonest."""
    shelf = Shelf(scratch, dataset, remote)
    layouts = shelf.layouts(False)
    own = shelf.filled(SUBJECT, *layouts.pop(SUBJECT))
    candidates = [(side, layout) for side in layouts for layout in layouts[side]]
    if not candidates:
        raise BenchError("none of the peers is installed")

    def choose(size: int) -> Result:
        def rate(candidate: tuple[str, Layout]) -> float:
            return Tasks(shelf, seconds).sample(size, *candidate, in_order=remote)["rate"]

        side, layout = max(candidates, key=rate)
        return {"peer": side, "layout": str(layout), "url": shelf.filled(side, layout)}

    return {"own": own, "peers": {str(size): choose(size) for size in SIZES[remote]}}


class Timer:
    def __init__(self, data: Data, seconds: float) -> None:
        self._data = data
        self._seconds = seconds
        self._samples = set(map(_identity, data.images, data.labels))

    def __call__(self, feeds: dict[str, Feed], run: Run, name: str, workers: int) -> Result:
        watch = Stopwatch()
        with feeds[name].start(replace(run, workers=workers)) as epochs:
            batches = self._endless(name, epochs)
            # Remote data that was fetched off the clock would count as speed.
            if run.shuffled:
                _consume(batches, self._seconds / 3, 1, Stopwatch())
            least = min(LEAST_BATCHES, -(-len(self._data) // run.size))
            last = _consume(batches, self._seconds, least, watch)
            # Holding or comparing every batch would change the speed.
            for number, batch in (last, *itertools.islice(batches, CHECKED_AFTER)):
                self._check(name, run, number, *map(np.asarray, batch))
            batches.close()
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


def _consume(batches: Iterator[Numbered], seconds: float, least: int, watch: Stopwatch) -> Numbered:
    """Gives the last batch that it took."""
    with watch:
        while least > 0 or watch.running() < seconds:
            last = next(batches)
            watch.samples += len(last[1][1])
            least -= 1
    return last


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
