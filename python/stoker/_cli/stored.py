"""What a column stores, told from the index or read as plain bytes, without an engine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker._files import MEMBER_SIZE_BITS, Files, Members
from stoker._remote.vouched import check_leads
from stoker._source import Column, Indices, Source
from stoker._stored_index.places import LocalFile

if TYPE_CHECKING:
    from stoker._remote import RemoteObject

# So many members are looked at in one step, which bounds the memory for a huge index.
_MEMBERS_AT_ONCE = 1 << 20


def named_columns(source: Source) -> dict[Column, list[str]]:
    """Each column once, with all of its names. "image" and "label" come first."""
    names: dict[Column, list[str]] = {}
    for name in sorted(source.columns, key=lambda name: (name != "image", name != "label")):
        names.setdefault(source.columns[name], []).append(name)
    return names


def is_remote(source: Source) -> bool:
    return any(each.remote for column in source.columns.values() for each in column.storages)


def pick_samples(size: int, count: int, seed: int = 0) -> Indices:
    """At random, and in the order of storage."""
    return np.sort(np.random.default_rng(seed).choice(size, min(size, count), replace=False))


def _own_members(storage: Members, first: int, end: int) -> tuple[Indices, Indices]:
    packed: NDArray[Any] = storage.members["size_and_tag"][first:end]
    own = np.flatnonzero(np.isin(packed >> np.uint64(MEMBER_SIZE_BITS), storage.tags))
    return own + first, (packed[own] & np.uint64(2**MEMBER_SIZE_BITS - 1)).astype(np.int64)


def members_of(storage: Members) -> Iterator[tuple[Indices, Indices]]:
    """The numbers and sizes of the column's members, in pieces that are not empty."""
    for first in range(0, len(storage.members), _MEMBERS_AT_ONCE):
        numbers, sizes = _own_members(storage, first, first + _MEMBERS_AT_ONCE)
        if len(numbers):
            yield numbers, sizes


def holders_of(storage: Members) -> Indices:
    """The samples that have a member for the column."""
    held = np.zeros(len(storage.sample_ends), bool)
    for numbers, _ in members_of(storage):
        held[np.searchsorted(storage.sample_ends, numbers.astype(np.uint64), side="right")] = True
    return np.flatnonzero(held)


@dataclass(frozen=True)
class Extent:
    """Where one value lies."""

    path: str
    remote: RemoteObject | None
    start: int
    size: int
    # What a stored index says of the bytes before it.
    lead: int = 0
    checksum: int = 0

    def read(self, most: int | None = None) -> bytes:
        size = self.size if most is None else min(self.size, most)
        file = self.remote or LocalFile(self.path, self.start + size)
        data = file.read(self.start - self.lead, self.start + size) if self.lead + size else b""
        if self.lead:
            leads = np.array([[self.lead], [self.checksum]])
            check_leads(file.url, memoryview(data), np.array([0]), leads)
        return bytes(data[self.lead :])


def extent_of(storage: Members | Files, sample: int) -> Extent | None:
    """None if the sample lacks the member."""
    if isinstance(storage, Files):
        path = storage.root + storage.paths[sample]
        remote = storage.objects[sample] if storage.objects else None
        return Extent(path, remote, 0, remote.size if remote else os.stat(path).st_size)
    first, end = int(storage.sample_ends[sample - 1]) if sample else 0, storage.sample_ends[sample]
    for number, (offset, packed) in enumerate(storage.members[first:end].tolist(), first):
        tag, size = divmod(packed, 2**MEMBER_SIZE_BITS)
        if tag in storage.tags:
            block = int(storage.block_ends.searchsorted(np.uint64(sample), side="right"))
            remote = storage.objects[block] if storage.objects else None
            lead = storage.vouching.vouchers[number].item()[:2] if storage.vouching else ()
            return Extent(storage.paths[block], remote, offset, size, *lead)
    return None
