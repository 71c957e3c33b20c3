"""Several requests at once, for one caller."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from stoker._parallel import result_of

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 48


class Requests:
    """A context with threads for tasks that wait for a server. Leaving it stops them."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self.files = ThreadPoolExecutor(_MOST_THREADS, "stoker-zarr")

    def __enter__(self) -> Requests:
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop.set()
        self.files.shutdown(wait=False, cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The caller's thread takes the first, and all of them once the interpreter is exiting."""
        try:
            later = [self.files.submit(task, item) for item in items[1:]]
        except RuntimeError:
            return list(map(task, items))
        return [*map(task, items[:1]), *map(result_of, later)]
