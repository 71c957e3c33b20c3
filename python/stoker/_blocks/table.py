"""Where the values of some batches are, filled in as their blocks arrive.

It is these references that keep a block in memory, so each goes with the last batch that uses it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks.cells import Cells
from stoker._blocks.lanes import Lanes, Visit
from stoker._blocks.storage import Blocked
from stoker._pinned import PLACE, Pinned
from stoker._source import Column, Indices


@dataclass(frozen=True, eq=False)
class Brought:
    """A batch's values as Python sees them."""

    lanes: Lanes
    cells: NDArray[np.object_]  # by slot and place; None for a value that is not in blocks
    rows: Indices

    def failure(self, place: int, slot: int) -> str | None:
        cells: Cells | None = self.cells[slot, place]
        return cells.failures.get(int(self.rows[slot, place])) if cells else None

    def item(self, storage: Blocked, slot: int) -> tuple[Any, str | None]:
        """The value, or else why it is bad."""
        place = self.lanes.place_of[storage]
        return _item(self.cells[slot, place], int(self.rows[slot, place]))

    def objects(
        self, place: int, column: Column, samples: Indices
    ) -> tuple[list[Any], dict[int, str]]:
        """A column's values, and why some slots are bad."""
        cells, rows = self.cells[:, place].tolist(), self.rows[:, place].tolist()
        if all(each and not each.failures for each in set(cells)):
            return [each.values[row] for each, row in zip(cells, rows, strict=True)], {}
        items = [
            _item(each, row) if each else (storage.item(number), None)
            for each, row, (storage, number) in zip(cells, rows, column.find(samples), strict=True)
        ]
        failures = {slot: cause for slot, (_, cause) in enumerate(items) if cause is not None}
        return [value for value, _ in items], failures


def _item(cells: Cells, row: int) -> tuple[Any, str | None]:
    return (None, cells.failures[row]) if row in cells.failures else (cells.values[row], None)


class Table:
    """`counts` has the samples of each batch. Slots are counted through them all."""

    def __init__(self, lanes: Lanes, counts: Sequence[int]) -> None:
        self._lanes = lanes
        total = sum(counts)
        self._cells = np.empty((total, lanes.columns), object)
        self._rows = np.zeros((total, lanes.columns), np.int64)
        self._buffers = np.full((total, lanes.fields), b"", object)
        self._places = np.zeros((lanes.fields, total), PLACE)
        self._places["buffer"] = -1
        # Each value is given a buffer of its own, which spares a batch the search for equal ones.
        in_batch = np.arange(total) - np.repeat(np.cumsum(counts) - counts, counts)
        self._first_buffers = in_batch * lanes.fields

    def fill(self, visit: Visit, columns: Sequence[Cells]) -> None:
        slots, rows = visit.slots, visit.rows
        for cells, places in zip(columns, visit.lane.places, strict=True):
            for place in places:
                self._cells[slots, place], self._rows[slots, place] = cells, rows
                if place < self._lanes.fields:
                    self._lend(place, slots, cells, rows)

    def take(self, start: int, end: int) -> Pinned:
        brought = Brought(self._lanes, self._cells[start:end].copy(), self._rows[start:end].copy())
        buffers = tuple(self._buffers[start:end].ravel().tolist())
        self._cells[start:end] = self._buffers[start:end] = None
        return Pinned(buffers, self._places[:, start:end].copy(), brought)

    def _lend(self, field: int, slots: Indices, cells: Cells, rows: Indices) -> None:
        if cells.failures:
            good = ~np.isin(rows, list(cells.failures))
            slots, rows = slots[good], rows[good]
        places = self._places[field]
        self._buffers[slots, field], starts, sizes = cells.spans(rows)
        places["offset"][slots], places["size"][slots] = starts, sizes
        places["buffer"][slots] = self._first_buffers[slots] + field
