"""Where an object's pages lie in the cache's files. docs/sources.md describes their format."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from stoker import _cache, _core
from stoker._source import Indices

# Raise it when the format changes.
VERSION = 1
# As in python/binding/pages.c.
PAGE = 4096
_PAGES_A_FILE = 8192
_SUM_BYTES = 8

Size = TypeVar("Size", int, Indices)


def count_pages(size: Size) -> Size:
    return -(-size // PAGE)


def room_for(size: int) -> int:
    """On the disk, with the checksums."""
    return (count_pages(size) + count_pages(count_pages(size) * _SUM_BYTES)) * PAGE


class Pages(NamedTuple):
    """One object's, which lie among those of the stem's files from `base` on."""

    stem: str
    base: int
    seed: int  # of the checksums, so that no other object or version can match them

    def load(self, first: int, size: int) -> tuple[memoryview, bytes]:
        """So many bytes from a page on, and for each of their pages 1 if it is right, else 0."""
        data = np.empty(size, np.uint8).data
        return data, b"".join([_core.load_pages(*part) for part in self._parts(first, data)])

    def save(self, first: int, data: memoryview) -> bool:
        """Takes whole pages, of which the object's last may be short."""
        return all(_core.save_pages(*part) for part in self._parts(first, data))

    def _parts(self, first: int, data: memoryview) -> Iterator[tuple[bytes, int, int, memoryview]]:
        """Each file's path, the place in it, the seed there, and its part of the data."""
        while data:
            number, place = divmod(self.base + first, _PAGES_A_FILE)
            count = _PAGES_A_FILE - place
            path = os.fsencode(_cache.part_path(self.stem, number))
            yield path, place, self.seed + first, data[: count * PAGE]
            first, data = first + count, data[count * PAGE :]
