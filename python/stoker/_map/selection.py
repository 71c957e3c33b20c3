"""A loader's fields when it has a map."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stoker._map.engine import MapEngine
from stoker._map.inputs import Inputs
from stoker._map.mapper import Mapper
from stoker._map.source import MappedSource
from stoker._recipe import Recipe
from stoker._selection import Selection
from stoker._source import Source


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
        super().__init__(MappedSource(data, names, targets, transformed), names, views, targets)
        self.geometric = any(view.program.geometric for view in views)
        inputs = Inputs(data, len(self.fields), check_sides=bool(self.targets))
        self.mapper = Mapper(function, self, inputs)
        self.fields += inputs.fields
        self.make_engine = functools.partial(MapEngine, self.mapper)
