"""Turns what the engine loaded into the batch that is handed over."""

from __future__ import annotations

import itertools
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._engine import Loaded
from stoker._errors import BadSampleError
from stoker._fields import Field, Rows
from stoker._followers import TargetField
from stoker._numbers import exact_array
from stoker._outputs import OUTPUTS, Output, require_packages
from stoker._parcels import Parcels
from stoker._selection import Selection
from stoker._source import Column, name_sample
from stoker._target_kinds import Keypoints
from stoker._targets import boxes_among, explain_loose_labels, lengths_of


def is_bfloat16(field: Field) -> bool:
    return field.recipe is not None and field.recipe.output_dtype == "bfloat16"


def _form(row: NDArray[Any]) -> tuple[tuple[int, ...], str]:
    return row.shape, row.dtype.name


def _first_odd(rows: list[Any]) -> int | None:
    forms = list(map(_form, rows))
    return next((slot for slot, form in enumerate(forms) if form != forms[0]), None)


def _as_dtype(rows: Rows, dtype: str) -> Rows:
    if isinstance(rows, np.ndarray):
        return rows.astype(dtype, copy=False)
    return [row.astype(dtype, copy=False) for row in rows]


def _kept_items(items: Any, kept: NDArray[np.bool_]) -> Any:
    """Numbers come as an array, and anything else as a list."""
    if isinstance(items, list | tuple):
        if not all(isinstance(item, int | float | np.number) for item in items):
            return list(itertools.compress(items, kept))
        items = exact_array(items) if items else np.empty(0, np.int64)
    return np.asarray(items)[: len(kept)][kept]


class Collator:
    """With `several_views`, the image and its targets come as lists with an item for each view."""

    def __init__(self, selection: Selection, output: Output, several_views: bool) -> None:
        self._selection = selection
        self.several_views = several_views
        self.output = output
        self.convert = OUTPUTS[output]
        require_packages(output, any(map(is_bfloat16, selection.fields)))
        self._boxes = boxes_among(selection.targets)
        self._named = list(zip(selection.names, selection.columns, strict=True))
        # The columns whose stack, if they have one, is handed over as it is.
        self._plain = {
            column: (place, is_bfloat16(selection.fields[place]))
            for column, (place, *_) in selection.places.items()
            if column not in selection.targets
            and not selection.fields[place].packed
            and not (several_views and column is selection.main)
        }

    def check(self, loaded: Loaded) -> Loaded:
        """Marks the samples as bad that have not one label, or the like, for each box."""
        if self._boxes is None:
            return loaded
        boxes = self._rows(self._boxes, 0, loaded)
        for column in self._selection.targets:
            for slot, items in enumerate(self._rows(column, 0, loaded)):
                if slot in loaded.bad or not self._is_by_box(column, items):
                    continue
                count = len(boxes[slot])
                found = len(items) if isinstance(items, list | tuple) or np.ndim(items) else "no"
                if found != count:
                    sample, field = int(loaded.samples[slot]), self._selection.name_of(column)
                    name = name_sample(self._selection.source, sample, field)
                    loaded.bad[slot] = BadSampleError(f"{name}: {found} items for {count} boxes")
        return loaded

    def values(self, loaded: Loaded) -> dict[str, Any]:
        """Each field that was asked for, by its name."""
        kept = [] if self._boxes is None else self._kept_boxes(self._boxes, loaded)
        values = {column: self._value(column, loaded, kept) for column in self._selection.asked}
        return {
            name: self._identity(name, loaded) if column is None else values[column]
            for name, column in self._named
        }

    def arrange(self, values: dict[str, Any]) -> tuple[Any, ...] | dict[str, Any]:
        selection = self._selection
        return tuple(map(values.__getitem__, selection.names)) if selection.as_tuple else values

    def stack(self, field: Field, rows: list[Any], loaded: Loaded) -> NDArray[Any]:
        self._refuse_odd(field, rows, loaded)
        return np.stack(rows)

    def _kept_boxes(self, column: Column, loaded: Loaded) -> list[list[NDArray[np.bool_]]]:
        """For each view and sample, which boxes are still in the image."""
        kept = [
            [~np.isnan(boxes[:, 0]) for boxes in loaded.rows[place]]
            for place in self._selection.places[column]
        ]
        if not all(each.all() for view in kept for each in view):
            self._warn_of_loose_labels(loaded, list(map(len, kept[0])))
        return kept

    def _refuse_odd(self, field: Field, rows: list[Any], loaded: Loaded) -> None:
        if (odd := _first_odd(rows)) is None:
            return
        keys = self._selection.source.keys(loaded.samples[[0, odd]])
        remedy = '; mode="RGB" or mode="L" makes images alike' * (
            field.recipe is not None and field.collation == "array"
        )
        if isinstance(field, TargetField) and field.target == "mask":
            remedy = "; a mask keeps the channels and the depth of its file, so save them all alike"
        raise ValueError(
            f"field {field.name!r} cannot make one array: sample {keys[0]!r} gives "
            f"{_form(rows[0])} and sample {keys[1]!r} gives {_form(rows[odd])}{remedy}"
        )

    def _warn_of_loose_labels(self, loaded: Loaded, counts: list[int]) -> None:
        """For values that are not seen before they are read. A batch may match by chance."""
        selection = self._selection
        for name, column in zip(selection.names, selection.columns, strict=True):
            unseen = column and (column.kind in ("npy", "json") or column in selection.brought)
            if column is None or column in selection.targets or not unseen:
                continue
            if len(set(counts)) > 1 and lengths_of(self._rows(column, 0, loaded)) == counts:
                warnings.warn(explain_loose_labels(name), stacklevel=1)

    def _identity(self, name: str, loaded: Loaded) -> Any:
        if name == "key":
            return self._selection.source.keys(loaded.samples)
        return self.convert(self._selection.source.numbers(name, loaded.samples), False)

    def _is_by_box(self, column: Column, items: Any) -> bool:
        target = self._selection.targets.get(column)
        # The core has already checked "masks", and left out those of dropped boxes.
        if self._boxes is None or target in (None, "image", "mask", "masks"):
            return False
        return not isinstance(target, Keypoints) or items.ndim == 3

    def _place(self, column: Column, view: int) -> int:
        places = self._selection.places[column]
        return places[view % len(places)]

    def _rows(self, column: Column, view: int, loaded: Loaded) -> Rows:
        if column in self._selection.brought:
            return loaded.rows[self._selection.brought[column]]
        if column not in self._selection.places:
            return column.objects(loaded.samples)
        return loaded.rows[self._place(column, view)]

    def _value(self, column: Column, loaded: Loaded, kept: list[list[NDArray[np.bool_]]]) -> Any:
        if (plain := self._plain.get(column)) is not None:
            place, bfloat16 = plain
            if isinstance(stack := loaded.rows[place], np.ndarray):
                return self.convert(stack, bfloat16)
        selection = self._selection
        follows = column is selection.main or column in selection.targets
        count = len(selection.places[selection.main]) if follows and selection.main else 1
        views: list[Any] = []
        for view in range(count):
            rows = self._rows(column, view, loaded)
            if kept and any(self._is_by_box(column, items) for items in rows):
                lists = map(_kept_items, rows, kept[view])
                views.append([self._hand_over(items, False) for items in lists])
            elif column in selection.places:
                views.append(self._collate(self._place(column, view), rows, loaded))
            else:
                views.append(rows)
        return views if follows and self.several_views else views[0]

    def _hand_over(self, value: Any, bfloat16: bool) -> Any:
        return self.convert(value, bfloat16) if isinstance(value, np.ndarray) else value

    def _parcels(self, field: Field, rows: Rows, loaded: Loaded, mixed: bool) -> Parcels:
        target, cast = (
            (field.target, field.cast) if isinstance(field, TargetField) else (None, None)
        )
        may_stack = field.collation != "list"
        parcels = Parcels(np.asarray(rows), may_stack, target == "mask", cast, mixed)
        if (mixed or field.collation == "array") and not parcels.stacked:
            self._refuse_odd(field, parcels.stand_ins(), loaded)
        return parcels

    def _collate(self, place: int, rows: Rows, loaded: Loaded) -> Any:
        field = self._selection.fields[place]
        if field.packed:
            return self._parcels(field, rows, loaded, place in loaded.for_gpu_to_mix)
        if not isinstance(rows, np.ndarray) and field.collation != "list":
            ragged = field.collation == "either" and _first_odd(rows) is not None
            rows = rows if ragged else self.stack(field, rows, loaded)
        if isinstance(field, TargetField) and field.cast:
            rows = _as_dtype(rows, field.cast)
        bfloat16 = is_bfloat16(field)
        if isinstance(rows, np.ndarray):
            return self.convert(rows, bfloat16)
        return [self._hand_over(row, bfloat16) for row in rows]
