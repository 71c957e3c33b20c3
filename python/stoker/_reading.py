"""Those of a loader's options that hold for any field, and so for a look at its labels too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from stoker import _core
from stoker._arguments import number, one_of
from stoker._bad_samples import BadSamples, OnError
from stoker._collation import Collator
from stoker._map.collation import MappedCollator
from stoker._map.selection import MappedSelection
from stoker._outputs import Output
from stoker._recipe import Recipe
from stoker._selection import Selection
from stoker._source import Source


@dataclass
class Reading:
    map: Callable[..., Mapping[str, Any]] | None = None
    threads: int | None = None
    on_error: OnError = "raise"
    max_bad_share: float = 0.0
    max_bytes: int = _core.MAX_BYTES

    def __post_init__(self) -> None:
        one_of("on_error", self.on_error, get_args(OnError))
        self.max_bad_share = number("max_bad_share", self.max_bad_share, 0, 1)

    def select(
        self,
        source: Source,
        names: Sequence[str] | None,
        views: Sequence[Recipe],
        targets: Mapping[str, Any] | None,
    ) -> Selection:
        if self.map is None:
            return Selection(source, names, views, targets)
        return MappedSelection(source, names, views, targets, self.map)

    def collator(self, selection: Selection, output: Output, several_views: bool) -> Collator:
        return (Collator if self.map is None else MappedCollator)(selection, output, several_views)

    def bad_samples(self, pass_size: int, several_ranks: bool) -> BadSamples:
        return BadSamples(self.on_error, self.max_bad_share, pass_size, several_ranks)
