"""Brings a column of numbers to the form that a mix needs, wherever it is stored."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks import Blocked, Cells
from stoker._blocks.changes import renumbered
from stoker._source import Column
from stoker._storage import Row, Values

_READ_AT_ONCE = 1 << 16


def row_of(column: Column) -> Row | None:
    return column.row if column.kind == "array" else None


def _whole(column: Column) -> NDArray[Any]:
    """As one array, which is read now unless it is in memory."""
    from stoker._engine import ITEM, Engine
    from stoker._fields import Field

    (storage,) = column.storages
    if storage.in_memory is not None:
        return np.asarray(storage.in_memory)
    engine = Engine([Field("", column)], lambda sample, _: f"row {sample} of a part of the mix")
    parts, (_, count, _) = [], storage.describe(as_image=False)
    for first in range(0, count, _READ_AT_ONCE):
        items = np.zeros(min(count - first, _READ_AT_ONCE), ITEM)
        items["sample"] = first + np.arange(len(items))
        loaded = engine.collect(engine.submit(items))
        if loaded.bad:
            raise loaded.bad[min(loaded.bad)]
        parts.append(loaded.rows[0])
    return np.concatenate(parts)


def cast(column: Column, dtype: Any) -> Column:
    row = row_of(column)
    if row is None or row.dtype == dtype:
        return column
    if isinstance(column.storage, Blocked):
        return Column("array", replace(column.storage, form=Row(row.shape, np.dtype(dtype))))
    return Column("array", _whole(column).astype(dtype))


def as_objects(column: Column) -> Column:
    if column.kind == "object":
        return column
    if isinstance(column.storage, Blocked):
        return Column("object", replace(column.storage, form=None))
    rows: Any = _whole(column)
    return Column("object", Values(rows))


def with_numbers(column: Column, numbers: tuple[int, ...]) -> Column:
    """Class i becomes `numbers[i]`."""
    storage = column.storage
    if isinstance(storage, Blocked) and storage.row:
        row = Row(storage.row.shape, np.dtype(np.int64))
        return Column("array", storage.changed(partial(renumbered, numbers), row))
    cells = renumbered(numbers, Cells(_whole(column)))
    if cells.failures:
        raise ValueError(f"in a part of the mix, {next(iter(cells.failures.values()))}")
    return Column("array", np.asarray(cells.values))
