"""The dict that a map gets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from stoker._map.stored import Stored

_REMOVED = object()


class Sample(MutableMapping[str, Any]):
    """A sample's fields, of which only those that are looked up are read."""

    __slots__ = ("_changes", "_stored")

    def __init__(self, stored: Stored, changes: dict[str, Any]) -> None:
        self._stored = stored
        self._changes = changes

    def __getitem__(self, name: str) -> Any:
        if name not in self._changes:
            return self._stored.value(name)
        if self._changes[name] is _REMOVED:
            raise KeyError(name)
        return self._changes[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._changes[name] = value

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._changes[name] = _REMOVED

    def __contains__(self, name: Any) -> bool:
        if name in self._changes:
            return self._changes[name] is not _REMOVED
        return self._stored.holds(name)

    def __iter__(self) -> Iterator[str]:
        self._stored.listed = True
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __or__(self, other: Mapping[str, Any]) -> Sample:
        return Sample(self._stored, {**self._changes, **other})

    def __ior__(self, other: Mapping[str, Any]) -> Sample:
        self.update(other)
        return self

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[list[tuple[str, Any]]]]:
        return dict, (list(self.items()),)

    def __repr__(self) -> str:
        return repr({name: self[name] for name in self._names()})

    def copy(self) -> Sample:
        return self | {}

    def has_changed(self, name: str) -> bool:
        return name in self._changes

    def _names(self) -> list[str]:
        names = dict.fromkeys((*self._stored.names(), *self._changes))
        return [name for name in names if self._changes.get(name) is not _REMOVED]
