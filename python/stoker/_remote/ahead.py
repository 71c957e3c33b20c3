"""Fetches what upcoming batches will need, in whatever order their samples come.

Time here is in bytes: a batch's time is the weight of the batches before it.
"""

from __future__ import annotations

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from stoker._pinned import PLACE, Locality, Pinned
from stoker._remote.fetcher import Fetcher
from stoker._remote.needs import NEED, NOT_FETCHED, UNPLANNED, Needs
from stoker._remote.pieces import Piece, plan
from stoker._source import Indices

Wanted = TypeVar("Wanted")

# A piece is asked for so long before its first batch, unless that would hold more than the limit.
LEAD = 256 << 20
MOST_HELD = 1 << 30
# How far beyond that batch its other values are looked for: more than the default window of runs.
REACH = 896 << 20
# Both grow with a wider window, to these multiples of it.
_REACH_WINDOWS, _HELD_WINDOWS = 7 / 6, 4 / 3
# Planning sorts all that is in reach, so it plans this much more than it must.
STRIDE = 128 << 20
_FORESEEN_STRIDES = 2
# These bound what is in reach where the values are tiny, or the batches are.
_VALUE_WEIGHT = 1 << 10
_LEAST_BATCH_WEIGHT = 96 << 10
_HURRIED_A_WINDOW = 4


def _weigh(needs: Needs) -> Indices:
    """Each sample. A member that several fields read counts once."""
    sizes = np.where(needs["piece"] == UNPLANNED, needs["size"], 0)
    for index in range(1, needs.shape[1]):
        same = [
            needs[name][:, :index] == needs[name][:, [index]]
            for name in ("object", "start", "size")
        ]
        sizes[np.logical_and.reduce(same).any(axis=1), index] = 0
    weights: Indices = (sizes + _VALUE_WEIGHT).sum(axis=1)
    return weights


class ReadAhead(Generic[Wanted]):
    """One pass. `locate` gives the sources and the samples of several batches, and how many
    each has."""

    def __init__(
        self,
        fetcher: Fetcher,
        batches: Iterator[Wanted],
        locate: Callable[[list[Wanted]], tuple[Indices, Indices, list[int]]],
        locality: Locality,
        urgent: bool,
    ) -> None:
        self._fetcher = fetcher
        self._batches = batches
        # Runs ahead of the batches in reach, where objects must be opened to see what those need.
        self._further: Iterator[Wanted] = iter(())
        if fetcher.columns.opens_late:
            self._batches, self._further = itertools.tee(batches)
        self._batches_foreseen = 0
        self._locate = locate
        self._urgent = urgent
        self._least_weight = _LEAST_BATCH_WEIGHT * locality.bundled
        window = locality.share
        # A loader's very first batch, if it is smaller than this, does not wait for the rest of its
        # runs. That costs up to two more requests a sample, so no later batch does the same.
        self._hurried_below = 0 if fetcher.has_launched else window // _HURRIED_A_WINDOW
        self._reach = max(REACH, int(window * _REACH_WINDOWS))
        self._most_held = max(MOST_HELD, int(window * _HELD_WINDOWS))
        self._stop = threading.Event()
        self._upcoming: deque[tuple[Wanted, int, int]] = deque()  # with its samples and time
        self._needs = np.empty((0, len(fetcher.columns.places)), NEED)
        self._seen_until = self._planned_until = 0
        self._batches_seen = self._pieces_planned = 0
        # A piece is first planned, then launched, then known to have arrived.
        self._planned: deque[Piece] = deque()
        self._launched: deque[Piece] = deque()
        self._arrived: dict[int, tuple[memoryview, int]] = {}  # with its last time
        self._held = 0

    def take(self, wait: bool) -> tuple[Wanted, Pinned] | None:
        if self._batches_seen and not self._upcoming:
            return None
        self._fetcher.check()
        self._advance()
        if not self._upcoming or not self._receive(self._now, wait):
            return None
        wanted, samples, now = self._upcoming.popleft()
        needs, self._needs = self._needs[:samples], self._needs[samples:]
        pinned = self._pin(needs, now)
        self._hurried_below = 0
        self._advance()
        self._foresee()
        return wanted, pinned

    def cancel(self) -> None:
        self._stop.set()
        # A traceback may keep this object alive.
        for held in (self._upcoming, self._planned, self._launched, self._arrived):
            held.clear()

    @property
    def _now(self) -> int:
        return self._upcoming[0][2] if self._upcoming else self._seen_until

    def _advance(self) -> None:
        now = self._now
        if self._planned_until < now + LEAD:
            self._planned_until = now + LEAD + STRIDE
            self._look(self._planned_until + self._reach)
            if self._hurried_below and self._upcoming:
                self._plan(self._first_values())
            self._plan(self._needs["piece"] == UNPLANNED)
        pieces = []
        while self._planned and self._may_launch(self._planned[0], now):
            pieces.append(self._planned.popleft())
            self._held += pieces[-1].size
        if pieces:
            self._launched += pieces
            self._fetcher.launch(pieces, self._urgent)

    def _may_launch(self, piece: Piece, now: int) -> bool:
        fits = not self._hurried_below and self._held + piece.size <= self._most_held
        return piece.first <= now or (fits and piece.first < now + LEAD)

    def _look(self, until: int) -> None:
        parts = [self._needs]
        while self._seen_until < until:
            # As many as should reach that far, but no more than the few seen so far can vouch for.
            likely = (until - self._seen_until) * self._batches_seen // max(self._seen_until, 1)
            count = min(likely, 8 * self._batches_seen) + 1
            if not (batches := list(itertools.islice(self._batches, count))):
                break
            parts.append(self._enter(batches))
        if len(parts) > 1:
            self._needs = np.concatenate(parts)

    def _foresee(self) -> None:
        """Has the objects of the next strides opened meanwhile, so that no look waits for them.
        Whatever fails here is tried again by that look."""
        seen, passed = self._batches_seen, self._batches_foreseen
        until = seen + _FORESEEN_STRIDES * STRIDE * seen // self._seen_until + 1
        if until <= passed:
            return
        self._batches_foreseen = until
        if batches := list(itertools.islice(self._further, max(seen - passed, 0), until - passed)):
            sources, samples, _ = self._locate(batches)
            self._fetcher.open_soon(sources, samples, self._stop)

    def _enter(self, batches: list[Wanted]) -> Needs:
        sources, samples, counts = self._locate(batches)
        needs = self._fetcher.needs(sources, samples, self._stop)
        weights = np.add.reduceat(_weigh(needs), np.cumsum([0, *counts[:-1]]))
        times = np.cumsum(np.append(self._seen_until, np.maximum(weights, self._least_weight)))
        needs["time"] = np.repeat(times[:-1], counts)[:, None]
        self._upcoming += zip(batches, counts, times[:-1].tolist(), strict=True)
        self._seen_until = int(times[-1])
        self._batches_seen += len(batches)
        return needs

    def _first_values(self) -> NDArray[np.bool_]:
        """Without their entry points, which are too small for requests of their own."""
        needs = self._needs[: self._upcoming[0][1]]
        chosen: NDArray[np.bool_] = needs["piece"] == UNPLANNED
        chosen[:, self._fetcher.columns.real :] = False
        chosen &= _weigh(needs).sum() < self._hurried_below
        return chosen

    def _plan(self, chosen: NDArray[np.bool_]) -> None:
        needs = self._needs.reshape(-1)
        if len(unplanned := np.flatnonzero(chosen)):
            pieces = plan(needs, unplanned, self._planned_until, self._pieces_planned, self._stop)
            self._planned += pieces
            self._pieces_planned += len(pieces)

    def _receive(self, now: int, wait: bool) -> bool:
        while self._launched and (piece := self._launched[0]).first <= now:
            if wait and piece.outcome is None:
                self._fetcher.wait(piece)
            if wait and isinstance(piece.outcome, BaseException):
                raise piece.outcome
            if not isinstance(piece.outcome, memoryview):
                return False
            self._arrived[self._launched.popleft().number] = piece.outcome, piece.last
        return True

    def _pin(self, needs: Needs, now: int) -> Pinned:
        columns = self._fetcher.columns
        numbers, indices = np.unique(needs["piece"].ravel(), return_inverse=True)
        buffers = tuple(
            b"" if number < 0 else self._use(number, now) for number in numbers.tolist()
        )
        places = np.zeros((columns.field_count, len(needs)), PLACE)
        places["buffer"] = -1
        absent = needs["piece"] == NOT_FETCHED
        places["buffer"][columns.places] = np.where(absent, -1, indices.reshape(needs.shape)).T
        places["offset"][columns.places] = (needs["offset"] + needs["lead"]).T
        places["size"][columns.places] = (needs["size"] - needs["lead"]).T
        return Pinned(buffers, places)

    def _use(self, number: int, now: int) -> memoryview:
        data, last = self._arrived[number]
        if last == now:
            del self._arrived[number]
            self._held -= len(data)
        return data
