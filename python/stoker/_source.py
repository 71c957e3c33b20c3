"""What every kind of stored data looks like to the rest of the package."""

from __future__ import annotations

import functools
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker._files import Members
from stoker._remote import is_url
from stoker._storage import Dense, Row, Storage
from stoker._storage import Indices as Indices

# The fields that every dataset has.
IDENTITY = ("key", "index")

# Gives each sample's source, and its number there.
Find = Callable[[Indices], tuple[Indices, Indices]]


@dataclass(frozen=True, eq=False)
class Joined:
    """A column of each of several sources. They are of one kind, except that arrays of int64 may
    stand among integers."""

    columns: tuple[Column, ...]
    cache_keys: tuple[tuple[str, ...], ...]
    find: Find

    def column(self) -> Column:
        first = next((each for each in self.columns if each.kind != "array"), self.columns[0])
        if first.kind != "integer" and any(each.kind != first.kind for each in self.columns):
            raise ValueError("the parts of the mix store a target in forms that are read unalike")
        return Column(first.kind, self, first.gzipped, first.content)


# How a stored value is read:
#   image    encoded bytes, which may be Ragged; or pixels (uint8, uint16 or float32) in an NHWC
#            array or in Values of HWC arrays
#   integer, text, json, npy, bytes    the bytes of a member or a file
#   array    a row of an array of numbers, in native byte order
#   object   an element of Values, handed over as it is; or a target's Ragged rows
Kind = Literal["image", "integer", "text", "json", "npy", "bytes", "array", "object"]

# What an image column's encoded bytes hold, in the order of stoker_content.
Content = Literal["picture", "mask", "object planes", "object classes"]
CONTENTS: tuple[Content, ...] = ("picture", "mask", "object planes", "object classes")


@dataclass(frozen=True, eq=False)
class Column:
    """One field of every sample. Two names for the same data share one Column object."""

    kind: Kind
    storage: Storage | Joined | NDArray[Any]  # an array is short for Dense
    gzipped: bool = False  # only for integer, text, json and npy
    content: Content = "picture"
    # For an image: the height and width that each sample's annotations are for, or zeros.
    annotated_sides: NDArray[np.int32] | None = None
    # For objects: the names of the fields that each hold a part of them.
    parts: tuple[str, ...] = ()

    @property
    def storages(self) -> list[Storage]:
        """One for each source."""
        storage = self.storage
        if isinstance(storage, Joined):
            return [piece.storages[0] for piece in storage.columns]
        return [Dense(storage) if isinstance(storage, np.ndarray) else storage]

    @property
    def row(self) -> Row | None:
        """The form that all its values have, if they are arrays."""
        rows = {storage.row for storage in self.storages}
        return rows.pop() if len(rows) == 1 else None

    @functools.cached_property
    def of_files(self) -> bool:
        """Whether some of its values are files or members of shards."""
        return any(each.of_files for each in self.storages)

    @property
    def file_a_sample(self) -> bool:
        return all(each.file_a_sample for each in self.storages)

    @property
    def in_blocks(self) -> bool:
        return any(each.in_blocks for each in self.storages)

    def changed(self, change: Callable[[Column], Column]) -> Column:
        """With the change made to each source's column."""
        if not isinstance(self.storage, Joined):
            return change(self)
        return replace(self.storage, columns=tuple(map(change, self.storage.columns))).column()

    def holds(self, sample: int) -> bool:
        ((storage, number),) = self.find(np.array([sample]))
        return storage.holds(number)

    def find(self, samples: Indices) -> list[tuple[Storage, int]]:
        """Each sample's storage, and its number there."""
        storages = self.storages
        if not isinstance(self.storage, Joined):
            return [(storages[0], sample) for sample in samples.tolist()]
        sources, numbers = (found.tolist() for found in self.storage.find(samples))
        return list(zip(map(storages.__getitem__, sources), numbers, strict=True))

    def objects(self, samples: Indices) -> list[Any]:
        """The values of a column of objects that are in memory."""
        return [storage.item(number) for storage, number in self.find(samples)]


class Source(ABC):
    """Samples numbered from 0. The fields "key" and "index" are added above this."""

    size: int
    columns: Mapping[str, Column]
    # The columns of a batch when the user names none.
    default_fields: tuple[str, ...]
    # The fields with values that such a batch does not hold under any name. A stream adds those
    # that it meets after its first samples.
    unbatched: Sequence[str] = ()
    # Why a field that users would expect, such as "image" or "label", is not there.
    absent: Mapping[str, str]
    classes: tuple[str, ...] | None
    # Likewise for each field that is known to number classes, whether or not it is the label.
    field_classes: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    # The names along the axis of "keypoints", where the data has them.
    joints: tuple[str, ...] = ()
    # False if a sample's key is only its number.
    has_keys = True
    # How many files or members were not taken as data, by extension.
    ignored: Mapping[str, int]
    # Tells this data from other data, and stays the same when it is copied or moved.
    fingerprint: str
    # The fields that are known to follow the image, as a loader's `targets` would name them.
    targets: Mapping[str, Any] = MappingProxyType({})
    # The fields that no column holds: "key", and those that `numbers` gives.
    identity: tuple[str, ...] = IDENTITY

    def column(self, name: str) -> Column:
        if name in self.columns:
            return self.columns[name]
        reason = f": {self.absent[name]}" if name in self.absent else ""
        known = ", ".join(map(repr, dict.fromkeys((*self.columns, *self.identity))))
        raise ValueError(f"the data has no field {name!r}{reason}; its fields are {known}")

    def cache_key(self, column: Column) -> tuple[str, ...]:
        """Tells one of its columns from all others, across runs."""
        names = sorted(name for name, other in self.columns.items() if other is column)
        # Two copies of a folder, one of them resized, have one fingerprint but different places.
        place = self.locate(0)
        return self.fingerprint, place if is_url(place) else os.path.abspath(place), *names

    def numbers(self, name: str, samples: Indices) -> Indices:
        """The samples' "index", or another field of their identity that is a number."""
        return samples.copy()

    @property
    def shards(self) -> Members | None:
        """Where the samples are, if that is in shards of its own. A mix has none."""
        storages = (column.storage for column in self.columns.values())
        return next((storage for storage in storages if isinstance(storage, Members)), None)

    @property
    def has_runs(self) -> bool:
        return self.shards is not None

    @property
    def has_remote_runs(self) -> bool:
        return self.shards is not None and bool(self.shards.objects)

    def fingerprint_of(self, taken: Indices | None) -> tuple[str, Indices | None]:
        """What a saved state knows these samples, or all of them, by."""
        return self.fingerprint, taken

    def run_ends(self) -> Indices:
        """A fixed partition into runs of neighbours, as the sample after each run. A run lies in
        one shard, and has about RUN_BYTES or one larger sample. Outside shards, each sample is a
        run. This reads the whole index, so keep the result."""
        return np.arange(1, self.size + 1) if self.shards is None else self.shards.run_ends()

    @abstractmethod
    def keys(self, samples: Indices) -> list[str]:
        """The samples' names."""

    @abstractmethod
    def locate(self, sample: int) -> str:
        """The shard or file that holds a sample, as the user knows it, for messages."""

    def repair(self) -> bool:
        """Remakes files of ours that were deleted from the cache; true if reading may now work."""
        return False


def name_sample(source: Source, sample: int, field: str) -> str:
    key = source.keys(np.array([sample]))[0]
    return f"field {field!r} of sample {key!r} in {source.locate(sample)}"
