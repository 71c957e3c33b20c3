"""Whether shards hold WebDataset samples or class folders."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from stoker._sources import strings
from stoker._sources.names import kind_of
from stoker._sources.tar_classes import split_folder
from stoker._sources.tar_listing import Listing, Part, group
from stoker._sources.tar_samples import MAX_FIELDS, Samples
from stoker._sources.tar_strays import Census

Layout = Literal["webdataset", "folders", "videos"]

# What cameras and photo editors put beside a picture. It is no sign of WebDataset.
_EDITOR_SUFFIXES = frozenset({"xmp", "aae", "thm", "dop", "pp3", "bak"})
_LABEL_SUFFIXES = frozenset({"cls", "cls2"})
# A number, a date or a phrase before the suffix, as in cat.17.jpg and "St. Ives.jpg".
_PART_OF_A_NAME = re.compile(r"(^|\.)\d+\.|\d{3}|\s")
# Up to this many pictures can be one sample's fields even if there are fewer samples.
_FEW_FIELDS = 4

# A layout and, if the other one fits too, what is particular about the WebDataset reading.
_Reading = tuple[Layout, str | None]


def choose_layout(listings: Sequence[Listing], census: Census, notes: list[str]) -> Layout:
    """Pictures in folders are class folders, unless most keys have several members."""
    layout, doubt = _read(listings, census)
    if doubt:
        notes.append(
            f"{listings[0].shard} can be read both ways: as WebDataset samples {doubt} "
            '(layout="webdataset"), or as pictures labelled by their folders (layout="folders"). '
            f'It was read as "{layout}"; pass layout= to choose'
        )
    return layout


def _batched_extensions(facts: Mapping[str, Any]) -> set[str]:
    """A label that comes from a folder's name has none."""
    return {name for field in facts["default_fields"] for name in facts["fields"].get(field, ())}


def unbatched_fields(facts: Mapping[str, Any]) -> tuple[str, ...]:
    batched = _batched_extensions(facts)
    return tuple(name for name, held in facts["fields"].items() if not batched.issuperset(held))


def note_merged_pictures(
    shards: Sequence[Samples], facts: Mapping[str, Any], notes: list[str]
) -> None:
    """Dots in file names make fields of what were meant to be samples."""
    example = next(filter(None, (shard.several_pictures for shard in shards)), None)
    if not example:
        return
    pictures = [name for name in facts["extensions"] if kind_of(name)[0] == "image"]
    batched = _batched_extensions(facts)
    count = sum(len(shard.keys) for shard in shards)
    if unseen := [name for name in pictures if name not in batched]:
        effect = f"Batches leave out {' and '.join(unseen[:4])} unless fields= asks for them"
    elif len(pictures) > max(count, _FEW_FIELDS) or any(map(_PART_OF_A_NAME.search, pictures)):
        effect = "These extensions look like parts of file names"
    else:
        return
    notes.append(
        "pictures whose names agree up to the first dot are one WebDataset sample, so there are "
        f'{count} samples: {example}. {effect}. Pass layout="folders" if every picture is a '
        'sample of its own, or layout="webdataset" if this is right'
    )


def _read(listings: Sequence[Listing], census: Census) -> _Reading:
    if any(listing.class_list for listing in listings):  # `stoker pack` wrote it.
        return "webdataset", None
    fields = sorted(census.sidecars.keys() - _EDITOR_SUFFIXES)
    usual = {field for field in fields if 2 * census.sidecars[field] > census.picture_keys}
    if usual & _LABEL_SUFFIXES:
        return "webdataset", None
    folders = _count_by_folder(listings)
    loose = folders.pop((), 0)
    several = len(folders) > 1
    flat = loose >= folders.total()
    if not folders or (usual and (flat or not several)):
        return "webdataset", None
    if fields:
        are_samples = usual or flat or not several or _LABEL_SUFFIXES.intersection(fields)
        return "webdataset" if are_samples else "folders", _with_fields(fields)
    if flat:
        return "webdataset", "that include the pictures outside the folders"
    if max(census.apart.values(), default=0) >= census.pictures:
        return "folders" if several else "webdataset", "of which many have no picture"
    return _read_pictures([one.only(one.keyed & one.pictures) for one in listings], several)


def _read_pictures(listings: Sequence[Listing], several_folders: bool) -> _Reading:
    """Pictures are fields if all keys repeat one set of extensions."""
    keys, counts = _count_extensions(listings)
    common = sorted(extension for extension, count in counts.items() if 2 * count > keys)
    if len(common) < 2:
        return "folders", None
    if min(counts.values()) < keys:
        return "folders", _with_fields(common)
    # With one folder there are no classes to tell apart, so repeating keys leave no doubt.
    return "webdataset", _with_fields(common) if several_folders or keys == 1 else None


def _with_fields(extensions: list[str]) -> str:
    return f"whose fields include {' and '.join(extensions[:4])}"


def _count_by_folder(listings: Sequence[Listing]) -> Counter[tuple[str, ...]]:
    counts: Counter[tuple[str, ...]] = Counter()
    for listing in listings:
        numbers, table = group(strings.select(listing.names, listing.pictures), Part.FOLDER)
        for path, count in zip(strings.unpack(table), np.bincount(numbers).tolist(), strict=True):
            counts[split_folder(path)] += count
    return counts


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
