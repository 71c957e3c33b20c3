"""A loader's steps over a dataset, and its state. _stream/epochs.py has the same for a stream."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from stoker._dataset import Dataset
from stoker._engine import Items
from stoker._order import Order, Schedule, Step
from stoker._progress import Pass, Progress
from stoker._reading import Reading
from stoker._sampling import Shuffle, choose_order, names_its_order, with_runs
from stoker._source import Indices

# Finding the samples at this many positions costs little more than finding one.
_FOUND_TOGETHER = 256


class IndexedEpochs:
    has_length = True

    def __init__(self, data: Dataset, reading: Reading) -> None:
        self._data = data
        self._reading = reading
        self._keeps_shuffle = False

    def choose_order(self, shuffle: Shuffle, seed: int, weights: Any, length: int | None) -> Order:
        self._keeps_shuffle = names_its_order(shuffle)
        return choose_order(self._data, shuffle, seed, weights, length, self._reading)

    def describe(self, order: Order) -> tuple[str, str]:
        """The data and the order."""
        return f"{order.samples:,} samples", order.describe()

    def steps(self, current: Pass, schedule: Schedule) -> Iterator[Step]:
        count, items = len(schedule), functools.partial(self._items, current)
        together = max(_FOUND_TOGETHER // schedule.batch_size, 1)
        for first in range(0, count, together):
            edges = map(schedule.boundary, range(first, min(first + together, count) + 1))
            bounds = list(itertools.pairwise(edges))
            shares = list(itertools.starmap(schedule.positions_between, bounds))
            found, high = items(np.concatenate(shares), 0), 0
            for step, (start, end), positions in zip(itertools.count(first), bounds, shares):
                low, high = high, high + len(positions)
                yield Step(positions, items, start, end, step == count - 1, known=found[low:high])

    def hand_over(self, progress: Progress, current: Pass, step: Step) -> None:
        progress.hand_over(current, step)

    def close(self) -> None:
        pass

    def save(self, progress: Progress) -> dict[str, Any]:
        return progress.save(self._data._fingerprint)

    def restore(self, progress: Progress, state: Mapping[str, Any]) -> None:
        reshuffle = None if self._keeps_shuffle else functools.partial(with_runs, self._data)
        progress.restore(state, self._data._fingerprint, reshuffle)

    def _items(self, current: Pass, positions: Indices, attempt: int) -> Items:
        items = current.order.items(current.start.epoch, positions, attempt)
        items["sample"] = self._data._samples(items["sample"])
        return items
