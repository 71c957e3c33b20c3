"""Threads that get data ahead of need."""

from __future__ import annotations

import os
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any, Generic, Protocol, TypeVar

from stoker._forking import FORKED

_IDLE_SECONDS = 5.0
_WAIT_SLICE_SECONDS = 0.05


class _Job(Protocol):
    outcome: Any  # None, and then the result or the exception

    @property
    def span(self) -> int:
        """The bytes that it takes while it runs."""

    @property
    def stop(self) -> threading.Event: ...

    @property
    def pending(self) -> threading.Lock:
        """Held from its launch until it has ended."""


Job = TypeVar("Job", bound=_Job)


class Crew(ABC, Generic[Job]):
    """Its threads start as they are needed. They are daemons, so a stall never delays an exit."""

    def __init__(self, name: str, most_threads: int, most_bytes: int) -> None:
        self.has_launched = False
        self.wait_seconds = 0.0
        self._name = name
        self._most_threads = most_threads
        self._most_bytes = most_bytes
        self._process = os.getpid()
        # Re-entrant, since a signal's handler may close the loader.
        self._changed = threading.Condition(threading.RLock())
        self._queue: deque[Job] = deque()
        self._running: set[Job] = set()
        self._running_bytes = 0
        self._threads = 0
        self._idle = 0
        self._stopped = False

    @abstractmethod
    def _run(self, job: Job) -> Any:
        """Gives its outcome."""

    def check(self) -> None:
        if self._process != os.getpid():
            raise RuntimeError(FORKED)
        if self._stopped:
            raise RuntimeError("the loader is closed")

    def launch(self, jobs: Sequence[Job], urgent: bool) -> None:
        self.has_launched = True
        for job in jobs:
            job.pending.acquire()
        with self._changed:
            if urgent:
                self._queue.extendleft(reversed(jobs))
            else:
                self._queue.extend(jobs)
        self._call_for_help()

    def wait(self, job: Job) -> None:
        since = time.perf_counter()
        try:
            while not job.pending.acquire(timeout=_WAIT_SLICE_SECONDS):
                self.check()
            self.check()
        finally:
            self.wait_seconds += time.perf_counter() - since

    def stop(self) -> None:
        if self._process != os.getpid():
            return
        with self._changed:
            self._stopped = True
            self._queue.clear()
            for job in self._running:
                job.stop.set()
            self._changed.notify_all()

    def _has_work(self) -> bool:
        return bool(self._queue) and self._running_bytes < self._most_bytes

    def _call_for_help(self) -> None:
        """Wakes or starts one thread, which will call the next."""
        with self._changed:
            if not self._has_work():
                return
            if self._idle or self._threads >= self._most_threads:
                self._changed.notify()
                return
        # A thread counts itself, so that a failure or a Ctrl-C here leaves the count right.
        try:
            threading.Thread(target=self._work, name=self._name, daemon=True).start()
        except RuntimeError:
            # If the system refuses another thread, those that it has allowed will do.
            if not self._threads:
                raise

    def _work(self) -> None:
        with self._changed:
            if self._threads >= self._most_threads:
                return
            self._threads += 1
        while self._run_next():
            pass

    def _claim(self) -> Job | None:
        with self._changed:
            self._idle += 1
            self._changed.wait_for(lambda: self._stopped or self._has_work(), _IDLE_SECONDS)
            self._idle -= 1
            if self._stopped or not self._has_work():
                self._threads -= 1
                return None
            job = self._queue.popleft()
            self._running.add(job)
            self._running_bytes += job.span
            return job

    def _run_next(self) -> bool:
        if (job := self._claim()) is None:
            return False
        try:
            if not job.stop.is_set():
                self._call_for_help()
                job.outcome = self._run(job)
        except BaseException as failure:
            job.outcome = failure
        with self._changed:
            self._running.remove(job)
            self._running_bytes -= job.span
        job.pending.release()
        return True
