"""What a writer needs of a disk or a bucket. Having a Destination is having the store's lock."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

from stoker._parallel import fulfil, result_of
from stoker._source import Indices
from stoker._store.values import Values
from stoker._zarr import shard_key
from stoker._zarr.metadata import Place, ZarrArray

WRITER_FOLDER = ".stoker-writer"
# The threads mostly wait for a disk or a network, so their number does not follow the CPUs'.
_THREADS = 16
_MOST_WAITING_BYTES = 128 << 20

# Documents that are written together, by their paths in the store.
Step = Mapping[str, bytes]


class Change(NamedTuple):
    """Rows of a few shards of one field. The first `kept` rows stay, unless they are among them."""

    name: str
    array: ZarrArray
    rows: range | Indices
    values: Values
    kept: int

    def path(self, shard: int) -> str:
        return f"{self.name}/{shard_key(self.array, shard)}"


class Destination(ABC):
    # Whether shards stay out of the store until `publish`.
    stages: bool
    # Whether an earlier writer, or a failure of this one, may have left uncommitted rows.
    untidy = False

    def __init__(self, place: Place) -> None:
        self.place = place
        self._stop = threading.Event()
        self._pool = ThreadPoolExecutor(_THREADS, "stoker-store")
        self._waiting: deque[tuple[Future[object], int]] = deque()
        self._waiting_bytes = 0

    @abstractmethod
    def add_shards(self, change: Change, threads: int) -> None:
        """Starts to write them. The change's values are not needed afterwards."""

    @abstractmethod
    def publish(self, *steps: Step) -> None:
        """Makes the added shards, and then each step, visible and durable."""

    @abstractmethod
    def write(self, step: Step) -> None:
        """At once, and without the added shards."""

    @abstractmethod
    def files(self, folder: str) -> list[str]:
        """The names of those directly in a field's folder."""

    @abstractmethod
    def remove(self, paths: Sequence[str], folders: Iterable[str] = ()) -> None:
        """Of a store that is being replaced. The folders go too, if they are then empty."""

    @abstractmethod
    def remove_leftovers(self, paths: Sequence[str]) -> None:
        """Shards beyond the committed rows, where the next append will put its own."""

    @abstractmethod
    def fence(self) -> None:
        """From here on, no commit that was begun earlier, by any writer, can land."""

    @abstractmethod
    def confirm(self) -> None:
        """Raises unless this is still the only writer."""

    def confirm_lately(self) -> None:
        """As `confirm`, but what was true a few seconds ago will do."""
        self.confirm()

    def discard(self) -> None:
        """Gives up the added shards that are not yet written."""
        self._stop.set()
        wait([future for future, _ in self._waiting if not future.cancel()])
        self._waiting.clear()
        self._waiting_bytes = 0
        self._stop = threading.Event()

    def close(self) -> None:
        self.discard()
        self._pool.shutdown(wait=False)

    def _start(self, task: Callable[[], object], size: int = 0) -> None:
        while self._waiting and (
            self._waiting[0][0].done() or self._waiting_bytes + size > _MOST_WAITING_BYTES
        ):
            self._finish_oldest()
        # Listed before it can begin: a write that outlived `discard` could undo a later commit.
        future: Future[object] = Future()
        self._waiting.append((future, size))
        self._waiting_bytes += size
        try:
            self._pool.submit(fulfil, future, task)
        except RuntimeError:
            # Pools end with the main thread, and a writer's thread may go on. A pool that was
            # only refused another thread has queued the task all the same.
            if future.cancel():
                self._waiting_bytes -= self._waiting.pop()[1]
                task()

    def _finish(self) -> None:
        while self._waiting:
            self._finish_oldest()

    def _finish_oldest(self) -> None:
        result_of(self._waiting[0][0])
        self._waiting_bytes -= self._waiting.popleft()[1]
