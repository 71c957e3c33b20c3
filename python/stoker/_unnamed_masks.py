"""Looks at the first sample for an array that is as large as the image, and is no target."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from stoker._engine import Engine, one_item
from stoker._errors import BadSampleError, StorageError
from stoker._fields import Field
from stoker._recipe import Recipe
from stoker._source import Column, Source
from stoker._storage import Mapped


def find_unnamed_mask(source: Source, loose: Mapping[Column, str], image: Column) -> str | None:
    """The image is decoded only if there is an array with two axes. Damage is left for the pass."""
    if not source.size or image.kind != "image" or isinstance(image.storages[0], Mapped):
        return None
    with suppress(BadSampleError, StorageError):
        shapes = {name: _first_shape(column) for column, name in loose.items()}
        if arrays := {name: shape for name, shape in shapes.items() if len(shape) > 1}:
            row = image.storages[0].row
            sides = (row or _first(image)).shape[:2]
            return next((name for name, shape in arrays.items() if shape[:2] == sides), None)
    return None


def _first_shape(column: Column) -> tuple[int, ...]:
    """Empty if only a request or a whole block could tell."""
    storage = column.storages[0]
    if storage.row:
        return storage.row.shape
    at_hand = storage.in_memory is not None or (column.kind == "npy" and not storage.remote)
    if (
        column.in_blocks
        or not at_hand
        or column.kind not in ("npy", "object")
        or not column.holds(0)
    ):
        return ()
    return tuple(getattr(_first(column), "shape", ()))


def _first(column: Column) -> Any:
    if column.kind == "object":
        return column.objects(np.array([0]))[0]
    field = Field("", column, Recipe() if column.kind == "image" else None)
    return Engine([field], lambda *_: "").load_one(one_item())[0]
