"""Storages whose values are files, or members of shards."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._remote import RemoteObject
from stoker._storage import FETCHED, FILES, MEMBERS, Described, Indices, Storage

# The layouts of stoker_stamp and stoker_member.
STAMP = np.dtype([("size", "<u8"), ("modified_ns", "<i8")])
MEMBER = np.dtype([("offset", "<u8"), ("size_and_tag", "<u8")])
MEMBER_SIZE_BITS = 48
# The layout of stoker_voucher, whose records are counted in words.
VOUCHER = np.dtype([(name, "<u4") for name in ("lead", "checksum", "record_start", "record_words")])
RECORD_WORD = 8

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

    of_files = True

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

    @property
    def member_tags(self) -> tuple[int, ...]:
        return self.tags

    def tags_of(self, sample: int) -> list[int]:
        """Of all the sample's members, whichever column each is for."""
        start = self.sample_ends[sample - 1] if sample else 0
        members = self.members[start : self.sample_ends[sample]].tolist()
        return [size_and_tag >> MEMBER_SIZE_BITS for _, size_and_tag in members]

    def holds(self, sample: int) -> bool:
        return any(tag in self.tags for tag in self.tags_of(sample))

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

    of_files = True
    file_a_sample = True

    def describe(self, as_image: bool) -> Described:
        if self.remote:
            return FETCHED, len(self.paths), ()
        return FILES, len(self.paths), (os.fsencode(self.root), self.paths.describe())

    @property
    def remote(self) -> bool:
        return self.objects is not None


@dataclass(frozen=True, eq=False)
class Streamed(Storage):
    """Members of shards that are being read from front to back; see _stream/shelf.py."""

    column: int
    tags: tuple[str, ...]
    has_member: Callable[[int], bool]

    of_files = True
    keeps_entry_points = False

    def describe(self, as_image: bool) -> Described:
        return FETCHED, sys.maxsize, ()

    @property
    def member_tags(self) -> tuple[str, ...]:
        return self.tags

    def holds(self, sample: int) -> bool:
        return self.has_member(sample)
