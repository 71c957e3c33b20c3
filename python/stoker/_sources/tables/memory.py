"""The blocks of a table that is in memory, or mapped there. Its rows may be chosen by indices."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stoker._blocks import Cells, Spans
from stoker._source import Indices
from stoker._sources.tables import linked, trees
from stoker._sources.tables.blocks import TableBlocks
from stoker._sources.tables.fields import TableField
from stoker._sources.tables.trees import Path
from stoker._sources.tables.values import convert, flatten, nulls_of, spans_at

# A column with more bytes a row is copied a block at a time, as it may be larger than memory.
_NARROW_ROW = 64
_BLOCK_BYTES = 1 << 20
_MOST_ROWS = 4096


class Rows:
    """A table's rows, or those at some indices."""

    def __init__(self, table: Any, indices: Indices | None) -> None:
        self.table = table
        self.indices = indices
        self.size: int = len(table if indices is None else indices)

    def chunks(self, path: Path) -> list[Any]:
        """Of all the table's rows."""
        chunks = self.table.column(path[0]).chunks
        return [trees.pick(chunk, path[1:]) for chunk in chunks if len(chunk)]

    def at(self, first: int, end: int) -> Indices:
        return np.arange(first, end) if self.indices is None else self.indices[first:end]

    def holed(self, path: Path) -> Indices:
        """The samples whose numbers hold a null."""
        return self._chosen([flatten(chunk).holed for chunk in self.chunks(path)])

    def null(self, path: Path) -> Indices:
        chunks = self.chunks(path)
        return self._chosen([np.isin(np.arange(len(each)), nulls_of(each)) for each in chunks])

    def _chosen(self, marks: list[Any]) -> Indices:
        marked = np.concatenate(marks)
        return np.flatnonzero(marked if self.indices is None else marked[self.indices])


class _Chosen(Sequence[Any]):
    def __init__(self, values: Sequence[Any], rows: Indices) -> None:
        self._values = values
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: Any) -> Any:
        return self._values[int(self._rows[row])]


def _is_wide(field: TableField) -> bool:
    return field.row is not None and field.row.nbytes > _NARROW_ROW


def _row_bytes(field: TableField, rows: Rows) -> float:
    """What a block adds to the table's own memory."""
    if field.row is not None and _is_wide(field):
        return field.row.nbytes
    return len(rows.null(field.path)) / rows.size * linked.USUAL_BYTES if field.file_names else 0


class MemoryBlocks(TableBlocks):
    def __init__(self, rows: Rows, fields: Mapping[str, TableField], folders: list[str]) -> None:
        self._rows = rows
        self._folders = folders
        self._converted: dict[TableField, Cells] = {}
        self._chunks: dict[Path, tuple[list[Any], Indices]] = {}
        row_bytes = {name: _row_bytes(field, rows) for name, field in fields.items()}
        step = int(np.clip(_BLOCK_BYTES / max(sum(row_bytes.values()), 1), 1, _MOST_ROWS))
        ends = np.append(np.arange(step, rows.size, step), rows.size)
        counts = np.diff(ends, prepend=0)
        sizes = {name: (counts * size).astype(np.int64) for name, size in row_bytes.items()}
        super().__init__(ends, sizes, fields)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_converted": {}, "_chunks": {}}

    def read(self, block: int, fields: Sequence[TableField], stop: threading.Event) -> list[Cells]:
        rows = self._rows.at(self.ends[block] - self.counts[block], self.ends[block])
        return [(self._copy if _is_wide(each) else self._choose)(each, rows) for each in fields]

    def _choose(self, field: TableField, rows: Indices) -> Cells:
        if field not in self._converted:
            self._converted[field] = convert(field, self._rows.chunks(field.path))
        whole = self._converted[field]
        values, failures = whole.values, whole.failures_among(rows)
        if isinstance(values, np.ndarray):
            return Cells(values[rows], failures)
        chosen = spans_at(values, rows) if isinstance(values, Spans) else _Chosen(values, rows)
        return Cells(chosen, failures)

    def _copy(self, field: TableField, rows: Indices) -> Cells:
        if field.path not in self._chunks:
            chunks = list(map(trees.plain_array, self._rows.chunks(field.path)))
            self._chunks[field.path] = chunks, np.cumsum([0, *map(len, chunks)])
        chunks, firsts = self._chunks[field.path]
        numbers = np.searchsorted(firsts, rows, side="right") - 1
        breaks = np.flatnonzero((np.diff(rows) != 1) | (np.diff(numbers) != 0)) + 1
        starts = np.append(0, breaks)
        runs = (
            numbers[starts],
            (rows - firsts[numbers])[starts],
            np.diff(starts, append=len(rows)),
        )
        pieces = [chunks[n].slice(start, count) for n, start, count in np.stack(runs, 1).tolist()]
        return convert(field, [pa.concat_arrays(pieces)] if pieces[1:] else pieces)

    def folders(self, block: int) -> list[str]:
        return self._folders

    def describe(self, block: int) -> str:
        return (
            f"rows {self.ends[block] - self.counts[block]} to {self.ends[block] - 1} of the table"
        )
