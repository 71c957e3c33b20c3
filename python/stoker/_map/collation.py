"""Adds a map's values to the batch that is handed over."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._collation import Collator
from stoker._engine import Loaded
from stoker._fields import Rows
from stoker._map.selection import MappedSelection
from stoker._map.values import Document, collate
from stoker._source import Column
from stoker._targets import explain_loose_labels, explain_moving, kind_named, lengths_of

_ABSENT = object()


def _refuse_nested_targets(name: str, value: Any) -> None:
    """As in the `target` of torchvision's detection models."""
    for key, item in value.items() if type(value) is dict else ():
        kind = kind_named(str(key))
        # A mask of one axis is a text's.
        if kind and (isinstance(item, list) or getattr(item, "ndim", 0) > (kind == "mask")):
            raise ValueError(
                f"{explain_moving(f'{name}.{key}')}; return it beside the image, and say what it "
                f"is, as in targets={{{key!r}: {kind!r}}}"
            )
        _refuse_nested_targets(f"{name}.{key}", item)


class MappedCollator(Collator):
    _selection: MappedSelection

    def values(self, loaded: Loaded) -> dict[str, Any]:
        values = super().values(loaded)
        if self._selection.as_tuple:
            return values
        # Without `fields`, only now is it known what the batch holds.
        returned = dict.fromkeys(name for sample in self._results(loaded) for name in sample)
        further = [name for name in returned if name not in values]
        self._refuse_to_misalign(further)
        values |= {name: self._collated(name, loaded) for name in further}
        return {name: value for name, value in values.items() if value is not _ABSENT}

    def _results(self, loaded: Loaded) -> Rows:
        return loaded.rows[len(self._selection.fields)]

    def _refuse_to_misalign(self, names: list[str]) -> None:
        for name in names:
            if self._boxes is not None and "labels" in str(name).lower().split("."):
                raise ValueError(explain_loose_labels(name))
        self._selection.refuse_to_misalign(map(str, names))

    def _collated(self, name: str, loaded: Loaded) -> Any:
        values = [sample.get(name, _ABSENT) for sample in self._results(loaded)]
        lacking = [slot for slot, value in enumerate(values) if value is _ABSENT]
        if len(lacking) == len(values):
            return _ABSENT
        if lacking:
            (key,) = self._selection.source.keys(loaded.samples[lacking[:1]])
            raise ValueError(f"the map returned {name!r} for some samples, but not for {key!r}")
        if self._selection.geometric:
            _refuse_nested_targets(name, values[0])
        return collate(values, lambda array: self.convert(array, False))

    def _identity(self, name: str, loaded: Loaded) -> Any:
        return self._collated(name, loaded)

    def _warn_of_loose_labels(self, loaded: Loaded, counts: list[int]) -> None:
        selection, results = self._selection, self._results(loaded)
        for name in results[0].keys() - set(map(selection.name_of, selection.targets)):
            values = [sample.get(name) for sample in results]
            values = [each.value if isinstance(each, Document) else each for each in values]
            if len(set(counts)) > 1 and lengths_of(values) == counts:
                warnings.warn(explain_loose_labels(name), stacklevel=1)

    def _rows(self, column: Column, view: int, loaded: Loaded) -> Rows:
        if column in self._selection.places:
            return super()._rows(column, view, loaded)
        name = self._selection.name_of(column)
        return [sample and sample.get(name) for sample in self._results(loaded)]

    def _value(self, column: Column, loaded: Loaded, kept: list[list[NDArray[np.bool_]]]) -> Any:
        if column in self._selection.places or column in self._selection.targets:
            return super()._value(column, loaded, kept)
        return self._collated(self._selection.name_of(column), loaded)
