"""Divides work among the processes that share a cache and do the same thing at once.

A claim is a locked, empty file. It only saves work: without one, the work is done twice.
"""

from __future__ import annotations

import fcntl
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar

from stoker import _cache
from stoker._parallel import Job

Result = TypeVar("Result")

_POLL_SECONDS = 0.05
# A holder touches its files now and then. One that does not was suspended, as by Ctrl-Z.
_TOUCH_SECONDS = 1.0
_SILENT_SECONDS = 20.0


def share_out(job: Job, task: Callable[[int], Result], keys: Sequence[object]) -> list[Result]:
    """Runs the task for each key's number. What another process is busy with comes last, when
    the task can find it in the cache."""
    paths = [_cache.path_for("claim", key) for key in keys]
    results: dict[int, Result] = {}
    held: set[str] = set()

    def if_free(number: int) -> None:
        with _claim(paths[number], held) as free:
            if free:
                results[number] = task(number)

    def when_free(number: int) -> None:
        while _is_busy(paths[number]):
            job.stop.wait(_POLL_SECONDS)
            job.advance()
        results[number] = task(number)

    threading.Thread(target=_keep_touching, args=(held, job.stop), daemon=True).start()
    numbers = range(len(keys))
    job.map(if_free, numbers)
    job.map(when_free, [number for number in numbers if number not in results])
    return [results[number] for number in numbers]


@contextmanager
def _claim(path: str, held: set[str]) -> Iterator[bool]:
    """False only if someone else has it."""
    free = True
    with ExitStack() as stack:
        try:
            if _cache.capacity():
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
                _lock(path, os.O_CREAT, stack)
                held.add(path)
                stack.callback(_release, path, held)
        except OSError as error:
            free = not isinstance(error, BlockingIOError)
        yield free


def _lock(path: str, flags: int, stack: ExitStack) -> None:
    descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | flags, 0o600)
    stack.callback(os.close, descriptor)
    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _release(path: str, held: set[str]) -> None:
    held.discard(path)
    with suppress(OSError):
        os.unlink(path)


def _is_busy(path: str) -> bool:
    with suppress(OSError), ExitStack() as stack:
        try:
            _lock(path, 0, stack)
        except BlockingIOError:
            return time.time() - os.stat(path).st_mtime < _SILENT_SECONDS
    return False


def _keep_touching(held: set[str], stop: threading.Event) -> None:
    while not stop.wait(_TOUCH_SECONDS):
        for path in held.copy():
            with suppress(OSError):
                os.utime(path)
