"""What lies among the pictures of all shards: their sidecars, and files of no sample."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from stoker._parallel import Job
from stoker._sources import strings
from stoker._sources.tar_listing import Listing, Mask, Part, count_suffixes, group, shared_with


@dataclass(eq=False)
class Census:
    pictures: int = 0
    picture_keys: int = 0
    # The other members by suffix: those that share a picture's key, and those that do not.
    sidecars: Counter[str] = field(default_factory=Counter)
    apart: Counter[str] = field(default_factory=Counter)


def take_census(listings: Sequence[Listing], job: Job) -> Census:
    total = Census()
    for one in job.map(_count, listings):
        total.pictures += one.pictures
        total.picture_keys += one.picture_keys
        total.sidecars.update(one.sidecars)
        total.apart.update(one.apart)
    return total


def drop_strays(listings: list[Listing], census: Census, notes: list[str]) -> None:
    """Takes out odd files among more numerous pictures, such as labels.csv.

    A sample that has lost its picture is not odd, because its other suffixes also occur beside
    pictures. It stays, and fails when it is read.
    """
    if census.apart.keys() <= census.sidecars.keys():
        return
    strays = [find_odd(listing, census) for listing in listings]
    if sum(map(np.count_nonzero, strays)) >= census.pictures:
        return
    emptied = [one for one, odd in zip(listings, strays, strict=True) if len(odd) and odd.all()]
    if emptied:
        notes.append(
            f"{emptied[0].shard} has no pictures, unlike other shards, and its files are left out; "
            'layout="webdataset" keeps them'
        )
    for number, odd in enumerate(strays):
        listings[number] = listings[number].only(~odd)


def note_links(listings: Sequence[Listing], notes: list[str]) -> None:
    """On disk such a link could be a whole class."""
    if first := next((listing for listing in listings if listing.links), None):
        count = sum(len(listing.links) for listing in listings)
        notes.append(
            f"{first.shard}: links that do not lead to a file in the archive are left out "
            f"({count}), such as {first.links[0]}; tar --dereference stores what they lead to"
        )


def _count(listing: Listing) -> Census:
    keys, _ = group(listing.names, Part.KEY)
    beside = shared_with(keys, listing.pictures)
    return Census(
        int(np.count_nonzero(listing.pictures)),
        int(np.count_nonzero(np.bincount(keys[listing.pictures]))),
        count_suffixes(strings.select(listing.names, beside & ~listing.pictures)),
        count_suffixes(strings.select(listing.names, ~beside)),
    )


def find_odd(listing: Listing, census: Census) -> Mask:
    suffixes, table = group(listing.names, Part.SUFFIX)
    usual = np.array([suffix in census.sidecars for suffix in strings.unpack(table)], bool)
    return ~shared_with(group(listing.names, Part.KEY)[0], usual[suffixes] | listing.pictures)
