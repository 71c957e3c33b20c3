"""A column as one loader reads it: described for the core, and turned into Python values."""

from __future__ import annotations

import functools
import gzip
import io
import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker import _cache, _core
from stoker._parcels import PARCEL
from stoker._pixels import CORE_DTYPES, images_of
from stoker._ragged import Ragged
from stoker._recipe import Recipe
from stoker._source import (
    CONTENTS,
    Column,
    Files,
    Joined,
    Mapped,
    Members,
    Storage,
    Streamed,
    Strings,
    Values,
)

# One field of a batch. Entries of samples that failed hold nothing of use.
Rows = NDArray[Any] | list[Any]

# A batch's values make one "array", a "list", or "either": an array where their shapes agree.
Collation = Literal["array", "list", "either"]

# As in stoker_column_kind and stoker_field_kind.
_MEMBERS, _FILES, _ARRAY, _VALUES, _ROWS, _MAPPED, _FETCHED = range(7)
_IMAGE, _INTEGER, _BYTES = range(3)

# Of the cache's capacity; the rest is left for the dataset's index.
_ENTRY_POINTS_SHARE = 0.9


def _read_npy(data: bytes) -> NDArray[Any]:
    array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


_PARSERS: dict[str, Callable[[bytes], Any]] = {
    "integer": lambda data: np.int64(data.decode("utf-8-sig")),
    "text": lambda data: data.decode("utf-8-sig"),
    "json": json.loads,
    "npy": _read_npy,
    "bytes": lambda data: data,
}


def parse(column: Column, data: bytes, max_bytes: int) -> Any:
    if column.gzipped:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes + 1)
        if len(data) > max_bytes:
            raise ValueError(f"it unpacks to more than max_bytes={max_bytes}")
    return _PARSERS[column.kind](data)


def holds_pixels(storage: Storage) -> bool:
    if isinstance(storage, Values):
        return len(storage.values) > 0 and isinstance(storage.values[0], np.ndarray)
    return isinstance(storage, np.ndarray)


def _one_size(column: Column) -> bool:
    """Whether all its images lie in arrays, and have one height and width."""
    sides = {each.shape[1:3] if isinstance(each, np.ndarray) else None for each in column.storages}
    return len(sides) == 1 and None not in sides


def _describe_strings(strings: Strings) -> tuple[Any, ...]:
    return strings.text, strings.ends, len(strings)


def _describe_members(storage: Members) -> tuple[Any, ...]:
    vouching = storage.vouching
    return (
        _describe_strings(storage.paths),
        storage.stamps,
        storage.block_ends,
        storage.sample_ends,
        storage.members,
        np.array(storage.tags, np.uint16),
        len(storage.tags),
        storage.mapped,
        *((vouching.vouchers, _describe_strings(vouching.record_paths)) if vouching else ()),
    )


def _describe_values(storage: Values) -> tuple[Any, ...]:
    if not holds_pixels(storage):
        # bytes() copies only what could be resized while a worker reads it.
        return tuple(map(bytes, storage.values)), None
    images = tuple(map(np.ascontiguousarray, storage.values))
    shapes = [(*image.shape, CORE_DTYPES[image.dtype]) for image in images]
    return images, np.array(shapes, np.int32).reshape(len(images), 4)


def _describe_storage(storage: Storage, as_image: bool) -> tuple[int, int, tuple[Any, ...]]:
    assert not isinstance(storage, Joined)
    if isinstance(storage, Mapped):
        return _MAPPED, sys.maxsize, ()
    if isinstance(storage, Streamed):
        return _FETCHED, sys.maxsize, ()
    if isinstance(storage, Members):
        kind = _MEMBERS if storage.objects is None else _FETCHED
        return kind, len(storage.sample_ends), _describe_members(storage)
    if isinstance(storage, Files):
        details = os.fsencode(storage.root), _describe_strings(storage.paths)
        return _FILES if storage.objects is None else _FETCHED, len(storage.paths), details
    if isinstance(storage, Values):
        return _VALUES, len(storage.values), _describe_values(storage)
    if isinstance(storage, Ragged):
        row = (0, 0) if as_image else (*storage.rows.shape, 1)[1:3]
        return (
            _ROWS,
            len(storage),
            (storage.rows, storage.ends, *row, CORE_DTYPES[storage.rows.dtype]),
        )
    if as_image:
        return _ARRAY, len(storage), (storage, CORE_DTYPES[storage.dtype])
    # The buffer protocol refuses some dtypes, such as dates, but takes their bytes.
    return _ARRAY, len(storage), (storage.view(f"V{storage.itemsize}"), 0)


def describe_pixels(images: NDArray[Any], recipe: tuple[Any, ...]) -> tuple[Any, ...]:
    """What a Field over an NHWC array says of itself, if each image gets a buffer of its own."""
    column = _ARRAY, len(images), (images, CORE_DTYPES[images.dtype]), None, 0
    return _IMAGE, False, column, recipe, None


@dataclass(frozen=True, eq=False)
class Field:
    """Any column but one of objects, which need no worker."""

    name: str
    column: Column
    recipe: Recipe | None = None  # for an image
    cache_key: tuple[str, ...] | None = None  # tells the column from all others, across runs

    @functools.cached_property
    def parsed_in_python(self) -> bool:
        kind = self.column.kind
        return kind in _PARSERS and (kind != "integer" or self.column.gzipped)

    @functools.cached_property
    def packed(self) -> bool:
        """Whether its rows are parcels, for a GPU."""
        return self.recipe is not None and self.recipe.packing is not None

    @property
    def collation(self) -> Collation:
        if self.recipe is None:
            kinds: dict[str, Collation] = {"integer": "array", "array": "array", "npy": "either"}
            return kinds.get(self.column.kind, "list")
        size = self.recipe.program.form.size
        storage = self.column.storage
        if size == "unknown" or (
            size == "kept" and isinstance(storage, Mapped) and storage.may_agree
        ):
            return "either"
        alike = size == "kept" and _one_size(self.column)
        return "array" if size == "fixed" or alike else "list"

    def describe(self) -> tuple[Any, ...]:
        stack = self.collation != "list" and not self.parsed_in_python
        column = self._describe_column(as_image=self.recipe is not None)
        if self.recipe is not None:
            return _IMAGE, stack, column, self._describe_recipe(), None
        kind = _INTEGER if self.column.kind == "integer" and stack else _BYTES
        return kind, stack, column, None, None

    def _describe_column(self, as_image: bool) -> tuple[Any, ...] | list[Any]:
        """A joined column gives a list, with an item for each source."""
        if isinstance(joined := self.column.storage, Joined):
            pieces = (
                replace(self, column=piece, cache_key=self.cache_key and key)
                for piece, key in zip(joined.columns, joined.cache_keys, strict=True)
            )
            return [piece._describe_column(as_image) for piece in pieces]
        storage = _describe_storage(self.column.storage, as_image)
        return *storage, *self._describe_store(), self.column.annotated_sides

    def _describe_recipe(self) -> tuple[Any, ...] | None:
        encoded = self.column.kind == "image" and not all(map(holds_pixels, self.column.storages))
        content = CONTENTS.index(self.column.content)
        recipe = self.recipe
        return (*recipe.describe(encoded), content, recipe.as_pillow) if recipe else None

    def _describe_store(self) -> tuple[bytes | None, int]:
        """Where the entry points of its JPEGs are kept, and how large that file may grow."""
        pictures = self.column.kind == "image" and not isinstance(
            self.column.storage, Ragged | Mapped | Streamed
        )
        if not pictures or not self.cache_key or holds_pixels(self.column.storage):
            return None, 0
        path = _cache.growing_path("entries", *self.cache_key)
        if path is None:
            return None, 0
        return os.fsencode(path) + b"\0", int(_cache.capacity() * _ENTRY_POINTS_SHARE)

    def rows(
        self, stack: _core.Value | None, own: list[tuple[int, _core.Value]], count: int
    ) -> Rows:
        """Views what was taken from a finished batch; what is `parsed_in_python` is still raw."""
        if self.packed:
            return np.zeros(count, PARCEL) if stack is None else np.frombuffer(stack[0], PARCEL)
        rows: Rows = [None] * count if stack is None else self._view(stack, count)
        if own:
            rows = list(rows)
            for slot, value in own:
                rows[slot] = value[0] if self.parsed_in_python else self._view(value, 1)[0]
        return rows

    def parse(self, raw: Any, max_bytes: int) -> Any:
        return parse(self.column, bytes(raw), max_bytes)

    def _view(self, value: _core.Value, count: int) -> NDArray[Any]:
        if self.recipe is not None:
            return images_of(value, count)
        storage = self.column.storages[0]
        if isinstance(storage, np.ndarray):
            return np.frombuffer(value[0], storage.dtype).reshape(count, *storage.shape[1:])
        return np.frombuffer(value[0], np.int64)
