"""Notices edits to a dataset and its transforms, quickly enough to be asked for each batch."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Collection, Iterable
from itertools import islice
from typing import Any

_DATASETS_ATTRIBUTES = (
    *("transform", "target_transform", "loader", "samples", "data", "targets"),
    *("dataset", "datasets", "indices"),
)
# Of the objects inside transforms, which may hold a whole dataset.
_MOST_WATCHED = 256


def _are_same(present: Collection[Any], earlier: Collection[Any]) -> bool:
    return len(present) == len(earlier) and all(map(operator.is_, present, earlier))


def _contents(holder: Any) -> Collection[Any]:
    """A view that follows later edits."""
    if isinstance(holder, list | tuple):
        return holder
    if isinstance(holder, dict):
        return holder.values()
    is_instance = callable(holder) and not (inspect.isroutine(holder) or inspect.isclass(holder))
    return getattr(holder, "__dict__", {}).values() if is_instance else ()


class Watch:
    """`called` are the steps that run as Python. They may well change with each call."""

    def __init__(self, datasets: list[Any], transforms: list[Any], called: Iterable[Any]) -> None:
        self._datasets = datasets
        self._attributes = self._read_attributes()
        self._contents: list[tuple[Collection[Any], list[Any]]] = []
        seen, found = set(map(id, called)), list(transforms)
        for holder in islice(found, _MOST_WATCHED):
            contents = _contents(holder)
            if id(holder) not in seen and 0 < len(contents) <= _MOST_WATCHED:
                seen.add(id(holder))
                self._contents.append((contents, list(contents)))
                found += filter(_contents, contents)

    def sees_an_edit(self) -> bool:
        pairs = (self._read_attributes(), self._attributes), *self._contents
        return not all(_are_same(present, earlier) for present, earlier in pairs)

    def _read_attributes(self) -> list[Any]:
        return [vars(each).get(name) for each in self._datasets for name in _DATASETS_ATTRIBUTES]
