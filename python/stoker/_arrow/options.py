"""The options of stoker.collate, in a form that can key the cache of plans."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from stoker._outputs import Output


class Choice(NamedTuple):
    value: Any
    named: bool  # it was given for this very column, and not for all or for a whole struct


class ByColumn(NamedTuple):
    """An option with one value for all columns, or with values by name."""

    option: str
    # The name, or None for all; the value; and its type, as 1 equals a timedelta64 of 1.
    entries: tuple[tuple[str | None, Any, type], ...]

    @classmethod
    def of(cls, option: str, given: Any) -> ByColumn:
        if given is None:
            return cls(option, ())
        pairs = given.items() if isinstance(given, Mapping) else [(None, given)]
        for _, value in pairs:
            if not isinstance(value, Hashable):
                raise TypeError(f"{option} must be one value or a dict by column, not {given!r}")
        return cls(option, tuple([(name, value, type(value)) for name, value in pairs]))

    def choose(self, names: tuple[str, ...], default: Any = None) -> Choice:
        """`names` are a column's, and then those of its fields down to the one in question."""
        values = {name: value for name, value, _ in self.entries}
        for name in reversed(names):
            if name in values:
                return Choice(values[name], name == names[-1])
        return Choice(values.get(None, default), None in values and not names)

    def check_names(self, known: list[str]) -> None:
        for name, _, _ in self.entries:
            if name is not None and name not in known:
                raise ValueError(
                    f"{self.option} names {name!r}, which is not a column; "
                    f"there are {', '.join(map(repr, known)) or 'none'}"
                )


class Options(NamedTuple):
    dtypes: ByColumn
    fill: ByColumn
    ragged: ByColumn
    padding: ByColumn
    output: Output
    share: bool
