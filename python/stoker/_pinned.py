"""Values that a batch brings along, since no worker can read them by itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from stoker._blocks.table import Brought

# As in python/binding/fetched.c.
PLACE = np.dtype([("buffer", "<i8"), ("offset", "<u8"), ("size", "<u8")])

Wanted_co = TypeVar("Wanted_co", covariant=True)


class Locality(NamedTuple):
    """What an order tells those who read ahead of it."""

    window: int = 0  # if it keeps to runs: the bytes of blocks that it may be in the middle of
    share: int = 0  # one rank's part of the runs of shards that it is in the middle of
    fits: bool = False  # whether all the blocks that it draws on may stay in memory
    bundled: int = 1  # the batches that each request stands for


ANY_ORDER = Locality()


@dataclass(frozen=True, eq=False)
class Pinned:
    buffers: tuple[bytes | memoryview, ...]
    places: NDArray[np.void]  # by field and slot
    brought: Brought | None = None

    def value(self, field: int, slot: int) -> bytes | None:
        buffer, offset, size = self.places[field, slot].item()
        return None if buffer < 0 else bytes(self.buffers[buffer][offset : offset + size])


def merge(ranges: Pinned, blocks: Pinned) -> Pinned:
    """For a mix of remote files and blocks."""
    places, own = ranges.places.copy(), blocks.places.copy()
    found = own["buffer"] >= 0
    own["buffer"] += len(ranges.buffers)
    places[: len(own)][found] = own[found]
    return Pinned(ranges.buffers + blocks.buffers, places, blocks.brought)


class Ahead(Protocol[Wanted_co]):
    """Reads for one pass."""

    def take(self, wait: bool) -> tuple[Wanted_co, Pinned] | None:
        """The next batch; None after the last. Without `wait`, also None if its bytes are not all
        there, so a failure is raised only to a caller who has nothing else to do."""

    def cancel(self) -> None: ...


class Both(Generic[Wanted_co]):
    """They read for the same batches."""

    def __init__(self, ranges: Ahead[Wanted_co], blocks: Ahead[Wanted_co]) -> None:
        self._ranges = ranges
        self._blocks = blocks
        self._half: tuple[Wanted_co, Pinned] | None = None

    def take(self, wait: bool) -> tuple[Wanted_co, Pinned] | None:
        self._half = self._half or self._ranges.take(wait)
        if self._half is None or (taken := self._blocks.take(wait)) is None:
            return None
        (wanted, ranges), self._half = self._half, None
        return wanted, merge(ranges, taken[1])

    def cancel(self) -> None:
        self._half = None
        self._ranges.cancel()
        self._blocks.cancel()
