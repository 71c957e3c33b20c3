"""Reads a remote object from its start to its end, in large requests that run ahead."""

from __future__ import annotations

import io
from collections.abc import Callable
from concurrent.futures import Future
from threading import Event
from typing import Any

from stoker._parallel import REQUESTS_AHEAD, Job

WINDOW = 4 << 20

Read = Callable[[int, int, Event], Any]


class Windows:
    def __init__(self, read: Read, size: int, job: Job, readers: int) -> None:
        """So many `readers` share the job's requests."""
        self._read = read
        self._count = -(-size // WINDOW)
        self._job = job
        self._depth = max(REQUESTS_AHEAD // readers, 2)
        self._asked: dict[int, Future[Any]] = {}
        self.size = size

    def fetch(self, offset: int, least: int) -> memoryview:
        """The bytes from an offset on, at least so many. The offset never goes back."""
        first, skipped = divmod(offset, WINDOW)
        for passed in [number for number in self._asked if number < first]:
            self._asked.pop(passed).cancel()
        # The first window may show that the rest is not wanted.
        depth = self._depth if offset else 1
        for number in range(first, min(first + depth, self._count)):
            self._ask(number)
        data = memoryview(self._ask(first).result())[skipped:]
        if len(data) >= least:
            return data
        return memoryview(b"".join([data, self._ask(first + 1).result()[: least - len(data)]]))

    def _ask(self, number: int) -> Future[Any]:
        if number not in self._asked:
            start, end = number * WINDOW, min((number + 1) * WINDOW, self.size)
            self._asked[number] = self._job.ahead(lambda: self._read(start, end, self._job.stop))
        return self._asked[number]


class Stream(io.RawIOBase):
    """The same as a file, which cannot seek."""

    def __init__(self, windows: Windows) -> None:
        self._windows = windows
        self._position = 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._windows.size:
            return 0
        data = self._windows.fetch(self._position, 1)[: len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
