"""The stored fields that a map can see, and the engine's fields through which it reaches them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker._fields import Field
from stoker._recipe import Recipe
from stoker._source import Column, Indices, Joined, Source
from stoker._sources.joined import JoinedSource
from stoker._storage import Mapped, Storage

NO_PLACE = -1
# Stands in where one source has fewer inputs than another.
_NOTHING = Column("bytes", Mapped())


@dataclass(frozen=True, eq=False)
class InputField(Field):
    """The batch gets nothing from it."""

    @property
    def parsed_in_python(self) -> bool:
        return False

    def describe(self) -> tuple[Any, ...]:
        kind, _, column, recipe, follower, *_ = super().describe()
        return kind, False, column, recipe, follower, True


@dataclass(frozen=True, eq=False)
class Input:
    """One column of one opened source."""

    column: Column
    place: int  # among the engine's fields

    @functools.cached_property
    def storage(self) -> Storage:
        return self.column.storages[0]


def _columns_seen(data: Source, number: int, opened: Source) -> Mapping[str, Column]:
    """A sample of a mix has all its own fields, as the mix has made them alike. Those that every
    part has, and that the mix refused to join, stay refused."""
    if not isinstance(data, JoinedSource):
        return opened.columns
    columns = {}
    for name, column in opened.columns.items():
        if name in data.columns and isinstance(joined := data.columns[name].storage, Joined):
            columns[name] = joined.columns[number]
        elif not all(name in each.columns for each in data.layout.sources):
            columns[name] = column
    return {name: column for name, column in columns.items() if name not in data.identity}


def _same_member(one: Column, other: Column) -> bool:
    tags = set(one.storages[0].member_tags)
    return one is other or not tags.isdisjoint(other.storages[0].member_tags)


def _workers_read(column: Column, kinds: tuple[str, ...]) -> bool:
    storage = column.storages[0]
    at_hand = storage.in_memory is not None or storage.in_blocks
    return column.kind in kinds and not (column.kind == "array" and at_hand)


def _brought(columns: Mapping[str, Column]) -> list[Column]:
    distinct = dict.fromkeys(columns.values())
    return [each for each in distinct if each.in_blocks and each.kind in ("array", "object")]


class Opened:
    """What the map sees of one opened source."""

    def __init__(
        self, source: Source, columns: Mapping[str, Column], places: Mapping[Column, int]
    ) -> None:
        self.source = source
        inputs = {
            column: Input(column, places.get(column, NO_PLACE)) for column in columns.values()
        }
        self.inputs = {name: inputs[column] for name, column in columns.items()}
        # The other names of each name's value, as "jpg" is of "image".
        self.aliases = {
            name: [
                alias for alias in columns if alias != name and _same_member(one, columns[alias])
            ]
            for name, one in columns.items()
        }


class Inputs:
    """Its `fields` are to be the engine's from `first` on. The sources of a mix share them."""

    def __init__(self, data: Source, first: int, check_sides: bool) -> None:
        self.data = data
        self._check_sides = check_sides
        self._sources = data.layout.sources if isinstance(data, JoinedSource) else [data]
        seen = [_columns_seen(data, *each) for each in enumerate(self._sources)]
        places: list[dict[Column, int]] = [{} for _ in seen]
        self.fields: list[Field] = []
        for kinds in (("image",), ("bytes", "integer", "text", "json", "npy", "array")):
            chosen = [
                dict.fromkeys(each for each in columns.values() if _workers_read(each, kinds))
                for columns in seen
            ]
            for pieces in itertools.zip_longest(*chosen, fillvalue=_NOTHING):
                for known, piece in zip(places, pieces, strict=True):
                    known[piece] = first + len(self.fields)
                self.fields.append(self._field(pieces, "image" in kinds))
        # What no worker reads, but a batch must bring.
        self.beside = [
            Field("", Column("object", Joined(pieces, (), self.find)))
            for pieces in itertools.zip_longest(*map(_brought, seen), fillvalue=_NOTHING)
        ]
        self.opened = list(map(Opened, self._sources, seen, places))

    def find(self, samples: Indices) -> tuple[Indices, Indices]:
        """Each sample's place in `opened`, and its number there."""
        if isinstance(self.data, JoinedSource):
            return self.data.layout.find(samples)
        return np.zeros_like(samples), samples

    def _field(self, pieces: tuple[Column, ...], pictures: bool) -> Field:
        keys = tuple(map(Source.cache_key, self._sources, pieces))
        if not self._check_sides:
            pieces = tuple(replace(piece, annotated_sides=None) for piece in pieces)
        column = Column("image" if pictures else "bytes", Joined(pieces, keys, self.find))
        return InputField("", column, Recipe() if pictures else None, keys[0])
