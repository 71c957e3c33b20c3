"""Which blocks hold the values of some samples."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stoker._blocks.memory import WINDOW_BYTES
from stoker._blocks.storage import Blocked, Blocks
from stoker._source import Column, Indices, Joined


class Lane:
    """The columns that are wanted of one source's blocks, each with its places among all."""

    def __init__(self, source: int, blocks: Blocks, places: dict[Blocked, list[int]]) -> None:
        self.source = source
        self.blocks = blocks
        self.storages = list(places)
        self.places = list(places.values())
        names = {each.name for each in places}
        self.sizes: Indices = np.sum([blocks.sizes[name] for name in names], axis=0)
        self.row_sizes = self.sizes / np.maximum(blocks.counts, 1)
        self.total_sizes = blocks.total_sizes
        self.all_fit = bool(self.total_sizes.sum() <= WINDOW_BYTES)


@dataclass(eq=False, slots=True)
class Visit:
    """The rows of one block that some slots want. The slots ascend."""

    lane: Lane
    block: int
    slots: Indices
    rows: Indices

    @property
    def key(self) -> tuple[Lane, int]:
        return self.lane, self.block

    @property
    def size(self) -> int:
        """Of the whole block."""
        return int(self.lane.sizes[self.block])


class Lanes:
    """Takes an engine's columns, the first `fields` of which the workers read. It is false if
    none is in blocks."""

    def __init__(self, columns: Sequence[Column | None], fields: int) -> None:
        self.columns = len(columns)
        self.fields = fields
        self.place_of: dict[Blocked, int] = {}
        self._joined: Joined | None = None
        found: dict[tuple[int, Blocks], dict[Blocked, list[int]]] = {}
        for place, column in enumerate(columns):
            for source, storage in enumerate(column.storages if column else ()):
                if isinstance(storage, Blocked):
                    places = found.setdefault((source, storage.blocks), {})
                    places.setdefault(storage, []).append(place)
                    self.place_of[storage] = place
            if column and isinstance(column.storage, Joined):
                self._joined = column.storage
        self.lanes = [Lane(*key, places) for key, places in found.items()]

    def __bool__(self) -> bool:
        return bool(self.lanes)

    @property
    def total_size(self) -> int:
        return sum(int(lane.sizes.sum()) for lane in self.lanes)

    def weigh(self, samples: Indices) -> int:
        """About how many bytes their values have."""
        return int(sum(lane.row_sizes[blocks].sum() for lane, _, blocks, _ in self._find(samples)))

    def leap(self, samples: Indices) -> bool:
        """Whether they go to and fro among the blocks, as a full shuffle does."""
        steps_back = (np.diff(blocks) < 0 for _, _, blocks, _ in self._find(samples))
        return any(4 * each.sum() > len(each) for each in steps_back)

    def visits(self, samples: Indices) -> list[Visit]:
        """One for each block, in the order of their first slots."""
        visits = []
        for lane, slots, blocks, rows in self._find(samples):
            order = blocks.argsort(kind="stable")
            slots, blocks, rows = slots[order], blocks[order], rows[order]
            starts = [0, *((blocks[1:] != blocks[:-1]).nonzero()[0] + 1).tolist()]
            for start, end in zip(starts, [*starts[1:], len(slots)], strict=True):
                visits.append(Visit(lane, int(blocks[start]), slots[start:end], rows[start:end]))
        return sorted(visits, key=lambda visit: visit.slots[0])

    def _find(self, samples: Indices) -> Iterator[tuple[Lane, Indices, Indices, Indices]]:
        """Each lane with the slots that are its own, and their blocks and rows."""
        sources = np.zeros(len(samples), np.int64)
        if self._joined is not None:
            sources, samples = self._joined.find(samples)
        for lane in self.lanes:
            if len(slots := (sources == lane.source).nonzero()[0]):
                yield lane, slots, *lane.blocks.find(samples[slots])
