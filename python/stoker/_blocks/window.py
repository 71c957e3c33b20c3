"""How much of some blocks a shuffle holds at a time, and the widest shuffle that fits the window.

Default orders and saved states rely on every number here.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stoker._blocks.memory import WINDOW_BYTES
from stoker._blocks.storage import Blocked, Blocks
from stoker._source import Indices, Source
from stoker._sources.joined import JoinedSource, opened_sources

# As streams and window, from the widest down. Streams come first, since a rank loads only the
# blocks of its own. With two, no batch is of one block, however large that is.
_SHUFFLES = (
    *((192, window) for window in (16, 8, 4, 3, 2)),
    *((streams, 1) for streams in (192, 128, 96, 64, 48, 32, 24, 16, 12, 8, 6, 4, 3, 2)),
)


def blocks_of(source: Source) -> list[Blocks]:
    """Of a source that is no mix. Its columns may be cut in different places."""
    storages = (column.storage for column in source.columns.values())
    return list(dict.fromkeys(each.blocks for each in storages if isinstance(each, Blocked)))


def has_blocks(source: Source) -> bool:
    return any(map(blocks_of, opened_sources(source)))


@dataclass(frozen=True)
class _Part:
    """What one group of samples has in one Blocks."""

    share: float  # of the group's weight in the whole
    usual: int  # the bytes of a sample's block, on average over the group
    total: int


def _rows_used(source: Source, samples: Indices | None) -> Iterator[tuple[Blocks, Indices]]:
    """How many of the samples, or of all, lie in each block."""
    if samples is None:
        yield from ((blocks, blocks.counts) for blocks in blocks_of(source))
        return
    which = np.zeros_like(samples)
    if isinstance(source, JoinedSource):
        which, samples = source.layout.find(samples)
    for number in np.unique(which).tolist():
        for blocks in blocks_of(opened_sources(source)[number]):
            found = np.searchsorted(blocks.ends, samples[which == number], side="right")
            yield blocks, np.bincount(found, minlength=len(blocks.ends))


class Footprint:
    """Of a dataset's samples. `groups` has the first, the count and the weight of each stretch of
    them that is shuffled by itself, if there are any."""

    def __init__(
        self, source: Source, indices: Indices | None, groups: Sequence[tuple[int, int, int]] = ()
    ) -> None:
        if indices is None and (groups or isinstance(source, JoinedSource)):
            indices = np.arange(source.size)
        groups = groups or [(0, source.size if indices is None else len(indices), 1)]
        whole = sum(weight for _, _, weight in groups)
        used: dict[Blocks, Indices] = defaultdict(lambda: np.zeros(1, np.int64))
        self._parts: list[_Part] = []
        for first, count, weight in groups:
            samples = None if indices is None else indices[first : first + count]
            for blocks, rows in _rows_used(source, samples):
                used[blocks] = used[blocks] + rows
                sizes = blocks.total_sizes
                # In Python's integers, which neither overflow nor round.
                usual = sum(map(int.__mul__, rows.tolist(), sizes.tolist())) // count
                self._parts.append(_Part(weight / whole, usual, int(sizes[rows > 0].sum())))
        self.total = sum(int(each.total_sizes[rows > 0].sum()) for each, rows in used.items())

    @property
    def fits(self) -> bool:
        return self.total <= WINDOW_BYTES

    def held(self, streams: int, window: int) -> int:
        """Each stream is in the middle of at least one block of each group."""
        return sum(
            min(streams * max(int(window * part.share), 1) * part.usual, part.total)
            for part in self._parts
        )

    def widest(self) -> tuple[int, int]:
        """The streams and the window."""
        fitting = (each for each in _SHUFFLES if self.held(*each) <= WINDOW_BYTES)
        return next(itertools.chain(fitting, _SHUFFLES[-1:]))
