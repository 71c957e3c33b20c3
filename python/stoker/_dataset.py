"""A source as users see it: numbered samples, subsets and splits."""

from __future__ import annotations

import functools
import hashlib
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stoker._engine import Engine, one_item
from stoker._errors import StorageError
from stoker._fields import Field
from stoker._labels import read_labels
from stoker._reading import Reading
from stoker._recipe import Recipe
from stoker._source import Column, Indices, Source, name_sample
from stoker._split import split_indices
from stoker._target_arrays import column_for_core


def _planes_of(bits: NDArray[np.uint8], count: int) -> NDArray[np.uint8]:
    """From HWC bytes that hold a bit for each plane."""
    planes = np.empty((count, *bits.shape[:2]), np.uint8)
    for index, plane in enumerate(planes):
        np.bitwise_and(bits[:, :, index // 8] >> index % 8, 1, out=plane)
    return planes


class Dataset:
    """Samples that can be read in any order. `stoker.open` makes one."""

    def __init__(self, source: Source, indices: Indices | None = None) -> None:
        self._source = source
        self._indices = indices
        self._readers: dict[Column, Engine] = {}

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self._source.columns, *self._source.identity)))

    @property
    def classes(self) -> list[str] | None:
        """The name of each label, where the data has names."""
        return None if self._source.classes is None else list(self._source.classes)

    @property
    def ignored(self) -> Mapping[str, int]:
        """How many files or members were not taken as data, by extension."""
        return self._source.ignored

    def __len__(self) -> int:
        return self._source.size if self._indices is None else len(self._indices)

    def __repr__(self) -> str:
        return f"<stoker.Dataset: {len(self):,} samples of {', '.join(self.fields)}>"

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_readers": {}}

    def __getitem__(self, index: int) -> dict[str, Any]:
        """Every field that the sample has, decoded."""
        index = operator.index(index)
        if not -len(self) <= index < len(self):
            raise IndexError(f"there is no sample {index} among {len(self)}")
        return self._whole_sample(int(self._samples(np.array([index % len(self)]))[0]))

    def _whole_sample(self, sample: int) -> dict[str, Any]:
        samples = np.array([sample])
        values: dict[Column, Any] = {}
        result = {}
        for name, column in self._source.columns.items():
            if column.holds(sample):
                if column not in values:
                    values[column] = self._read(name, column, sample)
                result[name] = values[column]
                if column.content == "object planes":
                    result[name] = _planes_of(values[column], len(result["boxes"]))
        numbered = (name for name in self._source.identity if name != "key")
        numbers = {name: int(self._source.numbers(name, samples)[0]) for name in numbered}
        return {"key": self._source.keys(samples)[0], **numbers, **result}

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def subset(self, indices: ArrayLike | slice) -> Dataset:
        """The samples at these indices, or where a mask is true. Each keeps its "index" field."""
        if isinstance(indices, slice):
            indices = np.arange(*indices.indices(len(self)))
        chosen = np.asarray(indices)
        if chosen.dtype == bool and chosen.shape == (len(self),):
            chosen = np.flatnonzero(chosen)
        if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "iu"):
            raise TypeError(
                f"a subset takes a list of integers or a mask of {len(self)} booleans, "
                f"not {chosen.dtype} of the shape {chosen.shape}"
            )
        outside = chosen[(chosen < -len(self)) | (chosen >= len(self))]
        if outside.size:
            raise IndexError(f"there is no sample {outside[0]} among {len(self)}")
        return Dataset(self._source, self._samples(chosen.astype(np.int64) % max(len(self), 1)))

    def split(
        self, fractions: Sequence[float], seed: int = 0, stratify: bool = False
    ) -> list[Dataset]:
        """Random parts that share no sample; with `stratify`, each has its share of every label."""
        labels = read_labels(self._source, self._indices, Reading())[0] if stratify else None
        return [self.subset(part) for part in split_indices(len(self), fractions, seed, labels)]

    @functools.cached_property
    def _fingerprint(self) -> str:
        fingerprint, indices = self._source.fingerprint_of(self._indices)
        digest = hashlib.blake2b(fingerprint.encode(), digest_size=16)
        if indices is not None:
            digest.update(indices.data)
        return digest.hexdigest()

    def _samples(self, indices: Indices) -> Indices:
        """The source's numbers for this dataset's."""
        return indices if self._indices is None else self._indices[indices]

    def _field(self, name: str, column: Column) -> Field:
        target = self._source.targets.get(name)
        if column.kind == "image" and target in ("mask", "masks"):
            return Field(name, column_for_core(name, column, target), Recipe("unchanged"))
        return Field(name, column, Recipe() if column.kind == "image" else None)

    def _read(self, name: str, column: Column, sample: int) -> Any:
        if column.kind == "object" and not column.in_blocks:
            return column.objects(np.array([sample]))[0]
        reader = self._readers.get(column)
        if reader is None or reader.forked:
            fields = [self._field(name, column)]
            namer = functools.partial(name_sample, self._source)
            objects = column.kind == "object"
            reader = Engine([], namer, beside=fields) if objects else Engine(fields, namer)
            self._readers[column] = reader
        try:
            value = reader.load_one(one_item(sample))[0]
        except StorageError:
            if not self._source.repair():
                raise
            value = reader.load_one(one_item(sample))[0]
        if column.kind == "image" and self._source.targets.get(name) == "mask":
            return value[:, :, 0] if value.shape[2] == 1 else value
        return value.item() if isinstance(value, np.integer) else value
