"""Labels for the pictures in archives of class folders."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stoker._source import Indices
from stoker._sources import strings
from stoker._sources.class_folders import Folder, find_classes
from stoker._sources.tar_listing import Listing, Part, group
from stoker._sources.tar_samples import Samples

_NO_CLASS = -1


@dataclass(frozen=True, eq=False)
class Labelled:
    listings: list[Listing]  # the pictures that are samples
    classes: list[str] | None
    labels: Indices


def split_folder(path: str) -> Folder:
    return tuple(part for part in path.split("/") if part not in ("", "."))


def label_by_folder(listings: Sequence[Listing], notes: list[str]) -> Labelled:
    """Numbers the classes of all shards together, in the order of their names."""
    listings = [listing.only(listing.pictures) for listing in listings]
    groups = [group(listing.names, Part.FOLDER) for listing in listings]
    folders = [list(map(split_folder, strings.unpack(table))) for _, table in groups]
    places = find_classes([set(found) for found in folders if found], listings[0].shard, notes)
    if not places:
        return Labelled(listings, None, np.empty(0, np.int64))
    filled = {place[-1] for place in places.values()}
    empty = _siblings(listings, places) - filled
    if empty:
        notes.append(
            f"{listings[0].shard}: folders without pictures still have a class number: "
            f"{', '.join(sorted(empty)[:5])}; leave them out of the archive if they are not classes"
        )
    classes = sorted(filled | empty)
    numbers = {name: number for number, name in enumerate(classes)}
    label_of = {folder: numbers[place[-1]] for folder, place in places.items()}
    labels = [
        np.array([label_of.get(folder, _NO_CLASS) for folder in found], np.int64)[members]
        for found, (members, _) in zip(folders, groups, strict=True)
    ]
    kept = [one.only(found != _NO_CLASS) for one, found in zip(listings, labels, strict=True)]
    joined = np.concatenate(labels)
    if loose := np.count_nonzero(joined == _NO_CLASS):
        notes.append(
            f"{listings[0].shard}: pictures outside the class folders are left out ({loose}); "
            'layout="webdataset" keeps them, and takes no labels from folders'
        )
    return Labelled(kept, classes, joined[joined != _NO_CLASS])


def one_sample_each(listing: Listing) -> Samples:
    numbers, distinct = group(listing.names, Part.NAME)
    count = len(numbers)
    if len(distinct) < count:
        name = listing.names[int(np.argmax(numbers != np.arange(count)))]
        raise ValueError(
            f"{listing.shard}: {name} is in the archive twice, as after tar --append or --update; "
            "make the archive afresh"
        )
    return Samples(listing.names, np.arange(1, count + 1, dtype=np.uint64), listing.members, {})


def _siblings(listings: Sequence[Listing], places: dict[Folder, Folder]) -> set[str]:
    """The folders beside the classes. An empty class keeps its number, as it does on disk."""
    parents = {place[:-1] for place in places.values()}
    wrappers = {parent[:end] for parent in parents for end in range(len(parent) + 1)}
    listed = {split_folder(path) for one in listings for path in strings.unpack(one.directories)}
    listed |= {folder[:end] for folder in listed for end in range(len(folder))}
    return {
        folder[-1]
        for folder in listed - wrappers
        if folder[:-1] in parents and not folder[-1].startswith(".")
    }
