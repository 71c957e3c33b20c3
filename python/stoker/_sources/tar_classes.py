"""Labels for the pictures in archives of class folders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stoker._source import Indices
from stoker._sources import strings
from stoker._sources.names import shared_depth
from stoker._sources.tar_listing import Listing, Part, group
from stoker._sources.tar_samples import Samples

Folder = tuple[str, ...]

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
    places = _find_classes([set(found) for found in folders if found], listings[0].shard, notes)
    if not places:
        return Labelled(listings, None, np.empty(0, np.int64))
    classes = sorted({place[-1] for place in places.values()} | _siblings(listings, places))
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
            f"{listings[0].shard}: pictures outside the class folders are left out ({loose})"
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


def _find_classes(shards: list[set[Folder]], name: str, notes: list[str]) -> dict[Folder, Folder]:
    """For each folder of pictures in a class, the class's own folder."""
    everywhere = set().union(*shards)
    if len(everywhere) <= 1:
        return {folder: folder for folder in everywhere if folder}
    # What remains of each folder once those that merely wrap the classes are taken off.
    common = shared_depth(everywhere)
    rest = {folder: folder[common:] for folder in everywhere if folder[common:]}
    while wrappers := _find_wrappers(shards, rest, name, notes):
        rest = {folder: left[1:] if left[0] in wrappers else left for folder, left in rest.items()}
        if min(map(len, rest.values())) > 1 and len({left[0] for left in rest.values()}) == 1:
            rest = {folder: left[1:] for folder, left in rest.items()}
    return {folder: folder[: len(folder) - len(left) + 1] for folder, left in rest.items()}


def _find_wrappers(
    shards: list[set[Folder]], rest: dict[Folder, Folder], name: str, notes: list[str]
) -> set[str]:
    """The top folders that are not classes, although they differ."""
    tops = {left[0] for left in rest.values()}
    with_pictures = {left[0] for left in rest.values() if len(left) == 1}
    pairs = {left[:2] for left in rest.values() if left[0] not in with_pictures}
    if with_pictures:
        # One shard has cat/, another has train/cat/.
        return {top for top, inner in pairs if inner in with_pictures}
    if len({left[1:] for left in rest.values()}) < 2:
        # cat/images/ and dog/images/.
        return set()
    if all(len({rest[folder][0] for folder in shard if folder in rest}) <= 1 for shard in shards):
        # Each shard has a top folder of its own: part0/cat/ and part1/dog/.
        return tops
    occurrences = Counter(inner for _, inner in pairs)
    if len(occurrences) > 1 and max(occurrences.values()) > 1:
        notes.append(
            f"{name}: the folders {', '.join(sorted(tops)[:4])} have subfolders of the same names. "
            "Those subfolders were taken as the classes, and all their pictures as one dataset"
        )
        return tops
    return set()


def _siblings(listings: Sequence[Listing], places: dict[Folder, Folder]) -> set[str]:
    """The folders beside the classes. An empty class keeps its number, as it does on disk."""
    parents = {place[:-1] for place in places.values()}
    wrappers = {parent[:end] for parent in parents for end in range(len(parent) + 1)}
    listed = {split_folder(path) for one in listings for path in strings.unpack(one.directories)}
    return {
        folder[-1]
        for folder in listed - wrappers
        if folder[:-1] in parents and not folder[-1].startswith(".")
    }
