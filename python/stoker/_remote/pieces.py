"""Merges the ranges that upcoming batches need into pieces, each fetched by one request."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from stoker._remote.needs import UNPLANNED, Needs
from stoker._source import Indices

# A gap is fetched along with its sides if it is this small, or half of what lies beside it.
_SMALL_GAP = 32 << 10
# Runs that are first wanted by one batch are merged within stretches of this size.
_LARGE_PIECE = 4 << 20


@dataclass(slots=True, eq=False)
class Piece:
    number: int
    object: int
    ranges: Indices  # a row of starts and a row of ends, both in order
    leads: Indices  # likewise, a row of lengths and a row of checksums
    span: int  # from the first start to the last end
    size: int  # in memory; if that is less than the span, the ranges are kept without their gaps
    first: int  # the times at which it is first and last wanted
    last: int
    stop: threading.Event
    outcome: memoryview | BaseException | None = None
    # Held from its launch until there is an outcome.
    pending: threading.Lock = field(default_factory=threading.Lock)

    def keep(self, spanned: memoryview) -> memoryview:
        if self.size == self.span:
            return spanned
        ranges = (self.ranges - self.ranges[0, 0]).T.tolist()
        return memoryview(b"".join([spanned[start:end] for start, end in ranges]))


def _changes(values: Indices) -> NDArray[np.bool_]:
    changed = np.ones(len(values), bool)
    changed[1:] = values[1:] != values[:-1]
    return changed


def _far_from_previous(needs: Needs) -> NDArray[np.bool_]:
    starts, sizes = needs["start"], needs["size"]
    gaps = starts[1:] - starts[:-1] - sizes[:-1]
    tolerated = np.maximum(np.maximum(sizes[1:], sizes[:-1]) // 2, _SMALL_GAP)
    far = _changes(needs["object"])
    backwards = (np.diff(starts) < 0) | (np.diff(starts + sizes) < 0)
    far[1:] |= (gaps > tolerated) | backwards
    return far


def _piece_starts(needs: Needs) -> Indices:
    """Runs that are first wanted at different times stay apart, so that no batch waits for more
    than the runs that it touches."""
    far = _far_from_previous(needs)
    runs = np.flatnonzero(far | _changes(needs["run"]))
    first_wanted = np.minimum.reduceat(needs["time"], runs)
    stretches = needs["start"][runs] // _LARGE_PIECE
    return runs[far[runs] | _changes(first_wanted) | _changes(stretches)]


def plan(
    needs: Needs, unplanned: Indices, until: int, number: int, stop: threading.Event
) -> list[Piece]:
    """The pieces that are first wanted before `until`, numbered from `number` on in the order of
    that time. The needs that they meet get their piece and offset."""
    keys = [needs[name][unplanned] for name in ("start", "run", "object")]
    unplanned = unplanned[np.lexsort(keys)]
    ordered = needs[unplanned]
    lows = _piece_starts(ordered)
    counts = np.diff(lows, append=len(ordered))
    ranges = np.stack([ordered["start"], ordered["start"] + ordered["size"]])
    spans = ranges[1, lows + counts - 1] - ranges[0, lows]
    totals = np.add.reduceat(ordered["size"], lows)
    sparse = 2 * totals < spans
    places = np.where(
        np.repeat(sparse, counts), ordered["size"].cumsum() - ordered["size"], ranges[0]
    )
    firsts = np.minimum.reduceat(ordered["time"], lows)
    lasts = np.maximum.reduceat(ordered["time"], lows)

    chosen = np.argsort(firsts, kind="stable")[: np.count_nonzero(firsts < until)]
    numbers = np.full(len(lows), UNPLANNED)
    numbers[chosen] = np.arange(number, number + len(chosen))
    needs["piece"][unplanned] = np.repeat(numbers, counts)
    needs["offset"][unplanned] = places - np.repeat(places[lows], counts)

    leads = np.stack([ordered["lead"], ordered["checksum"]])
    sizes, highs = np.where(sparse, totals, spans), lows + counts
    table = np.stack([numbers, ordered["object"][lows], lows, highs, spans, sizes, firsts, lasts])
    return [
        Piece(own, source, ranges[:, low:high], leads[:, low:high], span, size, first, last, stop)
        for own, source, low, high, span, size, first, last in table.T[chosen].tolist()
    ]
