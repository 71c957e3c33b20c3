"""Slow work on threads, with a progress bar and a prompt Ctrl-C."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from stoker._cpus import available_cpus

# Indexing mostly waits for storage, so few CPUs still get several threads. Each thread has at most
# three files open, so the upper bound fits under a limit of 256.
_FEWEST_THREADS = 8
_MOST_THREADS = 32
REQUESTS_AHEAD = 32
# A signal that another thread receives does not end a wait, so Ctrl-C is seen only between two.
_POLL_SECONDS = 0.1

Item = TypeVar("Item")
Result = TypeVar("Result")


class Job:
    """A context whose tasks call `advance` often. Leaving it ends them at their next call."""

    def __init__(self, title: str, total: int | None, unit: str, threads: int = 0) -> None:
        usual = min(max(available_cpus(), _FEWEST_THREADS), _MOST_THREADS)
        self._pool = ThreadPoolExecutor(threads or usual)
        self._requests = ThreadPoolExecutor(REQUESTS_AHEAD)
        self._lock = threading.Lock()
        self.stop = threading.Event()  # for tasks that wait for a server
        self._bar = None
        if sys.stderr and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(desc=title, total=total, unit=unit, unit_scale=True, leave=False)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self.stop.set()
        for pool in (self._pool, self._requests):
            pool.shutdown(wait=failure is None, cancel_futures=True)
        if self._bar is not None:
            with self._lock:
                self._bar.close()

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """The results in order; of several failures, the first in that order is raised."""
        futures = [self._pool.submit(task, item) for item in items]
        return list(map(result_of, futures))

    def ahead(self, request: Callable[[], Result]) -> Future[Result]:
        """Starts what a task will wait for, on a thread that no task takes."""
        return self._requests.submit(request)

    def advance(self, amount: int = 0) -> None:
        if self.stop.is_set():
            raise CancelledError
        if self._bar is not None:
            with self._lock:
                self._bar.update(amount)


def fulfil(future: Future[Result], task: Callable[[], Result]) -> None:
    """Runs the task for the future's outcome, unless that was cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(task())
        except BaseException as failure:
            future.set_exception(failure)


def result_of(future: Future[Result]) -> Result:
    while not future.done():
        wait([future], _POLL_SECONDS)
    return future.result()
