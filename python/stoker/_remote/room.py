"""Decides whether fetched bytes may go into the cache folder."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Container

from stoker import _cache

# Other processes fill and clear the folder too, so what a listing showed holds only this long.
_TRUSTED_SECONDS = 2.0
# Unless the listing itself was slow: this keeps such listings to a fiftieth of the time.
_TRUSTED_LISTINGS = 50


class Room:
    """One reader's. It evicts only other data, and only what was last used before it began."""

    def __init__(self, own_stems: Container[str]) -> None:
        self._own_stems = own_stems
        self._since = time.time()
        self._changed = threading.Condition()
        self._left = 0
        self._full = False
        self._writers = 0
        self._trusted_until = 0.0

    def write(self, size: int, save: Callable[[], bool]) -> None:
        """Saves so many bytes if there is room."""
        if not self._claim(size):
            return
        saved = False
        try:
            saved = save()
        finally:
            with self._changed:
                self._writers -= 1
                if not saved:
                    self._left, self._full = 0, True
                self._changed.notify_all()

    def _claim(self, size: int) -> bool:
        with self._changed:
            # A listing could not tell how much of what is being written it has counted.
            self._changed.wait_for(lambda: not (self._writers and self._must_look(size)))
            if self._must_look(size):
                self._look(size)
            if size > self._left:
                return False
            self._left -= size
            self._writers += 1
            return True

    def _must_look(self, size: int) -> bool:
        return time.monotonic() >= self._trusted_until or (size > self._left and not self._full)

    def _look(self, size: int) -> None:
        start = time.monotonic()
        wanted = max(size, int(_cache.capacity() * _cache.UNTRIMMED_SHARE))
        try:
            self._left = min(_cache.make_room(wanted, self._since, self._own_stems), wanted)
        except OSError:
            self._left = 0
        self._full = self._left < size
        end = time.monotonic()
        self._trusted_until = end + max(_TRUSTED_SECONDS, _TRUSTED_LISTINGS * (end - start))
