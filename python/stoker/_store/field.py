"""`store["field"]`: reads and assigns rows."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from stoker._errors import BadSampleError
from stoker._ragged import Ragged
from stoker._source import Indices
from stoker._store.indexing import Chosen, choose
from stoker._store.pictures import decode_all
from stoker._store.schema import ClassLabel, Feature, Image, Text
from stoker._store.values import Values, accept, count_rows, exactly
from stoker._zarr import read_rows
from stoker._zarr.metadata import ZarrArray

if TYPE_CHECKING:
    from stoker._store.store import Store

# Where whole rows are read only for a part of each, or to be handed out one by one.
_PIECE_BYTES = 64 << 20
_PIECE_FILES = 64
_IMAGE_AXES = 3


class StoreField:
    """One field of a store, indexed like an array whose first axis is the row.

    Tensors and labels come as an array; text, bytes and decoded HWC images as a list.
    """

    __module__ = "stoker"

    def __init__(self, store: Store, name: str, decoded: bool = True) -> None:
        self._store = store
        self.name = name
        self.feature: Feature = store.schema[name]
        self._decodes = decoded and isinstance(self.feature, Image)

    @property
    def shape(self) -> tuple[int, ...]:
        """Only the length, for text, bytes and images."""
        return self._array.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """`object` for text, bytes and images."""
        return self._array.dtype

    @property
    def files(self) -> StoreField:
        """An image field's rows as the bytes of their files."""
        if not isinstance(self.feature, Image):
            raise AttributeError(f"only images have files, and {self.name!r} is {self.feature}")
        return StoreField(self._store, self.name, decoded=False)

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<the {self.feature.kind} field {self.name!r} of {self._store!r}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a store's rows cannot be had without reading them")
        plain = self._array.variable and not self._decodes
        return np.asarray(self[:], dtype or (object if plain else None))

    def __iter__(self) -> Iterator[Any]:
        array = self._array
        for rows in _pieces(array, range(array.shape[0])):
            yield from self._read(array, rows)

    def __getitem__(self, key: Any) -> Any:
        array = self._array
        rows, single, within = self._choose(array, key)
        if not within:
            values = self._read(array, rows)
        elif self._decodes:
            images = itertools.chain.from_iterable(
                self._read(array, p) for p in _pieces(array, rows)
            )
            values = [image[within].copy() for image in images]
        else:
            parts = (self._read(array, p)[:, *within].copy() for p in _pieces(array, rows))
            values = np.concatenate(list(parts))
        return values[0] if single else values

    def __setitem__(self, key: Any, given: Any) -> None:
        with self._store._assigning() as writer:
            array = self._array
            chosen = self._choose(array, key)
            values = self._accept(array, chosen, given)
            rows, values = _ascending(chosen.indices(), values)
            if chosen.within and len(rows):
                whole = self._read(array, rows)
                whole[:, *chosen.within] = values
                values = whole
            if len(rows):
                writer.assign(self.name, rows, values)

    @property
    def _array(self) -> ZarrArray:
        return self._store._array(self.name)

    def _choose(self, array: ZarrArray, key: Any) -> Chosen:
        return choose(key, array.shape[0], _IMAGE_AXES if self._decodes else len(array.shape) - 1)

    def _read(self, array: ZarrArray, rows: range | Indices) -> Any:
        if not len(rows):
            return [] if array.variable else np.empty((0, *array.shape[1:]), array.dtype)
        stored = read_rows(array, rows, self._store._threads)
        if not isinstance(stored, Ragged):
            return stored

        def name(place: int) -> str:
            return f"field {self.name!r} of row {rows[place]} in {self._store.url}"

        data = stored.rows.data
        ends = itertools.pairwise([0, *stored.ends.tolist()])
        values = [data[start:end].tobytes() for start, end in ends]
        if self._decodes:
            return decode_all(values, name, self._store._threads)
        try:
            return list(map(bytes.decode, values)) if isinstance(self.feature, Text) else values
        except UnicodeDecodeError as error:
            raise BadSampleError(f"{name(values.index(error.object))}: {error}") from None

    def _accept(self, array: ZarrArray, chosen: Chosen, given: Any) -> Values:
        """A value for each chosen row, or for the chosen part of each."""
        count = len(chosen.rows)
        if chosen.within and array.variable:
            raise IndexError("an image is assigned whole; read it, change it and assign it")
        if not array.variable and _is_one_number(given, self.feature):
            part = np.broadcast_to(0, array.shape[1:])[chosen.within].shape
            return np.broadcast_to(self._number(array, given), (count, *part))
        given = [given] if chosen.single else given
        if (found := count_rows(self.name, given)) != count:
            raise ValueError(f"field {self.name!r}: {count} rows were chosen, and {found} given")
        if not chosen.within:
            return accept(self.name, self.feature, given, self._store._threads)
        values = exactly(given, array.dtype.name)
        part = np.broadcast_to(0, array.shape[1:])[chosen.within].shape
        if count and values.shape[1:] != part:
            raise ValueError(
                f"field {self.name!r}: the chosen part of a row has the shape {part}, and the "
                f"values for it have {values.shape[1:]}"
            )
        return values

    def _number(self, array: ZarrArray, given: Any) -> Any:
        if isinstance(self.feature, ClassLabel):
            return accept(self.name, self.feature, [given], 1)[0]
        return exactly(given, array.dtype.name)


def _is_one_number(given: Any, feature: Feature) -> bool:
    if isinstance(given, str):
        return isinstance(feature, ClassLabel)
    return isinstance(given, int | float | complex) or getattr(given, "ndim", None) == 0


def _pieces(array: ZarrArray, rows: range | Indices) -> Iterator[range | Indices]:
    """At least one, which may be empty."""
    size = math.prod(array.shape[1:]) * array.dtype.itemsize
    step = _PIECE_FILES if array.variable else max(_PIECE_BYTES // size, 1)
    return (rows[start : start + step] for start in range(0, max(len(rows), 1), step))


def _ascending(rows: Indices, values: Values) -> tuple[Indices, Values]:
    """Of a repeated row, the last value counts."""
    if (np.diff(rows) > 0).all():
        return rows, values
    unique, from_end = np.unique(rows[::-1], return_index=True)
    places = len(rows) - 1 - from_end
    return unique, values[places] if isinstance(values, np.ndarray) else [values[n] for n in places]
