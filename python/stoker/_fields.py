"""A column as one loader reads it: described for the core, and turned into Python values."""

from __future__ import annotations

import functools
import gzip
import io
import json
import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker import _cache, _core
from stoker._parcels import PARCEL
from stoker._pixels import CORE_DTYPES, images_of
from stoker._recipe import Recipe
from stoker._source import CONTENTS, Column, Joined
from stoker._storage import ARRAY, Row

# One field of a batch. Entries of samples that failed hold nothing of use.
Rows = NDArray[Any] | list[Any]

# A batch's values make one "array", a "list", or "either": an array where their shapes agree.
Collation = Literal["array", "list", "either"]

# As in stoker_field_kind.
_IMAGE, _INTEGER, _BYTES = range(3)
_INT64 = Row((), np.dtype(np.int64))

# Of the cache's capacity; the rest is left for the dataset's index.
_ENTRY_POINTS_SHARE = 0.9
_PIECE_BYTES = 64 << 10


def _read_npy(data: bytes) -> NDArray[Any]:
    try:
        array = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except MemoryError as error:
        # NumPy allocates what the header states, before it finds that the data is shorter.
        shape, dtype = getattr(error, "shape", ()), getattr(error, "dtype", None)
        if shape and math.prod(shape) * np.dtype(dtype).itemsize > len(data):
            raise ValueError("its header states more data than it has") from None
        raise
    return array.astype(array.dtype.newbyteorder("="), copy=False)


_PARSERS: dict[str, Callable[[bytes], Any]] = {
    "integer": lambda data: np.int64(data.decode("utf-8-sig")),
    "text": lambda data: data.decode("utf-8-sig"),
    "json": json.loads,
    "npy": _read_npy,
    "bytes": lambda data: data,
}


def _unzipped(data: bytes, max_bytes: int) -> bytes:
    """In pieces, since one read would allocate all that it may give."""
    packed, plain = gzip.GzipFile(fileobj=io.BytesIO(data)), io.BytesIO()
    while plain.write(packed.read(_PIECE_BYTES)):
        if plain.tell() > max_bytes:
            raise ValueError(f"it unpacks to more than max_bytes={max_bytes}")
    return plain.getvalue()


def parse(column: Column, data: bytes, max_bytes: int) -> Any:
    if column.gzipped:
        data = _unzipped(data, max_bytes)
    if column.kind == "text" and not column.of_files:
        # Only in a file is a leading byte order mark no part of the text.
        return data.decode()
    return _PARSERS[column.kind](data)


def _one_size(column: Column) -> bool:
    """Whether all its images lie in arrays, and have one height and width."""
    sides = {each.row and each.row.shape[:2] for each in column.storages}
    return len(sides) == 1 and None not in sides


def describe_pixels(images: NDArray[Any], recipe: tuple[Any, ...]) -> tuple[Any, ...]:
    """What a Field over an NHWC array says of itself, if each image gets a buffer of its own."""
    column = ARRAY, len(images), (images, CORE_DTYPES[images.dtype]), None, 0
    return _IMAGE, False, column, recipe, None


@dataclass(frozen=True, eq=False)
class Field:
    """Objects need no worker, so a field of them is never described."""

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
        if size == "unknown" or (size == "kept" and self.column.storages[0].may_agree):
            return "either"
        alike = size == "kept" and _one_size(self.column)
        return "array" if size == "fixed" or alike else "list"

    def describe(self) -> tuple[Any, ...]:
        stack = self.collation != "list" and not self.parsed_in_python
        column = self._describe_column(as_image=self.recipe is not None)
        if self.recipe is not None:
            frames = math.prod(self.recipe.clip._axes) if self.recipe.clip else 0
            return _IMAGE, stack, column, self._describe_recipe(), None, False, frames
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
        storage, sides = self.column.storages[0], self.column.annotated_sides
        chunks = storage.describe_chunks(as_image)
        return *storage.describe(as_image), *self._describe_store(), sides, chunks

    def _describe_recipe(self) -> tuple[Any, ...] | None:
        pixels = all(storage.holds_pixels for storage in self.column.storages)
        encoded = self.column.kind == "image" and not pixels
        content = CONTENTS.index(self.column.content)
        recipe = self.recipe
        return (*recipe.describe(encoded), content, recipe.as_pillow) if recipe else None

    def _describe_store(self) -> tuple[bytes | None, int]:
        """Where the entry points of its JPEGs are kept, and how large that file may grow."""
        pictures = self.column.kind == "image" and self.column.storages[0].keeps_entry_points
        if not pictures or not self.cache_key:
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
            return images_of(value, count, self.recipe.clip._axes if self.recipe.clip else ())
        return (self._row or _INT64).view(value[0], count)

    @functools.cached_property
    def _row(self) -> Row | None:
        return self.column.storages[0].row
