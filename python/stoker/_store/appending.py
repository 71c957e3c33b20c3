"""The rows of one field on their way to a commit."""

from __future__ import annotations

import numpy as np

from stoker._store import layout
from stoker._store.destination import Change, Destination
from stoker._store.manifest import Stamps, StoredField
from stoker._store.values import Values, joined, size_of

# Between two rounds, Ctrl-C is seen and the syncs or uploads of the last are started.
SHARDS_A_THREAD = 2


class Appending:
    """Holds rows back until they fill a shard, so that each shard is written once."""

    def __init__(
        self,
        field: StoredField,
        committed: int,
        stamps: Stamps,
        destination: Destination,
        threads: int,
    ) -> None:
        self.field = field
        self._stamps = stamps
        self._destination = destination
        self._threads = threads
        self._must_fit = not committed and field.tensor is None
        self._written = committed
        self._held: list[Values] = []
        self._held_rows = 0
        self._bytes = 0

    def add(self, values: Values, last: bool) -> None:
        """If they are the `last` before the commit, none is held back."""
        if self._must_fit:
            self._bytes += size_of(values)
            rows = self._held_rows + len(values)
            if not last and self._bytes < layout.SHARD_BYTES and rows < self.field.shard_rows:
                return self._hold(values)
            self._fit(rows)
        end = self._written + self._held_rows
        now = len(values) - (0 if last else (end + len(values)) % self.field.shard_rows)
        if now < 0:
            return self._hold(values)
        shared = -end % self.field.shard_rows if self._held else 0
        if self._held:
            self._held.append(values[:shared])
            self.flush()
        self._write(values[shared:now])
        return self._hold(values[now:])

    def flush(self) -> None:
        if self._held:
            if self._must_fit:
                self._fit(self._held_rows)
            self._write(joined(self._held))
            self._held, self._held_rows = [], 0

    def _fit(self, rows: int) -> None:
        self.field = layout.fitted(self.field, rows, self._bytes)
        self._must_fit = False

    def _hold(self, values: Values) -> None:
        if len(values):
            # The caller may fill its array again before the commit.
            self._held.append(values.copy() if isinstance(values, np.ndarray) else values)
            self._held_rows += len(values)

    def _write(self, values: Values) -> None:
        shard_rows, first = self.field.shard_rows, self._written
        end = first + len(values)
        array = self.field.array(self._destination.place, end, self._stamps)
        while (start := self._written) < end:
            stop = min((start // shard_rows + SHARDS_A_THREAD * self._threads) * shard_rows, end)
            some = values[start - first : stop - first]
            change = Change(self.field.name, array, range(start, stop), some, start)
            self._destination.add_shards(change, self._threads)
            self._written = stop
