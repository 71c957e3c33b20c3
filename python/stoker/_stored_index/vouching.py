"""What reading needs of a stored index, from the arrays that a dataset's own index keeps of it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from stoker._files import VOUCHER, Vouching
from stoker._remote import Bucket, ChangedError, MissingError, RefusedError, RemoteObject, versions
from stoker._remote.vouched import NoPointsError
from stoker._sources import strings
from stoker._sources.index import Index
from stoker._stored_index.places import Neighbours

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


@dataclass(frozen=True, eq=False)
class RemotePoints:
    """A file of entry points, with the manners of a RemoteObject. It is never looked up. The index
    has its size, its checksum is the disk cache's version, and the records check themselves."""

    source: RemoteObject
    version: str
    missed: set[str]  # shared by a dataset's files, so that one warning does for all

    @property
    def url(self) -> str:
        return self.source.url

    @property
    def size(self) -> int:
        return self.source.size

    def read(self, start: int, end: int, stop: threading.Event | None = None) -> memoryview:
        """Raises NoPointsError if the file is not there as the index describes it."""
        if self.url not in self.missed:
            with suppress(ChangedError, MissingError, RefusedError):
                return self.source.read(start, end, stop)
        if not self.missed:
            logging.getLogger("stoker").warning("%s", describe_missing_points(self.url))
        self.missed.add(self.url)
        raise NoPointsError


def vouching_of(index: Index, groups: Sequence[Neighbours]) -> Vouching | None:
    if "vouchers" not in index.arrays:
        return None
    vouchers = index.arrays["vouchers"].view(VOUCHER)
    facts = index.arrays["shard_facts"].view(SHARD_FACTS)
    paths = [""] * len(facts)
    buckets: dict[int, Bucket] = {}
    for group in groups:
        for shard in group.shards:
            paths[shard.number] = group.folder.path + shard.points_name
            if group.folder.bucket:
                buckets[shard.number] = group.folder.bucket
    if not buckets:
        return Vouching(vouchers, strings.pack(paths))
    missed: set[str] = set()
    points = [
        RemotePoints(RemoteObject(buckets[n], paths[n], size, versions.ANY), f"{digest:x}", missed)
        for n, (size, digest) in enumerate(facts[["points_size", "points_checksum"]].tolist())
    ]
    probes = facts[["probe_start", "probe_size", "probe_checksum"]].tolist()
    return Vouching(vouchers, strings.pack([]), points, probes)
