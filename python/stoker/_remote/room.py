"""Decides whether fetched bytes may go into the cache folder."""

from __future__ import annotations

import threading
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager

from stoker import _cache

# Other processes fill and clear the folder too, so what a listing showed holds only this long.
_TRUSTED_SECONDS = 2.0
# Unless the listing itself was slow: this keeps listings to a fiftieth of the time.
_TRUSTED_LISTINGS = 50


class Room:
    """One reader's. It evicts only other data, and only what was last used before it began."""

    def __init__(self, own_stems: Container[str]) -> None:
        self._own_stems = own_stems
        self._since = time.time()
        self._lock = threading.Lock()
        self._left = 0
        self._full = False
        self._writing = 0  # granted, and perhaps not yet to be seen in the folder
        self._trusted_until = 0.0

    @contextmanager
    def claim(self, size: int) -> Iterator[bool]:
        with self._lock:
            if time.monotonic() >= self._trusted_until or (self._left < size and not self._full):
                self._look(size)
            granted = size if size <= self._left else 0
            self._left -= granted
            self._writing += granted
        try:
            yield bool(granted)
        finally:
            with self._lock:
                self._writing -= granted

    def _look(self, size: int) -> None:
        start = time.monotonic()
        wanted = max(size, int(_cache.capacity() * _cache.UNTRIMMED_SHARE))
        try:
            room = _cache.make_room(self._writing + wanted, self._since, self._own_stems)
        except OSError:
            room = 0
        self._left = min(room - self._writing, wanted)
        self._full = self._left < size
        end = time.monotonic()
        self._trusted_until = end + max(_TRUSTED_SECONDS, _TRUSTED_LISTINGS * (end - start))
