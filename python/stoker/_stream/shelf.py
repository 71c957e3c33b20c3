"""The samples of streams that are in memory. Each has a number for as long as its window lives."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stoker._files import Streamed, Strings
from stoker._pinned import PLACE, Pinned
from stoker._source import Indices
from stoker._sources import strings

# In place of a buffer.
ABSENT, SEVERAL = -1, -2

_ROW_BITS = 32
_numbers = itertools.count(1)
_windows = weakref.WeakValueDictionary[int, "Window"]()


@dataclass(frozen=True, eq=False)
class Table:
    """The samples of one chunk."""

    shard: str
    data: bytes
    keys: Strings
    places: NDArray[np.void]  # by sample and column; those that exist have the buffer 0


class Window:
    def __init__(self, tables: Sequence[Table]) -> None:
        counts = [len(table.keys) for table in tables]
        self.size = sum(counts)
        self.shards = [table.shard for table in tables]
        self.buffers = [table.data for table in tables]
        self.keys = strings.join([table.keys for table in tables])
        self.chunks = np.repeat(np.arange(len(tables)), counts)
        self.places = np.concatenate([table.places for table in tables] or [np.empty(0, PLACE)])
        number = next(_numbers)
        self.first = number << _ROW_BITS
        _windows[number] = self


def find(sample: int) -> tuple[Window, int]:
    """Its window, and its row there."""
    window = _windows.get(sample >> _ROW_BITS)
    if window is None:
        raise LookupError("the stream has moved past this sample; copy its bytes within the map")
    return window, sample - window.first


def _by_window(samples: Indices) -> Iterator[tuple[Window, Indices, Indices]]:
    """With the slots of its samples, and their rows."""
    for number in np.unique(samples >> _ROW_BITS).tolist():
        window = find(number << _ROW_BITS)[0]
        slots = np.flatnonzero(samples >> _ROW_BITS == number)
        yield window, slots, samples[slots] - window.first


def key_of(sample: int) -> str:
    window, row = find(sample)
    return window.keys[row]


def shard_of(sample: int) -> str:
    window, row = find(sample)
    return window.shards[int(window.chunks[row])]


def holds(column: int, sample: int) -> bool:
    window, row = find(sample)
    return bool(window.places["buffer"][row, column] != ABSENT)


def pin(storages: Sequence[object], samples: Indices) -> Pinned:
    """A batch's values, given the storage of each of the engine's fields."""
    fields = [place for place, storage in enumerate(storages) if isinstance(storage, Streamed)]
    columns = [storage.column for storage in storages if isinstance(storage, Streamed)]
    places = np.zeros((len(storages), len(samples)), PLACE)
    places["buffer"] = ABSENT
    buffers: list[bytes] = []
    for window, slots, rows in _by_window(samples):
        chunks, numbers = np.unique(window.chunks[rows], return_inverse=True)
        found = window.places[rows[:, None], columns].T
        _refuse_several(found, samples[slots])
        found["buffer"] += (found["buffer"] == 0) * (len(buffers) + numbers)
        places[np.ix_(np.array(fields), slots)] = found
        buffers += (window.buffers[chunk] for chunk in chunks.tolist())
    return Pinned(tuple(buffers), places)


def _refuse_several(places: NDArray[np.void], samples: Indices) -> None:
    for sample in samples[(places["buffer"] == SEVERAL).any(axis=0)].tolist():
        raise ValueError(
            f"the sample {key_of(sample)!r} in {shard_of(sample)} has several pictures, and either "
            "could be its image; ask for one by its extension"
        )
