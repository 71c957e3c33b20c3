"""Whether shards hold WebDataset samples or class folders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np

from stoker._sources import strings
from stoker._sources.tar_classes import split_folder
from stoker._sources.tar_listing import Listing, Part, group
from stoker._sources.tar_samples import MAX_FIELDS

Layout = Literal["webdataset", "folders"]


def choose_layout(listings: Sequence[Listing], notes: list[str]) -> Layout:
    """Pictures in folders are class folders, unless all keys repeat one set of extensions."""
    if not all(listing.pictures.all() for listing in listings):
        return "webdataset"
    listings = [listing.only(listing.keyed) for listing in listings]
    folders = {
        split_folder(folder)
        for listing in listings
        for folder in strings.unpack(group(listing.names, Part.FOLDER)[1])
    }
    if () in folders:
        return "webdataset"
    keys, counts = _count_extensions(listings)
    common = sorted(extension for extension, count in counts.items() if 2 * count > keys)
    if len(common) < 2:
        return "folders"
    uniform = min(counts.values()) >= keys
    layout: Layout = "webdataset" if uniform else "folders"
    # With one folder there are no classes to tell apart, so repeating keys leave no doubt.
    if not (uniform and keys > 1 and len(folders) == 1):
        notes.append(
            f"{listings[0].shard} can be read both ways: as WebDataset samples with the fields "
            f'{" and ".join(common[:4])} (layout="webdataset"), or as pictures labelled by their '
            f'folders (layout="folders"). It was read as "{layout}"; pass layout= to choose'
        )
    return layout


def _count_extensions(listings: Sequence[Listing]) -> tuple[int, Counter[str]]:
    """How many keys there are, and how often each extension occurs, if they could be fields."""
    keys = 0
    counts: Counter[str] = Counter()
    for listing in listings:
        numbers, table = group(listing.names, Part.EXTENSION)
        if len(table) <= MAX_FIELDS:
            occurrences = np.bincount(numbers).tolist()
            counts.update(dict(zip(strings.unpack(table), occurrences, strict=True)))
        if max(len(table), len(counts)) > MAX_FIELDS:
            return 0, Counter()
        keys += len(group(listing.names, Part.KEY)[1])
    return keys, counts
