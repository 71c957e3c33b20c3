"""Loads blocks: on threads for a pass, and at once for a few samples."""

from __future__ import annotations

import atexit
import os
import threading
import time
import weakref
from dataclasses import dataclass, field

import numpy as np

from stoker._blocks.cells import Cells
from stoker._blocks.lanes import Lane, Lanes
from stoker._blocks.memory import WINDOW_BYTES, Recent
from stoker._blocks.storage import find_alive, read
from stoker._blocks.table import Table
from stoker._crew import Crew
from stoker._forking import fork_gate
from stoker._pinned import Pinned
from stoker._source import Indices

STATS = ("loaded_blocks", "loaded_block_bytes", "block_wait_seconds")

# Being loaded at once. A remote block spends most of its time waiting.
_MOST_THREADS, _MOST_REMOTE_THREADS = 16, 32
_MOST_BYTES = WINDOW_BYTES // 4
# Of data that does not fit the window, samples that are read one by one keep this much.
_RECENT_BYTES = 64 << 20
_EXIT_SECONDS = 0.8


@dataclass(eq=False)
class Load:
    """Of a whole block, or for a copy of some of its rows."""

    lane: Lane
    block: int
    rows: Indices | None
    stop: threading.Event
    outcome: list[Cells] | BaseException | None = None
    pending: threading.Lock = field(default_factory=threading.Lock)

    @property
    def span(self) -> int:
        return int(self.lane.sizes[self.block])

    @property
    def size(self) -> int:
        """Of the outcome."""
        if self.rows is None:
            return self.span
        return int(self.lane.row_sizes[self.block] * len(self.rows))


class Reader(Crew[Load]):
    """One engine's."""

    def __init__(self, lanes: Lanes, threads: int) -> None:
        remote = any(lane.blocks.remote for lane in lanes.lanes)
        most = _MOST_REMOTE_THREADS if remote else min(max(threads, 1), _MOST_THREADS)
        super().__init__("stoker-blocks", most, _MOST_BYTES)
        self.lanes = lanes
        # All the blocks so far, of data that fits the window.
        self.kept: dict[tuple[Lane, int], list[Cells]] = {}
        self._recent = {lane: Recent() for lane in lanes.lanes}
        self._blocks = self._bytes = 0
        _readers.add(self)

    @property
    def stats(self) -> dict[str, float]:
        return dict(zip(STATS, (self._blocks, self._bytes, self.wait_seconds), strict=True))

    def stop(self) -> None:
        super().stop()
        self.kept.clear()
        for recent in self._recent.values():
            recent.clear()

    @property
    def busy(self) -> bool:
        return bool(self._running) and self._process == os.getpid()

    def pin_now(self, samples: Indices) -> Pinned:
        """Loads on the caller's thread."""
        visits, arrivals = self.lanes.visits(samples), []
        for visit in visits:
            columns = self._read_now(visit.lane, visit.block)
            if len(visits) > 1:
                # With copies, only the recent blocks stay in memory.
                columns = [cells.take(visit.rows) for cells in columns]
                visit.rows = np.arange(len(visit.rows))
            arrivals.append((visit, columns))
        table = Table(self.lanes, [len(samples)])
        table.fill(arrivals)
        return table.take(0, len(samples))

    def _read_now(self, lane: Lane, block: int) -> list[Cells]:
        columns = find_alive(lane.storages, block) or read(lane.storages, block, threading.Event())
        # Each column has a reader of its own, so each counts a block with all its columns.
        most = WINDOW_BYTES if lane.all_fit else _RECENT_BYTES
        self._recent[lane].add(block, columns, int(lane.total_sizes[block]), most)
        return columns

    def _run(self, load: Load) -> list[Cells]:
        with fork_gate:
            columns = read(load.lane.storages, load.block, load.stop, load.rows)
        with self._changed:
            self._blocks += 1
            self._bytes += load.span
        return columns


_readers = weakref.WeakSet[Reader]()


@atexit.register
def _let_loads_end() -> None:
    """A library may abort the process if the interpreter ends under one of its calls."""
    deadline = time.monotonic() + _EXIT_SECONDS
    readers = list(_readers)
    for reader in readers:
        reader.stop()
    while any(reader.busy for reader in readers) and time.monotonic() < deadline:
        time.sleep(0.005)
