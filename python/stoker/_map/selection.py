"""A loader's fields when it has a map."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stoker._map.engine import MapEngine
from stoker._map.inputs import Inputs
from stoker._map.mapper import Mapper
from stoker._map.source import MappedSource
from stoker._program import Program
from stoker._recipe import Recipe
from stoker._selection import Selection
from stoker._source import Column, Source
from stoker._storage import Mapped
from stoker._targets import refuse_to_misalign


class MappedSelection(Selection):
    def __init__(
        self,
        data: Source,
        names: Sequence[str] | None,
        views: Sequence[Recipe],
        targets: Mapping[str, Any] | None,
        function: Callable[..., Any],
    ) -> None:
        transformed = len(views) > 1 or bool(views[0].program.operations)
        source = MappedSource(data, names, targets, transformed, views[0].clip is not None)
        super().__init__(source, names, views, targets)
        self._data = data
        self.geometric = any(view.program.geometric for view in views)
        inputs = Inputs(data, len(self.fields), check_sides=bool(self.targets))
        self.mapper = Mapper(function, self, inputs)
        self.fields += inputs.fields
        self.beside = inputs.beside
        self.make_engine = functools.partial(MapEngine, self.mapper)
        objects = (name for name, column in self.source.columns.items() if column.kind == "object")
        self.refuse_to_misalign(
            name
            for name in objects
            if name in self.names and self.source.columns[name] not in self.targets
        )

    def refuse_to_misalign(self, names: Iterable[str]) -> None:
        """Takes values that are no targets. One with a name of the data's is judged as that is."""
        if self.main is not None and self.geometric:
            stored = {name: self._data.columns.get(name) for name in names}
            loose = {
                column if column and column.kind != "image" else Column("object", Mapped()): name
                for name, column in stored.items()
            }
            image = self._data.columns.get("image", self.main)
            refuse_to_misalign(loose, image, {}, [Program(geometric=True)])
