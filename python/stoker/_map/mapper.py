"""Calls the map with one sample, and sorts what it returns."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from stoker._followers import ViewField
from stoker._hook import seeding_from
from stoker._map.inputs import Inputs
from stoker._map.pictures import Given, check_planes, given_for
from stoker._map.sample import Sample
from stoker._map.stored import Stored
from stoker._map.values import Document, keep
from stoker._selection import Selection
from stoker._targets import boxes_among
from stoker.transforms._python import takes_rng

Values = dict[str, Any]


def _merely_carried(name: str, result: Mapping[str, Any], stored: Stored) -> bool:
    """Whether it only came along with the whole sample, and no batch would hold it otherwise."""
    if not stored.listed or name not in stored.opened.inputs or name in stored.data.default_fields:
        return False
    if isinstance(result, Sample):
        return not result.has_changed(name)
    return stored.gave(name, result[name])


def _boxes_of_planes(selection: Selection) -> int | None:
    """The field of the boxes, if COCO's planes are to follow them."""
    planes = any(field.column.content == "object planes" for field in selection.fields)
    boxes = boxes_among(selection.targets)
    return selection.places[boxes][0] if planes and boxes else None


class Mapper:
    def __init__(self, function: Callable[..., Any], selection: Selection, inputs: Inputs) -> None:
        if not callable(function) or isinstance(function, type):
            raise TypeError(f"map must be a function from a sample to a dict, not {function!r}")
        self.inputs = inputs
        self._function = function
        self._takes_rng = takes_rng(function)
        # Not on a worker, where a fork could catch the import half done.
        importlib.import_module("numpy.random")
        self._native = [
            (place, field)
            for place, field in enumerate(selection.fields)
            if not isinstance(field, ViewField)
        ]
        self._made = {field.name for _, field in self._native}
        self._names = {*selection.names, *self._made}
        self._objects = [name for name in selection.names if name not in self._made]
        self._open_ended = not selection.as_tuple
        targets = selection.targets.items()
        self._by_box = {selection.name_of(column) for column, kind in targets if kind == "labels"}
        self._boxes_of_planes = _boxes_of_planes(selection)

    def __repr__(self) -> str:
        return getattr(self._function, "__name__", None) or repr(self._function)

    def apply(self, stored: Stored, key: int) -> tuple[list[tuple[int, Given]], Values]:
        """What the engine's fields are to be made of, and the other values by their names."""
        result = self._call(stored, key)
        givens = [
            (place, given_for(field, self._take(field.name, result, stored), stored))
            for place, field in self._native
        ]
        if self._boxes_of_planes is not None:
            check_planes(dict(givens)[self._boxes_of_planes], stored)
        names = self._returned(result, stored) if self._open_ended else self._objects
        return givens, {name: self._keep(name, result, stored) for name in names}

    def _call(self, stored: Stored, key: int) -> Mapping[str, Any]:
        keywords = {"rng": np.random.default_rng(key)} if self._takes_rng else {}
        with seeding_from(key):
            result = self._function(Sample(stored, {}), **keywords)
        if not isinstance(result, Mapping):
            remedy = '; to leave a sample out, raise stoker.BadSampleError under on_error="skip"'
            raise TypeError(
                f"the map must return a dict, not {result!r:.60}{remedy * (result is None)}"
            )
        return result

    def _returned(self, result: Mapping[str, Any], stored: Stored) -> Iterator[str]:
        required = (name for name in self._objects if name != "label" or name in self._by_box)
        for name in dict.fromkeys((*result, *required)):
            if name not in self._made and (
                name in self._names or not _merely_carried(name, result, stored)
            ):
                yield name

    def _take(self, name: str, result: Mapping[str, Any], stored: Stored) -> Any:
        if name in result:
            value = result[name]
            if stored.opened.aliases.get(name) and stored.gave(name, value):
                self._check_aliases(name, result, stored)
            return value
        if name in stored.data.identity:
            return stored.value(name)
        if name in stored.opened.inputs and not stored.holds(name):
            raise stored.missing(name)
        returned = ", ".join(map(repr, result)) or "nothing"
        remedy = "; return it, or name the batch's fields with fields=" * self._open_ended
        if name in stored.data.absent and name not in stored.opened.inputs:
            remedy += f". The data has no such field: {stored.data.absent[name]}"
        raise ValueError(f"the map did not return {name!r}, only {returned}{remedy}")

    def _check_aliases(self, name: str, result: Mapping[str, Any], stored: Stored) -> None:
        for alias in stored.opened.aliases[name]:
            if alias in self._names or alias not in result or not stored.holds(alias):
                continue
            if not stored.gave(alias, result[alias]):
                raise ValueError(
                    f"the map changed {alias!r}, but the batch takes that member as {name!r}, "
                    "which is unchanged; use one name in both the map and fields="
                )

    def _keep(self, name: str, result: Mapping[str, Any], stored: Stored) -> Any:
        value = self._take(name, result, stored)
        if name not in self._by_box and stored.is_document(name, value):
            return Document(value)
        try:
            return keep(value)
        except TypeError as error:
            raise TypeError(f"the map's {name!r} is of no use: {error}") from None
