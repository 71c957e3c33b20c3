"""Builds the index of a list of shards."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._parallel import Job
from stoker._remote import RemoteObject
from stoker._sources import strings
from stoker._sources.index import Index, fingerprint, string_arrays
from stoker._sources.names import describe_ignored
from stoker._sources.remote.claims import share_out
from stoker._sources.remote.scanning import SHARDS_AT_ONCE, identify, scan
from stoker._sources.states import SIZE, has_changed, settle
from stoker._sources.tar_class_list import name_classes
from stoker._sources.tar_classes import label_by_folder, one_sample_each
from stoker._sources.tar_layout import Layout, choose_layout, note_merged_pictures
from stoker._sources.tar_listing import Listing, read_listing, with_videos_for_pictures
from stoker._sources.tar_samples import Samples, group_by_key, unify_fields
from stoker._sources.tar_shards import Shards
from stoker._sources.tar_strays import drop_strays, note_links, take_census
from stoker._stored_index.reading import StoredIndexes

# Someone may clear the cache between the unpacking of a shard and the opening of its copy.
_UNPACK_ATTEMPTS = 3
_NO_FOLDERS = (
    "are not in class folders, and a shard's name is no class; if each shard is one, unpack it "
    "into a folder of its name"
)


def build_index(shards: Shards, layout: Layout | None, stored: StoredIndexes) -> Index:
    sizes = shards.states[:, SIZE].astype(np.uint64)
    notes: list[str] = []
    if not shards.objects:
        settle(shards.states)
    known = stored.listings(notes)
    threads = SHARDS_AT_ONCE if shards.objects else 0
    with Job("Indexing", int(shards.states[:, SIZE].sum()), "B", threads) as job:
        listings = _list_all(shards, known, sizes, job)
        class_lists = [listing.class_list for listing in listings]
        samples, facts, arrays = _group(listings, layout, notes, job)
    if not any(shard.keys for shard in samples):
        raise ValueError(f"{shards.names[0]} holds no samples{describe_ignored(facts['ignored'])}")
    arrays |= _join(samples)
    facts["fingerprint"] = fingerprint([facts["extensions"], facts["classes"]], arrays.values())
    facts |= {"notes": notes, "compressed": sorted(shards.copies.paths), "stored": stored.versions}
    name_classes(facts, class_lists, shards.names, partial(_read_first, shards))
    arrays |= stored.vouchers(samples)
    return Index(facts, arrays | {"block_sizes": sizes, "states": shards.states.ravel()})


def _list_all(
    shards: Shards, known: dict[int, Listing], sizes: NDArray[np.uint64], job: Job
) -> list[Listing]:
    """Empties `known`. Also notes in `sizes` how large the files are that workers will read."""
    job.advance(int(sizes[list(known)].sum()))
    numbers = [number for number in range(len(sizes)) if number not in known]
    if shards.objects:
        scanned = _list_remote(shards, shards.objects, numbers, sizes, job)
    else:
        shards.copies.find(numbers)
        scanned = job.map(lambda number: _list(shards, number, sizes, job), numbers)
    known.update(zip(numbers, scanned, strict=True))
    return [known.pop(number) for number in range(len(sizes))]


def _read_first(shards: Shards, start: int, end: int) -> bytes:
    if shards.objects and 0 not in shards.copies.paths:
        return bytes(shards.objects[0].read(start, end))
    with open(shards.copies.paths.get(0, shards.paths[0]), "rb") as file:
        return os.pread(file.fileno(), end - start, start)


def _list_remote(
    shards: Shards,
    objects: Sequence[RemoteObject],
    numbers: list[int],
    sizes: NDArray[np.uint64],
    job: Job,
) -> list[Listing]:
    # Only plain shards have a stored index.
    indexed = set(range(len(objects))).difference(numbers)
    examples = {False: shards.names[min(indexed)]} if indexed else {}

    def list_one(number: int) -> Listing:
        shards.copies.find([number])
        listing = (
            None if number in shards.copies.paths else scan(objects[number], job, len(numbers))
        )
        examples[listing is None] = shards.names[number]
        if len(examples) > 1:
            raise ValueError(
                f"{examples[True]} is compressed and {examples[False]} is not; open each kind by "
                "itself and join the two with stoker.mix, or store all as plain .tar"
            )
        return listing or _list(shards, number, sizes, job)

    keys = [identify(objects[number]) for number in numbers]
    return share_out(job, lambda place: list_one(numbers[place]), keys)


def _open(shards: Shards, number: int, job: Job) -> int:
    """A descriptor of the shard or, if that is compressed, of its copy."""
    copies = shards.copies
    if number in copies.paths:
        job.advance(int(shards.states[number, SIZE]))
    elif shards.objects or copies.is_needed(number, job):
        copies.make(number, job)
    else:
        return os.open(shards.paths[number], os.O_RDONLY)
    for _ in range(_UNPACK_ATTEMPTS - 1):
        try:
            return os.open(copies.paths[number], os.O_RDONLY)
        except FileNotFoundError:
            copies.make(number, job)
    return os.open(copies.paths[number], os.O_RDONLY)


def _list(shards: Shards, number: int, sizes: NDArray[np.uint64], job: Job) -> Listing:
    name = shards.names[number]
    reached = 0

    def report(position: int) -> None:
        nonlocal reached
        job.advance(0 if number in shards.copies.paths else position - reached)
        reached = position

    descriptor = _open(shards, number, job)
    try:
        sizes[number] = os.fstat(descriptor).st_size
        listing = read_listing(name, descriptor, report)
    finally:
        os.close(descriptor)
    if not shards.objects and has_changed(os.stat(shards.paths[number]), shards.states[number]):
        raise OSError(f"{name} changed while it was being indexed")
    return listing


_Grouped = tuple[list[Samples], dict[str, Any], dict[str, NDArray[Any]]]


def _group(listings: list[Listing], layout: Layout | None, notes: list[str], job: Job) -> _Grouped:
    note_links(listings, notes)
    if layout == "webdataset":
        return _as_webdataset(listings, job)
    if layout == "folders":
        return _as_folders(listings, notes, job)
    if layout == "videos":
        return _as_folders(list(map(with_videos_for_pictures, listings)), notes, job, "video")
    census = take_census(listings, job)
    doubts: list[str] = []
    layout = choose_layout(listings, census, doubts)
    notes += doubts
    if layout == "folders":
        return _as_folders(listings, notes, job)
    drop_strays(listings, census, notes)
    samples, facts, arrays = _as_webdataset(listings, job)
    if not doubts:
        note_merged_pictures(samples, facts, notes)
    return samples, facts, arrays


def _as_webdataset(listings: list[Listing], job: Job) -> _Grouped:
    """Empties `listings` as it goes, so that all names and all keys are never held together."""
    first_shard = listings[0].shard
    listings[:] = [listing.only(listing.keyed) for listing in listings]
    facts = {"classes": None, "ignored": _all_ignored(listings)}
    waiting = dict(enumerate(listings))
    listings.clear()
    samples = job.map(lambda number: group_by_key(waiting.pop(number)), list(waiting))
    return samples, facts | unify_fields(samples, first_shard), {}


def _as_folders(
    listings: list[Listing], notes: list[str], job: Job, field: str = "image"
) -> _Grouped:
    found = label_by_folder(listings, notes)
    facts = {
        "classes": found.classes,
        "ignored": _all_ignored(found.listings),
        "extensions": [field],
        "fields": {field: [field]},
        "default_fields": [field, "label"] if found.classes else [field],
        "absent": {} if found.classes else {"label": f"the {field}s {_NO_FOLDERS}"},
    }
    return job.map(one_sample_each, found.listings), facts, {"labels": found.labels}


def _all_ignored(listings: Sequence[Listing]) -> dict[str, int]:
    ignored: Counter[str] = Counter()
    for listing in listings:
        ignored.update(listing.ignored)
    return dict(ignored)


def _join(samples: Sequence[Samples]) -> dict[str, NDArray[Any]]:
    return {
        "block_ends": np.cumsum([len(shard.keys) for shard in samples], dtype=np.uint64),
        "sample_ends": strings.join_ends([shard.ends for shard in samples]),
        "members": np.concatenate([shard.members.view(np.uint64) for shard in samples]),
        **string_arrays("keys", strings.join([shard.keys for shard in samples])),
    }
