"""What `stoker.open` takes from the indexes beside its shards."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._files import MEMBER, VOUCHER
from stoker._parallel import Job
from stoker._sources.tar_listing import TAG_SHIFT, Listing, Role, make_listing
from stoker._sources.tar_samples import Samples
from stoker._sources.tar_shards import Shards
from stoker._stored_index import format
from stoker._stored_index.format import Entry, Table, UnusableError
from stoker._stored_index.index_file import IndexFile, at_once, passes
from stoker._stored_index.places import (
    IndexFolder,
    Neighbours,
    Readable,
    Shard,
    group_by_folder,
    refuse_unfinished,
)
from stoker._stored_index.vouching import SHARD_FACTS, describe_missing_points

# Opening probes about so many remote shards of a folder, and all of them if one of those fails.
# The others are probed when their last sample is read.
_PROBED_AT_FIRST = 16
# One at each end. Reading would never check any further ones.
_USUAL_PROBES = 2

_Listed = list[tuple[Shard, Entry]]


class StoredIndexes:
    """Finds them at once, and reads them only when the cache lacks the dataset's own index."""

    def __init__(self, shards: Shards) -> None:
        self._count = len(shards.paths)
        self.groups = group_by_folder(shards)
        for group in self.groups:
            refuse_unfinished(group.folder)
        self._failures: list[str] = []
        self._files = at_once(self._find, self.groups)
        self._entries: dict[int, Entry] = {}
        self._vouchers: dict[int, tuple[NDArray[np.uint64], NDArray[np.void]]] = {}
        self._probed: set[int] = set()

    @property
    def versions(self) -> list[str | None]:
        """What was made from the indexes is current only while these stay the same."""
        return [f"{file.size} {file.version}" if file else None for file in self._files]

    def listings(self, notes: list[str]) -> dict[int, Listing]:
        """Of the shards that need no scan, by number."""
        found: dict[int, Listing] = {}
        notes += self._failures[:1]
        pairs = zip(self.groups, self._files, strict=True)
        indexed = [(group, file) for group, file in pairs if file]
        for listings, note in at_once(lambda pair: self._read_folder(*pair), indexed):
            found |= listings
            notes += note
        return found

    def vouchers(self, samples: Sequence[Samples]) -> dict[str, NDArray[Any]]:
        """The arrays that `vouching_of` needs, once the listings are grouped into samples."""
        if not self._entries:
            return {}
        parts = []
        facts = np.zeros(self._count, SHARD_FACTS)
        for number, shard in enumerate(samples):
            if entry := self._entries.get(number):
                offsets, vouchers = self._vouchers.pop(number)
                parts.append(vouchers[np.searchsorted(offsets, shard.members["offset"])])
                start, size, checksum = (0, 0, 0) if number in self._probed else entry.probes[-1]
                facts[number] = *entry.points[1:], start, size, checksum % 2**32
            else:
                parts.append(np.zeros(len(shard.members), VOUCHER))
        joined = np.concatenate([part.view(np.uint32) for part in parts])
        return {"vouchers": joined, "shard_facts": facts.view(np.uint64)}

    def _find(self, group: Neighbours) -> Readable | None:
        """A web server may give any answer about a path that it does not know."""
        try:
            return group.folder.find(format.INDEX_NAME)
        except OSError as error:
            self._failures.append(f"the shards were scanned, as no index could be found: {error}")
            return None

    def _read_folder(
        self, group: Neighbours, file: Readable
    ) -> tuple[dict[int, Listing], list[str]]:
        try:
            index = IndexFile(file)
            listed = self._current(group, index)
            listings = self._unpack(listed, index.packed_tables([entry for _, entry in listed]))
        except UnusableError as error:
            newer = isinstance(error, format.NewerError)
            remedy = "upgrade to use it" if newer else "`stoker index` writes it again"
            return {}, [f"{file.url} {error}, so the shards were scanned instead; {remedy}"]
        self._entries |= {shard.number: entry for shard, entry in listed}
        notes = _note_missing_points(group.folder, listed)
        if others := [shard for shard in group.shards if shard.number not in listings]:
            notes.append(
                f"{file.url} does not describe {len(others)} of the shards as they are now, such "
                f"as {others[0].name}, so those were scanned; `stoker index` brings it up to date"
            )
        return listings, notes

    def _current(self, group: Neighbours, index: IndexFile) -> _Listed:
        entries = ((shard, index.entries.get(shard.name)) for shard in group.shards)
        listed = [(shard, each) for shard, each in entries if each and each.size == shard.file.size]
        if group.folder.bucket is None:
            stale = self._probe(listed, remote=False)
        else:
            step = max(len(listed) // _PROBED_AT_FIRST, 1)
            first = [
                (shard, entry)
                for place, (shard, entry) in enumerate(listed)
                if place % step == 0 or len(entry.probes) != _USUAL_PROBES
            ]
            stale = self._probe(first, remote=True)
            if stale or len(listed) < len(group.shards):
                unseen = [pair for pair in listed if pair[0].number not in self._probed]
                stale |= self._probe(unseen, remote=True)
        return [(shard, entry) for shard, entry in listed if shard.number not in stale]

    def _probe(self, listed: _Listed, remote: bool) -> set[int]:
        """The numbers of those that fail."""
        probes = [(shard, probe) for shard, entry in listed for probe in entry.probes]
        if remote:
            passed = at_once(lambda pair: passes(pair[0].file, pair[1]), probes)
        else:
            passed = [passes(shard.file, probe) for shard, probe in probes]
        self._probed.update(shard.number for shard, _ in listed)
        return {shard.number for (shard, _), good in zip(probes, passed, strict=True) if not good}

    def _unpack(self, listed: _Listed, tables: Sequence[memoryview]) -> dict[int, Listing]:
        def unpack(place: int) -> tuple[int, Listing]:
            shard, entry = listed[place]
            table = format.unpack_table(entry, tables[place])
            self._vouchers[shard.number] = _vouchers_by_offset(table.rows)
            job.advance(1)
            return shard.number, make_listing(shard.shown, _as_parsed(table), table.names)

        with Job("Reading the index", len(listed), " shards") as job:
            return dict(job.map(unpack, range(len(listed))))


def _as_parsed(table: Table) -> NDArray[np.void]:
    """The members as the tar parser would list them, with this version's roles for their names."""
    rows, names = table.rows, table.names
    roles = np.frombuffer(_core.tar_roles(names.text.data, names.ends.data), np.uint8).copy()
    links = rows["kind"] == format.LINK_WITHOUT_DATA
    roles[(rows["kind"] == format.FOLDER) & (roles != Role.JUNK)] = Role.FOLDER
    roles[links & (roles == Role.DATA)] = Role.OTHER
    roles[links & (roles == Role.NOTE)] = Role.JUNK
    members = np.empty(len(rows), MEMBER)
    members["offset"] = np.where(links, 0, rows["offset"])
    members["size_and_tag"] = rows["size"] | roles.astype(np.uint64) << TAG_SHIFT
    return members


def _vouchers_by_offset(rows: NDArray[np.void]) -> tuple[NDArray[np.uint64], NDArray[np.void]]:
    order = np.argsort(rows["offset"], kind="stable")
    vouchers = np.empty(len(rows), VOUCHER)
    for name in VOUCHER.names or ():
        vouchers[name] = rows[name][order]
    return rows["offset"][order], vouchers


def _note_missing_points(folder: IndexFolder, listed: _Listed) -> list[str]:
    """Remote ones are missed when they are first wanted."""
    for shard, entry in listed if folder.bucket is None else ():
        if entry.points.size:
            found = folder.find(shard.points_name)
            if not found or found.size != entry.points.size:
                return [describe_missing_points(folder.show(shard.points_name))]
    return []
