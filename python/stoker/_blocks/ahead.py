"""Loads the blocks that upcoming batches will need, in whatever order their samples come."""

from __future__ import annotations

import itertools
import threading
import weakref
from collections import Counter, deque
from collections.abc import Callable, Iterator
from typing import Generic

import numpy as np

from stoker._blocks.cells import Cells
from stoker._blocks.lanes import Lane, Visit
from stoker._blocks.memory import WINDOW_BYTES, Recent
from stoker._blocks.reader import Load, Reader
from stoker._blocks.storage import find_alive
from stoker._blocks.stretches import Stretch, Stretches, Wanted
from stoker._blocks.table import Arrival, Table
from stoker._pinned import Locality, Pinned
from stoker._source import Indices

# Of blocks that have been asked for before their first batch. One block may be larger.
_MOST_AHEAD = WINDOW_BYTES // 2


class _Plan(Generic[Wanted]):
    """What is left of a stretch."""

    def __init__(self, stretch: Stretch[Wanted], table: Table, loads: list[Load]) -> None:
        edges = itertools.accumulate(map(len, stretch.samples), initial=0)
        self.batches = deque(zip(stretch.batches, itertools.pairwise(edges), strict=True))
        self.awaited = deque(zip(stretch.visits, loads, strict=True))
        self.table = table

    def awaits(self, end: int) -> bool:
        """Whether a slot below this one lacks its block."""
        return bool(self.awaited and self.awaited[0][0].slots[0] < end)


class BlocksAhead(Generic[Wanted]):
    """One pass. The next stretch is planned before this one begins, and so takes over the blocks
    that both need."""

    def __init__(
        self,
        reader: Reader,
        batches: Iterator[Wanted],
        samples_of: Callable[[Wanted], Indices],
        locality: Locality,
    ) -> None:
        self._reader = reader
        fits = locality.fits or reader.lanes.total_size <= WINDOW_BYTES
        self._locality = locality._replace(fits=fits)
        self._stretches = Stretches(reader.lanes, batches, samples_of, self._locality)
        self._stop = threading.Event()
        self._plans: deque[_Plan[Wanted]] = deque()
        self._whole = weakref.WeakValueDictionary[tuple[Lane, int], Load]()
        self._unlaunched: deque[Load] = deque()
        self._ahead: set[Load] = set()
        self._ahead_bytes = 0
        # A block of the shuffle's window may go unused for longer than is planned.
        self._unfinished = Recent()
        self._used_rows: Counter[tuple[Lane, int]] = Counter()

    def take(self, wait: bool) -> tuple[Wanted, Pinned] | None:
        self._reader.check()
        self._plan()
        if not self._plans:
            return None
        plan = self._plans[0]
        wanted, (start, end) = plan.batches[0]
        arrivals = []
        while plan.awaits(end) and (arrival := self._receive(plan, wait)):
            arrivals.append(arrival)
        plan.table.fill(arrivals)
        if plan.awaits(end):
            return None
        plan.batches.popleft()
        if not plan.batches:
            self._plans.popleft()
        return wanted, plan.table.take(start, end)

    def cancel(self) -> None:
        self._stop.set()
        # A traceback may keep this object alive.
        for held in (self._plans, self._unlaunched, self._ahead, self._unfinished):
            held.clear()

    def _plan(self) -> None:
        while len(self._plans) < 2 and (stretch := self._stretches.next(self._is_at_hand)):
            table = Table(self._reader.lanes, list(map(len, stretch.samples)))
            loads = [self._load_for(visit, stretch.copies) for visit in stretch.visits]
            self._plans.append(_Plan(stretch, table, loads))
            self._launch()

    def _is_at_hand(self, visit: Visit) -> bool:
        return visit.key in self._whole or bool(find_alive(visit.lane.storages, visit.block))

    def _load_for(self, visit: Visit, copies: bool) -> Load:
        if copies:
            rows, visit.rows = np.unique(visit.rows, return_inverse=True)
            load = Load(visit.lane, visit.block, rows, self._stop)
        elif (shared := self._whole.get(visit.key)) is not None:
            return shared
        else:
            load = self._whole[visit.key] = Load(visit.lane, visit.block, None, self._stop)
            load.outcome = find_alive(visit.lane.storages, visit.block)
        if load.outcome is None:
            self._unlaunched.append(load)
        return load

    def _launch(self) -> None:
        """In the order of need, so the next block that is awaited has always been launched."""
        loads = []
        while self._unlaunched and self._ahead_bytes < _MOST_AHEAD:
            loads.append(self._unlaunched.popleft())
            self._ahead_bytes += loads[-1].size
        if loads:
            self._ahead.update(loads)
            self._reader.launch(loads, urgent=False)

    def _receive(self, plan: _Plan[Wanted], wait: bool) -> Arrival | None:
        visit, load = plan.awaited[0]
        if wait and load.outcome is None:
            self._reader.wait(load)
        if wait and isinstance(load.outcome, BaseException):
            raise load.outcome
        if not isinstance(columns := load.outcome, list):
            return None
        plan.awaited.popleft()
        if load.rows is None:
            self._hold(visit, columns)
        if load in self._ahead:
            self._ahead.remove(load)
            self._ahead_bytes -= load.size
            self._launch()
        return visit, columns

    def _hold(self, visit: Visit, columns: list[Cells]) -> None:
        if self._locality.fits:
            self._reader.kept[visit.key] = columns
        elif window := self._locality.window:
            self._used_rows[visit.key] += len(visit.rows)
            if self._used_rows[visit.key] < visit.lane.blocks.counts[visit.block]:
                self._unfinished.add(visit.key, columns, visit.size, window)
            else:
                self._unfinished.drop(visit.key)
                del self._used_rows[visit.key]
