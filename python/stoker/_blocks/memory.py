"""Finds and keeps blocks that are in memory."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any

from stoker._blocks.cells import Cells

# Data up to this size stays in memory, and larger data is shuffled in a window of about as much.
# Default orders rely on this.
WINDOW_BYTES = 1 << 30


class Recent:
    """Keeps the latest things alive, and always the very latest."""

    def __init__(self) -> None:
        self._held: OrderedDict[Hashable, tuple[object, int]] = OrderedDict()
        self._bytes = 0

    def add(self, key: Hashable, thing: object, size: int, most_bytes: int) -> None:
        self.drop(key)
        self._held[key] = thing, size
        self._bytes += size
        while self._bytes > most_bytes and len(self._held) > 1:
            self._bytes -= self._held.popitem(last=False)[1][1]

    def drop(self, key: Hashable) -> None:
        self._bytes -= self._held.pop(key, (None, 0))[1]

    def clear(self) -> None:
        self._held.clear()
        self._bytes = 0


class Alive(weakref.WeakValueDictionary[Hashable, Cells]):
    """The cells that anybody in this process still holds. A pickled copy is empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Alive, ()
