"""Which fields a loader reads, and how they are handed over."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker._engine import Loaded
from stoker._fields import Field, Rows
from stoker._pixels import as_bfloat16
from stoker._recipe import Program, Recipe
from stoker._source import Column, Source, Values

Output = Literal["numpy", "torch"]
_IDENTITY = ("key", "index")
_MASK_NAMES = {"mask", "masks", "seg", "segmentation"}


def _to_numpy(array: NDArray[Any], bfloat16: bool) -> Any:
    return as_bfloat16(array) if bfloat16 else array


def _to_torch(array: NDArray[Any], bfloat16: bool) -> Any:
    import torch

    if bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array) if array.dtype.kind in "biufc" else array


OUTPUTS: dict[str, Callable[[NDArray[Any], bool], Any]] = {"numpy": _to_numpy, "torch": _to_torch}


def _column(source: Source, name: str) -> Column | None:
    if name in source.columns or name in _IDENTITY:
        return source.columns.get(name)
    reason = f": {source.absent[name]}" if name in source.absent else ""
    known = ", ".join(map(repr, dict.fromkeys((*source.columns, *_IDENTITY))))
    raise ValueError(f"the data has no field {name!r}{reason}; its fields are {known}")


def _cache_key(source: Source, column: Column) -> tuple[str, ...]:
    names = sorted(name for name, other in source.columns.items() if other is column)
    # Two copies of a folder, one of them resized, have one fingerprint but different places.
    return source.fingerprint, os.path.abspath(source.locate(0)), *names


def _main_picture(source: Source, pictures: dict[Column, str], program: Program) -> Column | None:
    """The column that the transform is for."""
    image = source.columns.get("image")
    main = image if image in pictures else next(iter(pictures), None)
    if program.operations and main is None:
        reason = source.absent.get("image", "none of the fields asked for is one")
        raise ValueError(f"a transform needs an image, but {reason}")
    others = [name for column, name in pictures.items() if column is not main]
    if main is not None and others and program.operations and main is not image:
        raise ValueError(
            f"the transform could be for {pictures[main]!r} or for {others[0]!r}; "
            "ask for one of them in fields="
        )
    return main


def _covers(name: str, column: Column, image: Column) -> bool:
    """Whether a field that is not the image holds something for each of its pixels."""
    if column.kind == "image":
        return True
    named = not _MASK_NAMES.isdisjoint(name.lower().split("."))
    if not isinstance(column.storage, np.ndarray):
        return named and column.kind in ("npy", "object")
    sides = column.storage.shape[1:3]
    alike = isinstance(image.storage, np.ndarray) and image.storage.shape[1:3] == sides
    return len(sides) == 2 and (named or alike)


def _refuse_to_misalign(asked: dict[Column, str], main: Column, program: Program) -> None:
    for column, name in asked.items():
        if column is not main and program.geometric and _covers(name, column, main):
            raise ValueError(
                f"the transform may move the pixels of {asked[main]!r}, and {name!r} would no "
                "longer match it; leave that out of fields="
            )


class Selection:
    def __init__(
        self, source: Source, names: Sequence[str] | None, recipe: Recipe, output: Output
    ) -> None:
        if isinstance(names, str):
            raise TypeError(f"fields must be a sequence of names, such as ({names!r},)")
        if names is not None and not names:
            raise ValueError("fields must name a field")
        self._source = source
        self._as_tuple = names is not None
        self.names = tuple(names or dict.fromkeys((*source.default_fields, *_IDENTITY)))
        self._columns = [_column(source, name) for name in self.names]
        self._convert = OUTPUTS[output]
        # A missing package is reported now, not at the first batch.
        self._convert(np.zeros(1, np.uint16), recipe.output_dtype == "bfloat16")

        asked: dict[Column, str] = {}
        for name, column in zip(self.names, self._columns, strict=True):
            if column is not None:
                asked.setdefault(column, name)
        pictures = {column: name for column, name in asked.items() if column.kind == "image"}
        main = _main_picture(source, pictures, recipe.program)
        if main is not None:
            _refuse_to_misalign(asked, main, recipe.program)
        if recipe.dtype is not None and main is None:
            raise ValueError("dtype= is for the image, and none of the fields asked for is one")
        plain = replace(recipe, program=Program(), dtype=None)
        recipes = {column: recipe if column is main else plain for column in pictures}
        self.fields = [
            Field(name, column, recipes.get(column), _cache_key(source, column))
            for column, name in asked.items()
            if column.kind != "object"
        ]

    def batch(self, loaded: Loaded) -> tuple[Any, ...] | dict[str, Any]:
        values = {
            field.column: self._hand_over(field, self._collate(field, rows, loaded))
            for field, rows in zip(self.fields, loaded.rows, strict=True)
        }
        batch = tuple(
            values[column] if column in values else self._gather(name, column, loaded)
            for name, column in zip(self.names, self._columns, strict=True)
        )
        return batch if self._as_tuple else dict(zip(self.names, batch, strict=True))

    def _gather(self, name: str, column: Column | None, loaded: Loaded) -> Any:
        if column is not None and isinstance(column.storage, Values):
            return [column.storage.values[sample] for sample in loaded.samples.tolist()]
        if name == "key":
            return self._source.keys(loaded.samples)
        return self._convert(loaded.samples.copy(), False)

    def _collate(self, field: Field, rows: Rows, loaded: Loaded) -> Rows:
        if isinstance(rows, np.ndarray) or field.collation == "list":
            return rows
        forms = [(row.shape, row.dtype.name) for row in rows]
        odd = next((slot for slot, form in enumerate(forms) if form != forms[0]), None)
        if odd is None:
            return np.stack(rows)
        if field.collation == "either":
            return rows
        keys = self._source.keys(loaded.samples[[0, odd]])
        raise ValueError(
            f"field {field.name!r} cannot make one array: sample {keys[0]!r} gives {forms[0]} and "
            f'sample {keys[1]!r} gives {forms[odd]}; mode="RGB" or mode="L" makes images alike'
        )

    def _hand_over(self, field: Field, rows: Rows) -> Any:
        bfloat16 = field.recipe is not None and field.recipe.output_dtype == "bfloat16"
        if isinstance(rows, np.ndarray):
            return self._convert(rows, bfloat16)
        if field.column.kind in ("image", "npy"):
            return [self._convert(row, bfloat16) for row in rows]
        return rows
