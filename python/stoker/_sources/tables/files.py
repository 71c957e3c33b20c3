"""One table's file, on a disk or behind a URL, as it was when it was opened."""

from __future__ import annotations

import io
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from stoker import _core
from stoker._errors import StorageError
from stoker._remote import RemoteObject, cached
from stoker._sources.states import SIZE, has_changed
from stoker._sources.tar_shards import Shards

# Ranges that are this near each other are fetched by one request.
_SMALL_GAP = 16 << 10
_LARGEST_METADATA = 256 << 20

Range = tuple[int, int]


def lend(size: int) -> memoryview:
    """Memory that the last epoch has used, and so costs no page faults."""
    buffer: Any = _core.lend(size)
    return memoryview(buffer)


@dataclass(frozen=True)
class TableFile:
    name: str  # as the user knows it
    path: str
    state: tuple[int, ...]
    remote: RemoteObject | None

    @classmethod
    def all_of(cls, shards: Shards) -> list[TableFile]:
        objects: Sequence[RemoteObject | None] = shards.objects or [None] * len(shards.paths)
        states = map(tuple, shards.states.tolist())
        return list(map(cls, shards.names, shards.paths, states, objects))

    @property
    def size(self) -> int:
        return self.state[SIZE]

    @contextmanager
    def open(self, stop: threading.Event) -> Iterator[Reader]:
        """A change that comes before the context's end is a StorageError."""
        if self.remote is not None:
            yield Reader(self, stop)
            return
        with ExitStack() as files:
            try:
                native = files.enter_context(pa.OSFile(os.fsencode(self.path)))
                # Older versions of pyarrow do not tell their descriptor. Ours is opened second, so
                # that checking it also finds a file that was replaced in between.
                descriptor = files.enter_context(io.FileIO(self.path)).fileno()
            except OSError as error:
                raise StorageError(error.errno, f"{self.name} cannot be read: {error}") from None
            self._check(descriptor)
            try:
                yield Reader(self, stop, native, descriptor)
            finally:
                self._check(descriptor)

    def _check(self, descriptor: int) -> None:
        if has_changed(os.fstat(descriptor), self.state):
            raise StorageError(f"{self.name} has changed since it was opened; open the data again")


class Reader:
    """For one thread."""

    def __init__(
        self, file: TableFile, stop: threading.Event, native: Any = None, descriptor: int = -1
    ) -> None:
        self.file = file
        self.stop = stop
        self._native = native
        self._descriptor = descriptor
        self._held: list[tuple[int, memoryview]] = []

    def expect(self, ranges: Iterable[Range]) -> None:
        """Fetches remote ranges in few requests, and holds them in place of the earlier ones."""
        if self._native is None:
            self._held = [(start, self.read(start, end)) for start, end in _merged(ranges)]

    def read(self, start: int, end: int) -> memoryview:
        self._check_range(start, end)
        for first, data in self._held:
            if first <= start and end <= first + len(data):
                return data[start - first : end - first]
        if self.file.remote is not None:
            return cached.read(self.file.remote, start, end, self.stop).cast("B")
        data = lend(end - start)
        self.read_into(data, start)
        return data

    def read_metadata(self, start: int, end: int) -> memoryview:
        """A footer or a header, whose length the file itself states."""
        self._check_range(start, end)
        if end - start > _LARGEST_METADATA:
            raise ValueError(
                f"it states {end - start} bytes of metadata, over the limit of {_LARGEST_METADATA}"
            )
        return self.read(start, end)

    def read_into(self, target: memoryview, start: int) -> None:
        self._check_range(start, start + len(target))
        if self._native is None:
            target[:] = self.read(start, start + len(target))
            return
        while target:
            if not (count := os.preadv(self._descriptor, [target], start)):
                raise StorageError(f"{self.file.name} ends early")
            target, start = target[count:], start + count

    def for_pyarrow(self) -> Any:
        return self._native or pa.PythonFile(Seekable(self.read, self.file.size), "r")

    def _check_range(self, start: int, end: int) -> None:
        if not 0 <= start <= end <= self.file.size:
            raise ValueError(f"it refers to bytes {start} to {end}, but has only {self.file.size}")


class Seekable(io.RawIOBase):
    """A file whose bytes come from `read(start, end)`."""

    def __init__(self, read: Callable[[int, int], memoryview], size: int) -> None:
        self._read = read
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        data = self._read(self._position, min(self._position + size, self._size))
        self._position += len(data)
        return data


def _merged(ranges: Iterable[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(each for each in ranges if each[0] != each[1]):
        if merged and start <= merged[-1][1] + _SMALL_GAP:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
