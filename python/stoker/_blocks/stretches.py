"""Cuts a pass into stretches of batches, and decides how the blocks of each are held.

Where the order keeps to few blocks at a time, a stretch is short and holds them whole. Elsewhere it
is as long as memory allows, and copies the rows that it wants out of each block.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from stoker._blocks.lanes import Lane, Lanes, Visit
from stoker._blocks.memory import WINDOW_BYTES
from stoker._pinned import Locality
from stoker._source import Indices

Wanted = TypeVar("Wanted")


class _Length(NamedTuple):
    """A stretch ends with the first of these that it reaches."""

    size: int
    samples: int
    batches: int


_SHORT = _Length(WINDOW_BYTES // 8, 1 << 16, 1 << 10)
# Two stretches are planned at a time.
_LONG = _Length(WINDOW_BYTES // 2, 1 << 21, 1 << 16)
# An order is refused if long stretches each load more than this.
_MOST_LOADED = 8 * WINDOW_BYTES


@dataclass
class Stretch(Generic[Wanted]):
    batches: list[Wanted] = field(default_factory=list)
    samples: list[Indices] = field(default_factory=list)
    count: int = 0
    size: int = 0
    visits: list[Visit] = field(default_factory=list)
    copies: bool = False


class Stretches(Generic[Wanted]):
    def __init__(
        self,
        lanes: Lanes,
        batches: Iterator[Wanted],
        samples_of: Callable[[Wanted], Indices],
        locality: Locality,
    ) -> None:
        self._lanes = lanes
        self._batches = batches
        self._samples_of = samples_of
        self._locality = locality
        self._seen: set[tuple[Lane, int]] = set()
        self._ended = False

    def next(self, at_hand: Callable[[Visit], bool]) -> Stretch[Wanted] | None:
        """`at_hand` says whether a visit's block is in memory, or on its way there."""
        stretch = Stretch[Wanted]()
        self._extend(stretch, _SHORT)
        if not stretch.batches:
            return None
        if not self._locality.fits:
            if self._is_scattered(stretch, at_hand):
                stretch.copies = True
                self._extend(stretch, _LONG)
                self._refuse_waste(stretch)
            self._seen.update(visit.key for visit in stretch.visits)
        return stretch

    def _extend(self, stretch: Stretch[Wanted], length: _Length) -> None:
        while not self._ended and (wanted := _batches_to_add(stretch, length)):
            batches = list(itertools.islice(self._batches, wanted))
            self._ended = len(batches) < wanted
            if samples := list(map(self._samples_of, batches)):
                stretch.batches += batches
                stretch.samples += samples
                stretch.count += sum(map(len, samples))
                stretch.size += self._lanes.weigh(np.concatenate(samples))
        if stretch.batches:
            stretch.visits = self._lanes.visits(np.concatenate(stretch.samples))

    def _is_scattered(self, stretch: Stretch[Wanted], at_hand: Callable[[Visit], bool]) -> bool:
        sizes = [visit.size for visit in stretch.visits]
        # A stretch may see every block of a window end, and the next one begin.
        window = max(self._locality.window, WINDOW_BYTES, *sizes)
        if sum(sizes) > 2 * window + stretch.size:
            return True
        again = (each for each in stretch.visits if each.key in self._seen and not at_hand(each))
        return not self._locality.window and sum(each.size for each in again) > 2 * stretch.size

    def _refuse_waste(self, stretch: Stretch[Wanted]) -> None:
        """A sparse subset loads as much, but never returns to a block."""
        at_random = not self._locality.window and self._lanes.leap(np.concatenate(stretch.samples))
        loaded = sum(each.size for each in stretch.visits if at_random or each.key in self._seen)
        if loaded > max(_MOST_LOADED, 2 * stretch.size) and not self._ended:
            visit = stretch.visits[0]
            raise ValueError(
                f"this order would load {loaded / 2**30:,.0f} GiB for every {stretch.count:,} "
                f"samples, since the data is read a block at a time, such as "
                f"{visit.lane.blocks.describe(visit.block)}. Use a stoker.Loader with shuffle=True "
                "and no weights=, or without a shuffle on samples that ascend; stoker.mix can "
                "weigh a few whole datasets. For any other order, copy the data with stoker.store()"
            )


def _batches_to_add(stretch: Stretch[Wanted], length: _Length) -> int:
    """As many as should reach the length, but no more than those so far can vouch for."""
    batches = len(stretch.batches)
    reached = max(
        stretch.size / length.size, stretch.count / length.samples, batches / length.batches
    )
    if not batches or reached >= 1:
        return int(not batches)
    return max(min(int(batches / reached) - batches, 8 * batches), 1)
