"""The threads that get pieces from the disk cache or the network."""

from __future__ import annotations

import os
import threading
import time
from collections import deque
from collections.abc import Sequence

from stoker._remote.cached import read_ranges
from stoker._remote.needs import RemoteColumns
from stoker._remote.pieces import Piece
from stoker._remote.room import Room
from stoker._remote.vouched import NoPointsError, add_probe, check_leads
from stoker._source import Indices

STATS = ("fetched_bytes", "disk_cache_bytes", "fetch_wait_seconds")

# In flight at once. Small objects meet the first limit, and shards the second.
_MOST_REQUESTS = 128
_MOST_BYTES = 64 << 20
_IDLE_SECONDS = 5.0
_WAIT_SLICE_SECONDS = 0.05


class Fetcher:
    """Its threads start as they are needed. They are daemons, so a stall never delays an exit."""

    def __init__(self, columns: RemoteColumns) -> None:
        self.columns = columns
        self.stats: dict[str, float] = dict.fromkeys(STATS, 0)
        self.has_launched = False
        self._process = os.getpid()
        self._room = Room(columns)
        # Re-entrant, since a signal's handler may close the loader.
        self._changed = threading.Condition(threading.RLock())
        self._queue: deque[Piece] = deque()
        self._running: set[Piece] = set()
        self._running_bytes = 0
        self._threads = 0
        self._idle = 0
        self._stopped = False

    def check(self) -> None:
        if self._process != os.getpid():
            raise RuntimeError(
                "this pass began before a fork, and its threads stayed in the parent process; "
                "iterate over the loader afresh"
            )
        if self._stopped:
            raise RuntimeError("the loader is closed")

    def launch(self, pieces: Sequence[Piece], urgent: bool) -> None:
        self.has_launched = True
        for piece in pieces:
            piece.pending.acquire()
        with self._changed:
            if urgent:
                self._queue.extendleft(reversed(pieces))
            else:
                self._queue.extend(pieces)
        self._call_for_help()

    def wait(self, piece: Piece) -> None:
        since = time.perf_counter()
        try:
            while not piece.pending.acquire(timeout=_WAIT_SLICE_SECONDS):
                self.check()
            self.check()
        finally:
            self.stats["fetch_wait_seconds"] += time.perf_counter() - since

    def stop(self) -> None:
        if self._process != os.getpid():
            return
        with self._changed:
            self._stopped = True
            self._queue.clear()
            for piece in self._running:
                piece.stop.set()
            self._changed.notify_all()

    def _has_work(self) -> bool:
        return bool(self._queue) and self._running_bytes < _MOST_BYTES

    def _call_for_help(self) -> None:
        """Wakes or starts one thread, which will call the next."""
        with self._changed:
            if not self._has_work():
                return
            if self._idle or self._threads >= _MOST_REQUESTS:
                self._changed.notify()
                return
        # A thread counts itself, so that a failure or a Ctrl-C here leaves the count right.
        try:
            threading.Thread(target=self._work, name="stoker-fetch", daemon=True).start()
        except RuntimeError:
            # If the system refuses another thread, those that it has allowed will do.
            if not self._threads:
                raise

    def _work(self) -> None:
        with self._changed:
            if self._threads >= _MOST_REQUESTS:
                return
            self._threads += 1
        while self._fetch_next():
            pass

    def _claim(self) -> Piece | None:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._stopped or self._has_work(), _IDLE_SECONDS)
            self._idle -= 1
            if self._stopped or not self._has_work():
                self._threads -= 1
                return None
            piece = self._queue.popleft()
            self._running.add(piece)
            self._running_bytes += piece.span
            return piece

    def _fetch_next(self) -> bool:
        if (piece := self._claim()) is None:
            return False
        try:
            if not piece.stop.is_set():
                piece.outcome = self._fetch(piece)
        except BaseException as failure:
            piece.outcome = failure
        with self._changed:
            self._running.remove(piece)
            self._running_bytes -= piece.span
        piece.pending.release()
        return True

    def _fetch(self, piece: Piece) -> memoryview:
        self._call_for_help()
        probe = self.columns.probe(piece.object, int(piece.ranges[1, -1]))
        reads = add_probe(piece.ranges, piece.leads, probe)
        try:
            data, *_ = (self._read(piece, ranges, leads) for ranges, leads in reads)
        except NoPointsError:
            return memoryview(bytes(piece.size))
        return piece.keep(data[: piece.span])

    def _read(self, piece: Piece, ranges: Indices, leads: Indices) -> memoryview:
        source, pages = self.columns.open(piece.object)
        read = read_ranges(source, pages, ranges, self._room, piece.stop)
        with self._changed:
            self.stats["fetched_bytes"] += read.fetched
            self.stats["disk_cache_bytes"] += read.from_disk
        check_leads(source.url, read.data, ranges[0] - ranges[0, 0], leads)
        return read.data
