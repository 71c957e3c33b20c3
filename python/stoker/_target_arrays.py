"""Brings a target's stored values to the arrays that the core takes."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks import Blocked, Row
from stoker._blocks.changes import as_pixels
from stoker._pixels import CORE_DTYPES
from stoker._ragged import Ragged
from stoker._source import Column
from stoker._storage import Mapped, Values
from stoker._target_kinds import Boxes, Keypoints, Target

_BOX_COLUMNS = 4


def _numbers(value: Any) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError("its rows differ in length") from error
    if array.dtype.kind not in "biuf":
        raise ValueError(f"it must be an array or nested lists of numbers, not {value!r:.60}")
    return array


def coordinates(value: Any, target: Boxes | Keypoints) -> NDArray[np.float32]:
    """Boxes with two axes, or keypoints with two or three."""
    array = _numbers(value).astype(np.float32, copy=False)
    if isinstance(target, Boxes):
        if array.shape in ((0,), (_BOX_COLUMNS,)):
            return array.reshape(-1, _BOX_COLUMNS)
        if array.shape[1:] != (_BOX_COLUMNS,):
            raise ValueError(f"boxes must have the shape (count, 4), not {array.shape}")
    elif array.shape == (0,):
        return array.reshape(0, 2)
    elif array.ndim not in (2, 3) or array.shape[-1] not in (2, 3) or 0 in array.shape[1:]:
        raise ValueError(
            "keypoints must have the shape (points, 2 or 3) or (boxes, points, 2 or 3), "
            f"not {array.shape}"
        )
    return array


def _as_core_dtype(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype in CORE_DTYPES:
        return array
    if array.dtype.kind in "bf":
        return array.astype(np.uint8 if array.dtype.kind == "b" else np.float32)
    narrowed = array.astype(np.int32)
    if (narrowed != array).any():
        raise ValueError("its numbers do not fit int32")
    return narrowed


def pixels(value: Any, target: Target) -> NDArray[Any]:
    """An HWC array. It has no rows if it holds the masks of no boxes."""
    array = _as_core_dtype(_numbers(value))
    if target == "masks":
        if array.shape[:1] == (0,):
            return np.empty((0, 1, 1), array.dtype if array.ndim == 3 else np.uint8)
        if array.ndim != 3:
            raise ValueError(f"masks must have the shape (boxes, height, width), not {array.shape}")
        array = array.transpose(1, 2, 0)
    if array.ndim not in (2, 3) or array.size == 0:
        raise ValueError(f"it must have a height and a width, not the shape {array.shape}")
    return np.atleast_3d(array)


def for_core(value: Any, target: Target) -> NDArray[Any]:
    if isinstance(target, Boxes | Keypoints):
        return np.atleast_3d(coordinates(value, target))
    return pixels(value, target)


def _each(name: str, values: Any, convert: Any) -> list[NDArray[Any]]:
    converted = []
    for row, value in enumerate(values):
        try:
            converted.append(convert(value))
        except ValueError as error:
            raise ValueError(f"row {row} of column {name!r}: {error}") from None
    return converted


def _packed(name: str, stored: Any, target: Boxes | Keypoints) -> Ragged:
    if isinstance(stored, Ragged):
        return Ragged(np.ascontiguousarray(coordinates(stored.rows, target)), stored.ends)
    arrays = _each(name, stored, lambda value: coordinates(value, target))
    filled = [array for array in arrays if len(array)] or arrays[:1]
    if len(shapes := {array.shape[1:] for array in filled}) > 1:
        raise ValueError(f"the rows of column {name!r} differ in shape: {sorted(shapes)}")
    lengths = np.fromiter(map(len, arrays), np.uint64, len(arrays))
    return Ragged(np.ascontiguousarray(np.concatenate(filled)), np.cumsum(lengths, dtype=np.uint64))


def _readable_blocks(name: str, column: Column, storage: Blocked, target: Target) -> Column:
    """In the forms that the same values would have in memory, so that the two can be mixed."""
    located = isinstance(target, Boxes | Keypoints)
    if located or storage.row is None:
        converted = as_pixels(storage, partial(for_core, target=target))
        return Column("object" if located else "image", converted)
    return _readable_rows(name, column, storage.row, target)


def _readable_rows(name: str, column: Column, row: Row, target: Target) -> Column:
    shape, dtype = row
    _each(name, [np.zeros(shape, dtype)], lambda value: pixels(value, target))
    dtype = np.dtype(np.uint8) if dtype.kind == "b" else dtype
    viewed = column.storages[0].viewed(Row((*shape, 1)[:3], dtype))
    if dtype not in CORE_DTYPES or target == "masks" or viewed is None:
        return column
    return Column("image", viewed)


def _refuse_unread_paths(name: str, stored: Any) -> None:
    """A column of paths is taken for text if it has a gap, or its first file is missing."""
    texts = [isinstance(value, str) for value in stored]
    if not any(texts):
        return
    if not all(texts):
        odd = texts.index(False)
        cause = f"row {odd} is {stored[odd]!r:.60}"
    elif os.path.isfile(stored[0]):
        cause = "they are not of one known kind"
    else:
        cause = f"{stored[0]!r:.200} does not exist"
    raise ValueError(f"column {name!r} seems to hold paths, but {cause}")


def _readable(name: str, column: Column, target: Target) -> Column:
    (storage,) = column.storages
    located = isinstance(target, Boxes | Keypoints)
    if isinstance(storage, Mapped) or column.kind in ("npy", "json"):
        return column
    if column.kind == "image" and not located:
        return column
    if column.kind == "bytes" and storage.viewed(None) and not located:
        return Column("image", storage)
    if column.kind not in ("array", "object"):
        raise ValueError(f"field {name!r} holds {column.kind} values, so it cannot be that target")
    if isinstance(storage, Blocked):
        return _readable_blocks(name, column, storage, target)
    if (stored := storage.in_memory) is None:
        row = None if located else storage.row
        return _readable_rows(name, column, row, target) if row else column
    if isinstance(target, Boxes | Keypoints):
        return Column("object", _packed(name, stored, target))
    if isinstance(stored, np.ndarray):
        _each(name, stored[:1], lambda value: pixels(value, target))
        whole = stored.view(np.uint8) if stored.dtype == bool else stored
        if whole.dtype not in CORE_DTYPES or target == "masks" or not whole.flags.aligned:
            return column
        return Column("image", whole if whole.ndim == 4 else whole[..., np.newaxis])
    if all(isinstance(value, bytes) for value in stored):
        return Column("image", storage)
    _refuse_unread_paths(name, stored)
    return Column("image", Values(_each(name, stored, lambda value: pixels(value, target))))


def column_for_core(name: str, column: Column, target: Target) -> Column:
    """The column as the core reads it. Unless its kind is "image" or "object", each value must go
    through `for_core` on a worker."""
    read = column.changed(lambda piece: _readable(name, piece, target))
    as_mask = target in ("mask", "masks") and read.content == "picture"
    return replace(read, content="mask") if as_mask else read
