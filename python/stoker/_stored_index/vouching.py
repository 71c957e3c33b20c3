"""What reading needs of a stored index, from the arrays that a dataset's own index keeps of it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from stoker._remote import ChangedError, MissingError, RemoteObject
from stoker._remote.vouched import NoPointsError
from stoker._source import VOUCHER, Vouching
from stoker._sources import strings
from stoker._sources.index import Index
from stoker._stored_index.places import IndexFolder, Neighbours, Shard

# One a shard, and zeros for one that was scanned. The probe is the one that opening left out.
SHARD_FACTS = np.dtype(
    [
        (name, "<u8")
        for name in (
            "points_size",
            "points_checksum",
            "probe_start",
            "probe_size",
            "probe_checksum",
        )
    ]
)


def describe_missing_points(shown: str) -> str:
    return (
        f"{shown} is missing or is not the index's, which only slows the first epoch; "
        "`stoker index` writes it again"
    )


@dataclass(eq=False)
class RemotePoints:
    """A file of entry points, with the manners of a RemoteObject. The index gives its size and
    version, so it is only looked for once the disk cache lacks some of it."""

    folder: IndexFolder
    name: str
    size: int
    version: str
    # Shared by a dataset's files, so that one warning does for all.
    missed: set[str]
    _found: list[RemoteObject] = field(default_factory=list)

    @property
    def url(self) -> str:
        return self.folder.show(self.name)

    def read(self, start: int, end: int, stop: threading.Event | None = None) -> memoryview:
        """Raises NoPointsError if the file is not there as the index describes it."""
        if not self._found and self.url not in self.missed:
            found = self.folder.find(self.name, stop)
            if isinstance(found, RemoteObject) and found.size == self.size:
                self._found[:] = [found]
        for found in self._found[:1]:
            with suppress(ChangedError, MissingError):
                return found.read(start, end, stop)
        self._found.clear()
        if not self.missed:
            logging.getLogger("stoker").warning("%s", describe_missing_points(self.url))
        self.missed.add(self.url)
        raise NoPointsError


def vouching_of(index: Index, groups: Sequence[Neighbours]) -> Vouching | None:
    if "vouchers" not in index.arrays:
        return None
    vouchers = index.arrays["vouchers"].view(VOUCHER)
    facts = index.arrays["shard_facts"].view(SHARD_FACTS)
    pairs = ((group.folder, shard) for group in groups for shard in group.shards)
    placed: list[tuple[IndexFolder, Shard]] = sorted(pairs, key=lambda pair: pair[1].number)
    if groups[0].folder.bucket is None:
        paths = (folder.show(shard.points_name) for folder, shard in placed)
        return Vouching(vouchers, strings.pack(paths))
    missed: set[str] = set()
    points = [
        RemotePoints(folder, shard.points_name, size, f"{checksum:016x}", missed)
        for (folder, shard), (size, checksum, *_) in zip(placed, facts.tolist(), strict=True)
    ]
    probes = [(start, size, checksum % 2**32) for _, _, start, size, checksum in facts.tolist()]
    return Vouching(vouchers, strings.pack([]), points, probes)
