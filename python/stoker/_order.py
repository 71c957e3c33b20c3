"""Which sample stands at each position of an epoch, and which positions make each step."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._arguments import whole
from stoker._blocks.window import Footprint
from stoker._engine import ITEM, Items
from stoker._pinned import Locality
from stoker._runs import Runs
from stoker._source import Indices
from stoker._weights import Groups


@dataclass(frozen=True)
class Order:
    samples: int
    shuffle: bool
    seed: int
    samples_per_epoch: int | None = None
    groups: Groups | None = None
    runs: Runs | None = None
    # Whether the samples are in remote shards or in blocks, where a rank should keep to neighbours.
    clustered: bool = False
    footprint: Footprint | None = None  # if some are in blocks

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", whole("seed", self.seed, -(2**63), 2**64 - 1))

    @property
    def kind(self) -> str:
        if self.runs is not None:
            return "runs" if self.footprint is None else "blocks"
        return "shuffled" if self.shuffle else "sequential"

    @property
    def length(self) -> int:
        """Of an epoch, over all ranks."""
        return self.samples_per_epoch or self.samples

    def describe(self) -> str:
        notes = [self.kind, f"seed {self.seed}"]
        if self.runs is not None:
            notes[0] = (
                f"{len(self.runs.table):,} {self.kind} in {self.runs.shuffle.streams} streams, "
                f"shuffled {self.runs.shuffle.window} at a time"
            )
        if self.footprint is not None and self.shuffle:
            notes[0] += self._describe_blocks(self.footprint)
        if self.groups is not None:
            notes.append(f"drawn by weight from {len(self.groups.table):,} groups")
        if self.length != self.samples:
            notes.append(f"{self.length:,} samples an epoch")
        return ", ".join(notes)

    def _describe_blocks(self, footprint: Footprint) -> str:
        total = f"{footprint.total / 2**20:,.0f} MiB"
        if self.runs is not None:
            held = footprint.held(self.runs.shuffle.streams, self.runs.shuffle.window)
            return f" ({held / 2**20:,.0f} of {total})"
        fate = "stay in memory" if footprint.fits else "may be loaded many times an epoch"
        return f" as a whole ({total} of blocks, which {fate})"

    def items(self, epoch: int, positions: Indices, attempt: int = 0) -> Items:
        """From attempt 1 on, the substitutes for bad samples at these positions."""
        items = np.empty(len(positions), ITEM)
        table = b"" if self.groups is None else self.groups.table
        order = self.samples, self.seed, epoch, self.shuffle, self.length, table
        runs = self.runs
        dealing: tuple[NDArray[np.void] | bytes, int, int] = b"", 0, 0
        if runs is not None:
            dealing = runs.table, runs.shuffle.streams, runs.shuffle.window
        _core.fill_order(items, positions, *order, *dealing, self.footprint is not None, attempt)
        for grouping in (self.groups, runs):
            if grouping is not None and grouping.members is not None:
                items["sample"] = grouping.members[items["sample"]]
        return items

    def locality(self, world_size: int) -> Locality:
        fits = self.footprint is not None and self.footprint.fits
        if self.runs is None:
            return Locality(fits=fits)
        return Locality(self.runs.window_bytes, self.runs.shuffle._window_bytes // world_size, fits)

    def seats(self, world_size: int) -> NDArray[np.uint16] | None:
        """For `Schedule`, where ranks that took turns would each fetch most runs."""
        if self.runs is not None:
            shuffle = self.runs.shuffle
            return shuffle.seats if shuffle.streams % world_size else None
        return np.zeros(1, np.uint16) if self.clustered and not self.shuffle else None


@dataclass(frozen=True, eq=False)
class Schedule:
    """Divides the positions from `start` to `end` into steps.

    A step is a stretch of positions that all ranks share, so one number says how far they are.
    """

    start: int
    end: int
    batch_size: int
    rank: int
    world_size: int
    drop_last: bool
    # If given, a step's positions line up by these, modulo their count, and each rank takes one
    # piece of the line.
    seats: NDArray[np.uint16] | None = None

    def __post_init__(self) -> None:
        count = self.end - self.start
        if not self.drop_last and count < len(self) * self.world_size:
            choices = (
                "use fewer ranks, or begin another epoch with set_epoch()"
                if self.start
                else "use fewer ranks, or distributed=False"
            )
            if count > self.world_size:
                choices = "use a batch_size of 2 or more, drop_last=True, or a subset that divides"
            raise ValueError(
                f"{count} samples {'are left, which ' if self.start else ''}cannot give each of "
                f"{self.world_size} ranks the same number of steps, none empty, at "
                f"batch_size={self.batch_size}; {choices}"
            )

    def __len__(self) -> int:
        return self._steps

    @functools.cached_property
    def _steps(self) -> int:
        full, rest = divmod(self.end - self.start, self.batch_size * self.world_size)
        return full + (rest > 0 and not self.drop_last)

    def boundary(self, step: int) -> int:
        """The position at which a step begins."""
        stretch = self.batch_size * self.world_size
        position = min(self.start + step * stretch, self.end)
        if step > 0 and step == self._steps - 1 and self.end - position < self.world_size:
            # Too few are left for every rank, so the last two steps share their samples evenly.
            return self.end - (stretch + self.end - position) // 2
        return position

    def positions(self, step: int) -> Indices:
        return self.positions_between(self.boundary(step), self.boundary(step + 1))

    def positions_between(self, first: int, end: int) -> Indices:
        """This rank's, of one step. Without seats, those that equal it modulo the world size."""
        if self.seats is None or self.world_size == 1:
            first += (self.rank - first) % self.world_size
            return np.arange(first, end, self.world_size, dtype=np.int64)
        line = np.argsort(self.seats[np.arange(first, end) % len(self.seats)], kind="stable")
        low, high = (len(line) * rank // self.world_size for rank in (self.rank, self.rank + 1))
        return first + np.sort(line[low:high])


@dataclass(slots=True, eq=False)
class Step:
    positions: Indices  # this rank's
    items: Callable[[Indices, int], Items]  # at some of those, and an attempt as in `Order.items`
    start: int
    end: int
    last: bool
    bookmark: Any = None  # where a stream is after it
    known: Items | None = None  # its items at attempt 0, if they were found along with others

    def first_items(self) -> Items:
        return self.items(self.positions, 0) if self.known is None else self.known
