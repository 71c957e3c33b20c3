"""What every kind of stored data looks like to the rest of the package."""

from __future__ import annotations

import functools
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import CORE_DTYPES
from stoker._remote import RemoteObject, is_url
from stoker._storage import FETCHED, FILES, MAPPED, MEMBERS, VALUES, Dense, Described, Row, Storage

# The layouts of stoker_stamp and stoker_member.
STAMP = np.dtype([("size", "<u8"), ("modified_ns", "<i8")])
MEMBER = np.dtype([("offset", "<u8"), ("size_and_tag", "<u8")])
MEMBER_SIZE_BITS = 48
# The layout of stoker_voucher, whose records are counted in words.
VOUCHER = np.dtype([(name, "<u4") for name in ("lead", "checksum", "record_start", "record_words")])
RECORD_WORD = 8

Indices = NDArray[np.int64]

# The fields that every dataset has.
IDENTITY = ("key", "index")

# The samples that begin in one such stretch of a shard are a run. Saved states rely on this.
# Shuffled by runs, a job is in the middle of up to 768 runs (192 streams x a window of 4), which
# are divided among its ranks, and a batch of n samples touches at most n runs.
RUN_BYTES = 2**20


@dataclass(frozen=True, eq=False)
class Strings:
    """Many names in two arrays, which may be mapped from a file."""

    text: NDArray[np.uint8]
    ends: NDArray[np.uint64]

    @classmethod
    def pack(cls, names: Sequence[bytes]) -> Strings:
        lengths = np.fromiter(map(len, names), np.uint64, len(names))
        return cls(np.frombuffer(b"".join(names), np.uint8), np.cumsum(lengths, dtype=np.uint64))

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: int) -> str:
        start = self.ends[index - 1] if index else 0
        return os.fsdecode(self.text[start : self.ends[index]].tobytes())

    def describe(self) -> tuple[Any, ...]:
        return self.text, self.ends, len(self)


@dataclass(frozen=True, eq=False)
class Vouching:
    """What a stored index adds to Members."""

    vouchers: NDArray[np.void]  # one a member
    record_paths: Strings  # one a local block
    # One a remote block: its file of records, and the start, size and checksum of a range that is
    # to be checked along with its last sample.
    record_objects: Sequence[Any] = ()
    probes: Sequence[tuple[int, int, int]] = ()


@dataclass(frozen=True, eq=False)
class Members(Storage):
    """Ranges of large files; see stoker_members in stoker.h."""

    paths: Strings
    stamps: NDArray[np.void]
    block_ends: NDArray[np.uint64]
    sample_ends: NDArray[np.uint64]
    members: NDArray[np.void]
    tags: tuple[int, ...]
    mapped: bool
    # For remote data, each block's object. Its path is then a URL to show, and its time is 0.
    objects: Sequence[RemoteObject] | None = None
    vouching: Vouching | None = None

    def describe(self, as_image: bool) -> Described:
        if self.remote:
            return FETCHED, len(self.sample_ends), ()
        vouching = self.vouching
        details = (
            self.paths.describe(),
            self.stamps,
            self.block_ends,
            self.sample_ends,
            self.members,
            np.array(self.tags, np.uint16),
            len(self.tags),
            self.mapped,
            *((vouching.vouchers, vouching.record_paths.describe()) if vouching else ()),
        )
        return MEMBERS, len(self.sample_ends), details

    @property
    def remote(self) -> bool:
        return self.objects is not None

    def holds(self, sample: int) -> bool:
        start = self.sample_ends[sample - 1] if sample else 0
        packed = self.members["size_and_tag"][start : self.sample_ends[sample]].tolist()
        return any(value >> MEMBER_SIZE_BITS in self.tags for value in packed)

    def run_ends(self) -> Indices:
        """As `Source.run_ends`. The same for every column of a source."""
        stretches = self.members["offset"][self.sample_ends[:-1]] // RUN_BYTES
        is_end = np.ones(len(self.sample_ends) + 1, bool)
        is_end[1:-1] = np.diff(stretches, prepend=self.members["offset"][:1] // RUN_BYTES) != 0
        is_end[self.block_ends] = True
        is_end[0] = False
        return np.flatnonzero(is_end)


@dataclass(frozen=True, eq=False)
class Files(Storage):
    """One file a sample. Its path is the root followed by its entry, with nothing between."""

    root: str
    paths: Strings
    # For remote data, each sample's object. Its path is then a URL to show.
    objects: Sequence[RemoteObject] | None = None

    def describe(self, as_image: bool) -> Described:
        if self.remote:
            return FETCHED, len(self.paths), ()
        return FILES, len(self.paths), (os.fsencode(self.root), self.paths.describe())

    @property
    def remote(self) -> bool:
        return self.objects is not None


@dataclass(frozen=True, eq=False)
class Values(Storage):
    """One Python value a sample."""

    values: Sequence[Any]

    def describe(self, as_image: bool) -> Described:
        if not self.holds_pixels:
            # bytes() copies only what could be resized while a worker reads it.
            return VALUES, len(self.values), (tuple(map(bytes, self.values)), None)
        images = tuple(map(np.ascontiguousarray, self.values))
        shapes = [(*image.shape, CORE_DTYPES[image.dtype]) for image in images]
        return VALUES, len(images), (images, np.array(shapes, np.int32).reshape(len(images), 4))

    @property
    def in_memory(self) -> Sequence[Any]:
        return self.values

    @property
    def holds_pixels(self) -> bool:
        return len(self.values) > 0 and isinstance(self.values[0], np.ndarray)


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


@dataclass(frozen=True, eq=False)
class Mapped(Storage):
    """Nothing is stored: a loader's map gives each value."""

    may_agree: bool = False  # whether pictures of one size are to make one array

    keeps_entry_points = False

    def describe(self, as_image: bool) -> Described:
        return MAPPED, sys.maxsize, ()


@dataclass(frozen=True, eq=False)
class Streamed(Storage):
    """Members of shards that are being read from front to back; see _stream/shelf.py."""

    column: int
    tags: tuple[str, ...]
    has_member: Callable[[int], bool]

    keeps_entry_points = False

    def describe(self, as_image: bool) -> Described:
        return FETCHED, sys.maxsize, ()

    def holds(self, sample: int) -> bool:
        return self.has_member(sample)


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
        return any(isinstance(each, Members | Files | Streamed) for each in self.storages)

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
    # Why a field that users would expect, such as "image" or "label", is not there.
    absent: Mapping[str, str]
    classes: tuple[str, ...] | None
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
