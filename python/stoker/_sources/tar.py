"""Tar shards as a source."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from stoker._files import MEMBER, STAMP, Members, Vouching
from stoker._parallel import Job
from stoker._source import Column, Indices, Source
from stoker._sources import strings
from stoker._sources.folder_notes import notes_of_archived_classes
from stoker._sources.index import Index, cached
from stoker._sources.names import kind_of
from stoker._sources.states import MODIFIED, SIZE
from stoker._sources.tar_index import build_index
from stoker._sources.tar_layout import Layout, unbatched_fields
from stoker._sources.tar_shards import Shards
from stoker._sources.unpacking import COPY_TIME_NS
from stoker._stored_index.reading import StoredIndexes
from stoker._stored_index.vouching import vouching_of


class TarSource(Source):
    def __init__(
        self, shards: Shards, layout: Layout | None, mapped: bool, ignored: Counter[str]
    ) -> None:
        self._shards = shards
        stored = StoredIndexes(shards)
        self._index = _index_of(shards, layout, stored)
        facts = self._index.facts
        _make_copies(self._shards, facts["compressed"])
        self._keys = self._index.strings("keys")
        self.size = len(self._keys)
        self.columns = _columns(
            self._index, shards, mapped, vouching_of(self._index, stored.groups)
        )
        self.default_fields = tuple(facts["default_fields"])
        self.unbatched = unbatched_fields(facts)
        self.absent = facts["absent"]
        self.classes = tuple(facts["classes"] or facts.get("class_names", ())) or None
        self.ignored = dict(ignored + Counter(facts["ignored"]))
        self.fingerprint = facts["fingerprint"]
        self.notes: list[str] = facts["notes"]
        if layout is None and facts["classes"] and not self.notes:
            self.notes = notes_of_archived_classes(shards.names[0], facts["classes"])

    def keys(self, samples: Indices) -> list[str]:
        return [self._keys[sample] for sample in samples.tolist()]

    def locate(self, sample: int) -> str:
        ends = self._index.arrays["block_ends"]
        return self._shards.names[int(np.searchsorted(ends, np.uint64(sample), side="right"))]

    def repair(self) -> bool:
        return self._shards.copies.restore()


def _index_of(shards: Shards, layout: Layout | None, stored: StoredIndexes) -> Index:
    def is_current(index: Index) -> bool:
        same_shards = np.array_equal(index.arrays["states"], shards.states.ravel())
        return same_shards and index.facts.get("stored") == stored.versions

    return cached(
        ["tar", shards.paths, layout], is_current, lambda: build_index(shards, layout, stored)
    )


def _make_copies(shards: Shards, compressed: list[int]) -> None:
    shards.copies.find(compressed)
    if missing := [number for number in compressed if number not in shards.copies.paths]:
        with Job("Unpacking", int(shards.states[missing, SIZE].sum()), "B") as job:
            job.map(lambda number: shards.copies.make(number, job), missing)


def _stamps(index: Index, shards: Shards) -> NDArray[np.void]:
    stamps = np.empty(len(shards.paths), STAMP)
    stamps["size"] = index.arrays["block_sizes"]
    stamps["modified_ns"] = shards.states[:, MODIFIED]
    stamps["modified_ns"][list(shards.copies.paths)] = COPY_TIME_NS
    return stamps


def _columns(
    index: Index, shards: Shards, mapped: bool, vouching: Vouching | None
) -> dict[str, Column]:
    arrays = index.arrays
    paths = strings.pack(shards.copies.paths.get(n, path) for n, path in enumerate(shards.paths))
    stamps = _stamps(index, shards)
    members = arrays["members"].view(MEMBER)
    ends = arrays["block_ends"], arrays["sample_ends"]
    objects = None if shards.copies.paths else shards.objects
    mapped = mapped and not objects
    tag_of = {extension: tag for tag, extension in enumerate(index.facts["extensions"])}
    by_tags: dict[tuple[int, ...], Column] = {}
    columns = {}
    for field, extensions in index.facts["fields"].items():
        tags = tuple(tag_of[extension] for extension in extensions)
        storage = Members(paths, stamps, *ends, members, tags, mapped, objects, vouching)
        kind, gzipped = kind_of(extensions[0])
        columns[field] = by_tags.setdefault(tags, Column(kind, storage, gzipped))
    if index.facts["classes"]:
        columns["label"] = Column("array", arrays["labels"])
    return columns
