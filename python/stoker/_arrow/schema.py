"""A table's types, and the places of its leaves among them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stoker._arrow.forms import Axis
from stoker._arrow.leaves import Leaf, leaf_at, stored_dtype

LISTS = ("+l", "+L", "+vl", "+vL", "+m", "+w")


class ArrowType(NamedTuple):
    """As _core.pyi describes it, but a dictionary is just its values."""

    format: str
    name: str
    extension: bytes
    metadata: bytes
    children: tuple[ArrowType, ...]

    @classmethod
    def of(cls, described: tuple[Any, ...]) -> ArrowType:
        arrow_format, name, extension, metadata, nested = described
        children = tuple(map(cls.of, nested))
        name = name.decode(errors="replace")
        if not arrow_format:
            return children[0]._replace(name=name)
        return cls(arrow_format.decode(errors="replace"), name, extension, metadata, children)

    @property
    def kind(self) -> str:
        return self.format.partition(":")[0]

    @property
    def size(self) -> int | None:
        return int(self.format.partition(":")[2]) if self.kind in ("+w", "w") else None

    @property
    def lists_numbers(self) -> bool:
        return self.kind in LISTS and stored_dtype(self.children[0].format) is not None


@dataclass(frozen=True)
class Place:
    names: tuple[str, ...] = ()  # "a", "a.b", "a.b.c"
    path: tuple[int, ...] = ()
    lists: tuple[tuple[tuple[int, ...], int | None], ...] = ()  # each one's path and size

    @property
    def name(self) -> str:
        return self.names[-1] if self.names else ""

    def field(self, number: int, name: str) -> Place:
        dotted = f"{self.name}.{name}" if self.names else name
        return replace(self, names=(*self.names, dotted), path=(*self.path, number))

    def child(self, number: int) -> Place:
        return replace(self, path=(*self.path, number))

    def items(self, size: int | None) -> Place:
        return replace(self.child(0), lists=(*self.lists, (self.path, size)))

    def lengths(self, null: bytes | None, ragged: str = "list") -> Leaf:
        return leaf_at(self.name, self.path, "int64", ragged)._replace(fill=null)

    def axes(self, null: bytes | None, ragged: str = "list") -> tuple[Axis, ...]:
        return tuple(
            Axis(replace(self, path=path).lengths(null, ragged), size) for path, size in self.lists
        )
