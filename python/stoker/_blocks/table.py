"""Where the values of some batches are, filled in as their blocks arrive.

It is these references that keep a block in memory, so each goes with the last batch that uses it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks.cells import Cells, repeated, spans_of
from stoker._blocks.lanes import Lanes, Visit
from stoker._blocks.storage import Blocked
from stoker._pinned import PLACE, Pinned
from stoker._source import Column, Indices

# A visit, and the columns of its lane.
Arrival = tuple[Visit, Sequence[Cells]]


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
        self._first_buffers = np.concatenate(list(map(np.arange, counts))) * lanes.fields

    def fill(self, arrivals: Sequence[Arrival]) -> None:
        """Many at once, since small blocks would otherwise cost more than their samples."""
        for lane in dict.fromkeys(visit.lane for visit, _ in arrivals):
            visits, loaded = zip(*(each for each in arrivals if each[0].lane is lane), strict=True)
            slots = np.concatenate([visit.slots for visit in visits])
            rows = [visit.rows for visit in visits]
            for column, places in zip(zip(*loaded, strict=True), lane.places, strict=True):
                for place in places:
                    self._fill_place(place, slots, column, rows)

    def take(self, start: int, end: int) -> Pinned:
        brought = Brought(self._lanes, self._cells[start:end].copy(), self._rows[start:end].copy())
        buffers = tuple(self._buffers[start:end].ravel().tolist())
        self._cells[start:end] = self._buffers[start:end] = None
        return Pinned(buffers, self._places[:, start:end].copy(), brought)

    def _fill_place(
        self, place: int, slots: Indices, column: Sequence[Cells], rows: Sequence[Indices]
    ) -> None:
        self._cells[slots, place] = repeated(column, list(map(len, rows)))
        self._rows[slots, place] = np.concatenate(rows)
        if place >= self._lanes.fields:
            return
        places, spans = self._places[place], spans_of(column, rows)
        self._buffers[slots, place] = spans.buffers
        places["offset"][slots], places["size"][slots] = spans.starts, spans.sizes
        places["buffer"][slots] = self._first_buffers[slots] + place
        if any(cells.failures for cells in column):
            pairs = zip(column, rows, strict=True)
            bad = [row in cells.failures for cells, some in pairs for row in some.tolist()]
            places["buffer"][slots[bad]] = -1
