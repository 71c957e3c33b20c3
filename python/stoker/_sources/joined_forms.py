"""Brings a column to the form that a mix needs, wherever it is stored."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from stoker._blocks import Cells
from stoker._blocks.changes import as_strings, renumbered
from stoker._source import Column
from stoker._storage import Row, Values


def row_of(column: Column) -> Row | None:
    return column.row if column.kind == "array" else None


def cast(column: Column, dtype: Any) -> Column:
    row, (storage,) = row_of(column), column.storages
    if row is None or row.dtype == dtype:
        return column
    if blocked := storage.as_blocks():
        return Column("array", blocked.viewed(Row(row.shape, np.dtype(dtype))))
    return Column("array", np.asarray(storage.in_memory).astype(dtype))


def has_strings_in_blocks(column: Column) -> bool:
    return column.kind in ("text", "bytes") and column.storages[0].as_blocks() is not None


def as_objects(column: Column) -> Column:
    if column.kind == "object":
        return column
    (storage,) = column.storages
    if blocked := storage.as_blocks():
        is_text = column.kind == "text"
        return Column(
            "object", blocked.changed(as_strings, None) if is_text else blocked.viewed(None)
        )
    rows: Any = storage.in_memory
    return Column("object", Values(rows))


def with_numbers(column: Column, numbers: tuple[int, ...]) -> Column:
    """Class i becomes `numbers[i]`."""
    (storage,) = column.storages
    if (blocked := storage.as_blocks()) and blocked.row:
        row = Row(blocked.row.shape, np.dtype(np.int64))
        return Column("array", blocked.changed(partial(renumbered, numbers), row))
    cells = renumbered(numbers, Cells(np.asarray(storage.in_memory)))
    if cells.failures:
        raise ValueError(f"in a part of the mix, {next(iter(cells.failures.values()))}")
    return Column("array", np.asarray(cells.values))
