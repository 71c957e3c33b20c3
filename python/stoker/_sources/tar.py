"""Tar shards as a source."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stoker._source import MEMBER, STAMP, Column, Indices, Members, Source
from stoker._sources import strings
from stoker._sources.index import Index, cached
from stoker._sources.names import kind_of
from stoker._sources.parallel import Job
from stoker._sources.states import MODIFIED, SIZE, read_states
from stoker._sources.tar_index import Shards, build_index
from stoker._sources.tar_layout import Layout
from stoker._sources.unpacking import COPY_TIME_NS, Copies


class TarSource(Source):
    def __init__(
        self, names: Sequence[str], layout: Layout | None, mapped: bool, ignored: Counter[str]
    ) -> None:
        here = os.getcwd()
        paths = [os.path.join(here, name) for name in names]
        states = read_states(paths)
        self._shards = Shards(names, paths, states, Copies(paths, states))
        self._index = cached(
            ["tar", paths, layout],
            lambda index: np.array_equal(index.arrays["states"], states.ravel()),
            lambda: build_index(self._shards, layout),
        )
        facts = self._index.facts
        _make_copies(self._shards, facts["compressed"])
        self._keys = self._index.strings("keys")
        self.size = len(self._keys)
        self.columns = _columns(self._index, self._shards, mapped)
        self.default_fields = tuple(facts["default_fields"])
        self.absent = facts["absent"]
        self.classes = tuple(facts["classes"]) if facts["classes"] else None
        self.ignored = dict(ignored + Counter(facts["ignored"]))
        self.fingerprint = facts["fingerprint"]
        self.notes: list[str] = facts["notes"]

    def keys(self, samples: Indices) -> list[str]:
        return [self._keys[sample] for sample in samples.tolist()]

    def locate(self, sample: int) -> str:
        ends = self._index.arrays["block_ends"]
        return self._shards.names[int(np.searchsorted(ends, np.uint64(sample), side="right"))]

    def repair(self) -> bool:
        return self._shards.copies.restore()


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


def _columns(index: Index, shards: Shards, mapped: bool) -> dict[str, Column]:
    arrays = index.arrays
    paths = strings.pack(shards.copies.paths.get(n, path) for n, path in enumerate(shards.paths))
    stamps = _stamps(index, shards)
    members = arrays["members"].view(MEMBER)
    tag_of = {extension: tag for tag, extension in enumerate(index.facts["extensions"])}
    by_tags: dict[tuple[int, ...], Column] = {}
    columns = {}
    for field, extensions in index.facts["fields"].items():
        tags = tuple(tag_of[extension] for extension in extensions)
        storage = Members(
            paths, stamps, arrays["block_ends"], arrays["sample_ends"], members, tags, mapped
        )
        kind, gzipped = kind_of(extensions[0])
        columns[field] = by_tags.setdefault(tags, Column(kind, storage, gzipped))
    if index.facts["classes"]:
        columns["label"] = Column("array", arrays["labels"])
    return columns
