"""Which bytes of which remote objects a batch's fields are made of."""

from __future__ import annotations

import bisect
import functools
import threading
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from stoker import _cache
from stoker._files import MEMBER_SIZE_BITS, RECORD_WORD, RUN_BYTES, Files, Members
from stoker._remote.bucket import RemoteObject
from stoker._remote.cached import pages_of, stem_of
from stoker._remote.pages import VERSION, Pages, count_pages
from stoker._remote.vouched import Probe
from stoker._source import Column, Indices
from stoker._sources.remote.files import RemoteFiles
from stoker._storage import Storage

# One stored value. The values of one `run` of an object are worth asking for together. The rest is
# the read-ahead's: when it is wanted, and the piece that will hold it at an offset.
# With a stored index, the range begins with a `lead` of headers that must have the `checksum`.
_STORED = ("object", "run", "start", "size", "lead", "checksum")
NEED = np.dtype([(name, "<i8") for name in (*_STORED, "time", "piece", "offset")])
Needs = NDArray[np.void]

# In place of a piece. Nothing is fetched for a value that is local, missing or too large.
NOT_FETCHED, EMPTY, UNPLANNED = -1, -2, -3

# Asks a server for an object's index, on any thread, and gives up once the event is set.
Opening = Callable[[threading.Event], None]


class Finder(Protocol):
    """Objects that are opened only once a sample in them is looked for."""

    def __len__(self) -> int: ...

    def __getitem__(self, number: int) -> RemoteObject: ...

    def known(self) -> Sequence[RemoteObject]: ...

    def openings(self, samples: Indices) -> list[Opening]:
        """What is left to do before these samples can be found."""

    def find(self, samples: Indices) -> tuple[Indices, Indices, Indices]:
        """Each sample's object, and the start and the size of its range."""


class Ranged(Storage):
    @property
    @abstractmethod
    def finder(self) -> Finder: ...

    @property
    def remote(self) -> bool:
        return True


def is_fetched(storage: Storage) -> bool:
    """Whether its values are ranges of remote objects."""
    return storage.remote and not storage.in_blocks


def _record_objects(storage: Storage) -> Sequence[RemoteObject]:
    if isinstance(storage, Members) and storage.objects and storage.vouching:
        return storage.vouching.record_objects
    return ()


def _has_records(column: Column) -> bool:
    return column.kind == "image" and any(map(_record_objects, column.storages))


def _probes(storage: Members) -> dict[int, tuple[int, Probe]]:
    """Those that are left to check, by block, each with where the block's last sample begins."""
    found = {}
    for block, probe in enumerate(storage.vouching.probes if storage.vouching else ()):
        if probe[1] and (samples := int(storage.block_ends[block])):
            first = storage.sample_ends[samples - 2] if samples > 1 else 0
            found[block] = int(storage.members["offset"][first]), probe
    return found


class _Shards:
    """Objects that each have cache files of their own."""

    def __init__(
        self, objects: Sequence[RemoteObject], probes: Mapping[int, tuple[int, Probe]] | None = None
    ) -> None:
        self.objects = objects
        self._pages: dict[int, Pages] = {}
        self.probes = probes or {}

    def pages(self, source: RemoteObject, number: int) -> Pages:
        if number not in self._pages:
            self._pages[number] = pages_of(source, stem_of(source))
        return self._pages[number]

    @functools.cached_property
    def stems(self) -> frozenset[str]:
        return frozenset(map(stem_of, self.objects))


class _Found:
    """As _Shards, for a Finder's."""

    def __init__(self, finder: Finder) -> None:
        self.objects = finder
        self._stems: set[str] = set()

    def pages(self, source: RemoteObject, number: int) -> Pages:
        return pages_of(source, stem_of(source))

    @property
    def stems(self) -> set[str]:
        self._stems.update(map(stem_of, self.objects.known()[len(self._stems) :]))
        return self._stems


class _Folder:
    """Objects that lie end to end in shared cache files, since millions of files would be slow."""

    def __init__(self, files: Files) -> None:
        assert isinstance(files.objects, RemoteFiles)
        self.objects = files.objects
        self.sizes = files.objects.sizes
        self._ends = np.cumsum(count_pages(self.sizes))
        ends = (files.root, files.paths[0], files.paths[len(self.sizes) - 1])
        self._stem = _cache.stem_for(_cache.DATA, VERSION, *ends, len(self.sizes))
        self.stems = frozenset([self._stem])

    def pages(self, source: RemoteObject, number: int) -> Pages:
        return pages_of(source, self._stem, int(self._ends[number - 1]) if number else 0)


_Group = _Shards | _Found | _Folder


def _find_members(
    storage: Members, samples: Indices, records: bool
) -> tuple[Needs, NDArray[np.bool_]]:
    """Each sample's first member with one of the column's tags, or else that member's record of
    entry points; and whether it has one."""
    ends = storage.sample_ends[samples].astype(np.int64)
    starts = np.where(samples > 0, storage.sample_ends[samples - 1].astype(np.int64), 0)
    offsets, packed = storage.members["offset"], storage.members["size_and_tag"]
    chosen, searching = starts.copy(), np.arange(len(samples))
    while len(searching := searching[chosen[searching] < ends[searching]]):
        tags = packed[chosen[searching]] >> np.uint64(MEMBER_SIZE_BITS)
        searching = searching[~np.isin(tags, storage.tags)]
        chosen[searching] += 1
    found = chosen < ends
    chosen = np.where(found, chosen, starts)
    needs = np.zeros(len(samples), NEED)
    needs["object"] = np.searchsorted(storage.block_ends, samples.astype(np.uint64), side="right")
    needs["run"] = offsets[starts] // RUN_BYTES
    needs["start"] = offsets[chosen]
    needs["size"] = np.where(found, packed[chosen] & np.uint64(2**MEMBER_SIZE_BITS - 1), 0)
    if storage.vouching and records:
        vouchers = storage.vouching.vouchers[chosen]
        needs["start"] = vouchers["record_start"].astype(np.int64) * RECORD_WORD
        needs["size"] = np.where(found, vouchers["record_words"].astype(np.int64) * RECORD_WORD, 0)
        # One run's records are too few for a request of their own.
        needs["run"] = needs["start"] // RUN_BYTES
    elif storage.vouching:
        vouchers = storage.vouching.vouchers[chosen]
        needs["lead"], needs["checksum"] = vouchers["lead"], vouchers["checksum"]
    return needs, found


class RemoteColumns:
    """Takes the remote columns among an engine's fields, by their place, and gives all their
    objects one range of numbers. It holds the stems of their cache files. Stored entry points are
    fetched as further fields, whose places follow those of all the real ones."""

    def __init__(self, columns: Mapping[int, Column], field_count: int, max_bytes: int) -> None:
        recorded = {field_count + place: one for place, one in columns.items() if _has_records(one)}
        self.places = [*columns, *recorded]
        self.field_count = 2 * field_count if recorded else field_count
        self._storages = [column.storages for column in (*columns.values(), *recorded.values())]
        self.real = len(columns)
        self._max_bytes = max_bytes
        self._groups: list[_Group] = []
        self._firsts = [0]
        self._group_of: dict[int, int] = {}  # by the identity of its objects
        for storages in self._storages:
            for storage in storages:
                self._add(storage)
        self._finders = [
            {storage.finder for storage in of_source if isinstance(storage, Ranged)}
            for of_source in zip(*self._storages, strict=True)
        ]

    def __contains__(self, stem: object) -> bool:
        return any(stem in group.stems for group in self._groups)

    @property
    def opens_late(self) -> bool:
        return any(self._finders)

    def openings(self, sources: Indices, samples: Indices) -> list[Opening]:
        """These must be done before `needs`."""
        return [
            opening
            for source in np.flatnonzero(np.bincount(sources)).tolist()
            for finder in self._finders[source]
            for opening in finder.openings(samples[sources == source])
        ]

    def needs(self, sources: Indices, samples: Indices) -> Needs:
        """A row for each sample, with a need for each of `places`."""
        needs = np.zeros((len(samples), len(self.places)), NEED)
        needs["piece"] = NOT_FETCHED
        for source in np.flatnonzero(np.bincount(sources)).tolist():
            slots = np.flatnonzero(sources == source)
            for index, storages in enumerate(self._storages):
                records = index >= self.real
                if (_record_objects if records else is_fetched)(storages[source]):
                    needs[slots, index] = self._find(storages[source], samples[slots], records)
        return needs

    def open(self, number: int) -> tuple[RemoteObject, Pages]:
        group, number = self._locate(number)
        source = group.objects[number]
        return source, group.pages(source, number)

    def probe(self, number: int, end: int) -> Probe | None:
        """What is to be checked along with a read of the object up to `end`."""
        group, number = self._locate(number)
        due, probe = (
            group.probes.get(number, (0, None)) if isinstance(group, _Shards) else (0, None)
        )
        return probe if end >= due else None

    def _locate(self, number: int) -> tuple[_Group, int]:
        index = bisect.bisect_right(self._firsts, number) - 1
        return self._groups[index], number - self._firsts[index]

    def _add(self, storage: Storage) -> None:
        if isinstance(storage, Ranged) and id(storage.finder) not in self._group_of:
            self._add_group(_Found(storage.finder))
        if not isinstance(storage, Members | Files) or not storage.objects:
            return
        if id(storage.objects) in self._group_of:
            return
        if isinstance(storage, Files):
            self._add_group(_Folder(storage))
            return
        self._add_group(_Shards(storage.objects, _probes(storage)))
        if records := _record_objects(storage):
            self._add_group(_Shards(records))

    def _add_group(self, group: _Group) -> None:
        self._group_of[id(group.objects)] = len(self._groups)
        self._groups.append(group)
        self._firsts.append(self._firsts[-1] + len(group.objects))

    def _find(self, storage: Storage, samples: Indices, records: bool) -> Needs:
        assert isinstance(storage, Members | Files | Ranged)
        objects = storage.finder if isinstance(storage, Ranged) else storage.objects
        index = self._group_of[id(_record_objects(storage) if records else objects)]
        group = self._groups[index]
        needs, found = np.zeros(len(samples), NEED), np.ones(len(samples), bool)
        if isinstance(group, _Found):
            needs["object"], needs["start"], needs["size"] = group.objects.find(samples)
            needs["run"] = needs["start"] // RUN_BYTES
        elif isinstance(group, _Folder):
            needs["object"], needs["size"] = samples, group.sizes[samples]
        else:
            assert isinstance(storage, Members)
            needs, found = _find_members(storage, samples, records)
        needs["object"] += self._firsts[index]
        wanted = found & (needs["size"] <= self._max_bytes)
        needs["lead"] *= wanted
        needs["start"] -= needs["lead"]
        needs["size"] += needs["lead"]
        needs["piece"] = np.where(wanted, np.where(needs["size"], UNPLANNED, EMPTY), NOT_FETCHED)
        return needs
