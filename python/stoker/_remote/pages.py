"""The files that hold copies of remote data. docs/cloud.md describes their format.

A page counts only if it matches its checksum, so these files need no lock and no order of writing:
whatever a crash, a full disk or another process leaves in them is either right or absent.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _cache, _core

# Raise it when the format changes.
VERSION = 1
PAGE = 4096
_PAGES_A_FILE = 8192
_SUM = np.dtype("<u8")
_TABLE_BYTES = _PAGES_A_FILE * _SUM.itemsize
_PRIVATE = 0o600


def count_pages(size: Any) -> Any:
    return -(-size // PAGE)


def room_for(size: int) -> int:
    """On the disk, with the checksums."""
    pages = count_pages(size)
    return int(pages + count_pages(pages * _SUM.itemsize)) * PAGE


def _stretches(sums: NDArray[np.uint64]) -> list[list[int]]:
    """The start and the end of each run of pages that have been written."""
    if (written := np.count_nonzero(sums)) in (0, len(sums)):
        return [[0, len(sums)]] if written else []
    edges = np.flatnonzero(np.diff(sums != 0, prepend=False, append=False))
    stretches: list[list[int]] = edges.reshape(-1, 2).tolist()
    return stretches


@contextmanager
def _opened(path: str, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, _PRIVATE)
    try:
        if os.fstat(descriptor).st_uid != os.geteuid():
            raise OSError(errno.EPERM, "the file is another user's")
        yield descriptor
    finally:
        os.close(descriptor)


@dataclass(frozen=True)
class Pages:
    """One object's, which lie among those of the stem's files from `base` on."""

    stem: str
    base: int
    seed: int  # of the checksums, so that no other object or version can match them

    def load(self, first: int, size: int) -> tuple[memoryview, NDArray[np.bool_]]:
        """So many bytes from a page on, and which of their pages are right."""
        data = np.empty(size, np.uint8).data
        found = np.zeros(count_pages(size), bool)
        for path, place, done, part in self._parts(first, data):
            with suppress(OSError), _opened(path, os.O_RDONLY) as descriptor:
                stored = np.zeros(count_pages(len(part)), _SUM)
                os.preadv(descriptor, [stored.data], place * _SUM.itemsize)
                for low, high in _stretches(stored):
                    held = part[low * PAGE : high * PAGE]
                    if os.preadv(descriptor, [held], _TABLE_BYTES + (place + low) * PAGE) < len(held):
                        break
                    sums = np.frombuffer(self._sums(first + done + low, held), _SUM)
                    found[done + low : done + high] = sums == stored[low:high]
                os.utime(descriptor)
        return data, found

    def save(self, first: int, data: memoryview) -> None:
        """Takes whole pages, of which the object's last may be short. Raises OSError."""
        for path, place, done, part in self._parts(first, data):
            with _opened(path, os.O_WRONLY | os.O_CREAT) as descriptor:
                os.pwrite(descriptor, part, _TABLE_BYTES + place * PAGE)
                os.pwrite(descriptor, self._sums(first + done, part), place * _SUM.itemsize)

    def _sums(self, first: int, data: memoryview) -> bytes:
        return _core.checksum_pages(data, PAGE, self.seed + first)

    def _parts(self, first: int, data: memoryview) -> Iterator[tuple[str, int, int, memoryview]]:
        """Each file's path, the place in it, the pages before that, and its part of the data."""
        done = 0
        while done * PAGE < len(data):
            number, place = divmod(self.base + first + done, _PAGES_A_FILE)
            end = done + _PAGES_A_FILE - place
            yield _cache.part_path(self.stem, number), place, done, data[done * PAGE : end * PAGE]
            done = end
