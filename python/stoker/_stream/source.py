"""A stream as a source: the fields of its first samples, and later samples in those terms."""

from __future__ import annotations

import logging
import threading
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from stoker import _core
from stoker._files import Streamed
from stoker._parallel import Job
from stoker._pinned import PLACE
from stoker._source import Column, Indices, Source
from stoker._sources.index import fingerprint
from stoker._sources.names import describe_ignored, is_video, kind_of
from stoker._sources.states import SIZE
from stoker._sources.tar_layout import Layout, choose_layout, note_merged_pictures, unbatched_fields
from stoker._sources.tar_listing import SIZE_MASK, TAG_SHIFT, Listing
from stoker._sources.tar_samples import MAX_FIELDS, Samples, group_by_key, unify_fields
from stoker._sources.tar_shards import Shards
from stoker._sources.tar_strays import Census, find_odd, take_census
from stoker._stored_index.places import group_by_folder, refuse_unfinished
from stoker._stream import segments, shelf
from stoker._stream.cutting import Chunk, Cutter
from stoker._stream.packs import Packs
from stoker._stream.segments import Reached, Route

# The fields are those of the first samples: so many, unless that takes more than so many segments.
_SAMPLES_SEEN = 256
_SEGMENTS_SEEN = 4
# These have columns of their own, as they also take formats that the first samples lacked.
_OF_ANY_FORMAT = ("image", "video")

_NO_FOLDERS = (
    "classes come from the folders of all shards, which a stream does not know; pass "
    'layout="webdataset" to stream the pictures without labels, or leave stream=True out'
)

logger = logging.getLogger("stoker")


def _first_chunks(shards: Shards) -> Iterator[Chunk]:
    """The same on every rank. It goes on to later shards only while it has found no sample."""
    stop, found = threading.Event(), 0
    for count, segment in enumerate(Route(shards, False, 0).segments(Reached(), once=True), 1):
        if segment.start == 0:
            cutter = Cutter(shards.names[segment.shard], 0, _core.MAX_BYTES)
        data = segments.read(shards, segment.shard, segment.start, segment.end, stop)
        if chunk := cutter.feed(data, segment.ends_shard):
            found += len(group_by_key(chunk.listing.only(chunk.listing.keyed)).keys)
            yield chunk
        enough = found >= _SAMPLES_SEEN or count >= _SEGMENTS_SEEN or segment.ends_shard
        if found and enough:
            return


def _is_a_format_of(field: str, extension: str) -> bool:
    fits = kind_of(extension)[0] == "image" if field == "image" else is_video(f".{extension}")
    return fits and "." not in extension


def _group(listing: Listing) -> Samples:
    samples = group_by_key(listing)
    offsets = samples.members["offset"].astype(np.int64)
    if len(apart := np.flatnonzero(np.diff(offsets) < 0)):
        key = samples.keys[int(np.searchsorted(samples.ends, apart[0], side="right"))]
        raise ValueError(
            f"{listing.shard}: the members of {key!r} are not next to each other, as a stream "
            "needs them; make the archive with tar --sort=name, or leave stream=True out"
        )
    return samples


class StreamSource(Source):
    """Its samples have the numbers that the shelf gives them, so it has no size and no "index"."""

    size = 0
    classes = None
    identity = ("key",)

    def __init__(self, shards: Shards, layout: Layout | None, ignored: Counter[str]) -> None:
        if layout in ("folders", "videos"):
            raise ValueError(f'layout="{layout}" does not go with stream=True: {_NO_FOLDERS}')
        for group in group_by_folder(shards):
            refuse_unfinished(group.folder)
        self.stored = shards
        self.notes: list[str] = []
        self.fingerprint = fingerprint("stream", [shards.states[:, SIZE].copy()])
        listings = [chunk.listing for chunk in _first_chunks(shards)]
        self._census: Census | None = None
        if layout is None and listings:
            self._read_layout(listings)
        listings = list(map(self._without_strays, listings))
        self.ignored = dict(sum((listing.ignored for listing in listings), ignored))
        samples = list(map(_group, listings))
        if not any(each.keys for each in samples):
            raise ValueError(f"{shards.names[0]} holds no samples{describe_ignored(self.ignored)}")
        facts = unify_fields(samples, shards.names[0])
        if layout is None and not self.notes:
            note_merged_pictures(samples, facts, self.notes)
        self._packs = Packs(shards, listings[0], facts | {"notes": self.notes})
        self.default_fields = tuple(facts["default_fields"])
        self.unbatched: list[str] = list(unbatched_fields(facts))
        self.absent = {**facts["absent"], "index": 'a stream\'s samples have only a "key"'}
        self._known = set(facts["extensions"])
        self._warned: set[str] = set()
        self._describe(facts["fields"])

    def keys(self, samples: Indices) -> list[str]:
        return list(map(shelf.key_of, samples.tolist()))

    def locate(self, sample: int) -> str:
        return shelf.shard_of(sample) if sample else self.stored.names[0]

    def tabulate(self, chunk: Chunk) -> shelf.Table:
        self._packs.check(chunk.listing)
        listing = self._without_strays(chunk.listing)
        samples = _group(listing)
        members, count = samples.members, len(samples.keys)
        rows = np.searchsorted(samples.ends.astype(np.int64), np.arange(len(members)), side="right")
        tags = (members["size_and_tag"] >> TAG_SHIFT).astype(np.intp)
        places = np.zeros((count, len(self._extensions)), PLACE)
        places["buffer"] = shelf.ABSENT

        def enter(column: int, extensions: Collection[str]) -> None:
            wanted = np.array([extension in extensions for extension in samples.counts], bool)
            chosen = wanted[tags] & (places["buffer"][rows, column] == shelf.ABSENT)
            found, at = members[chosen], (rows[chosen], column)
            places["offset"][at] = found["offset"] - np.uint64(chunk.start)
            places["size"][at] = found["size_and_tag"] & SIZE_MASK
            places["buffer"][at] = np.where(np.bincount(at[0])[at[0]] > 1, shelf.SEVERAL, 0)

        for column, extensions in enumerate(self._extensions):
            enter(column, extensions)
        unknown = samples.counts.keys() - self._known
        for name, column in self._of_any_format.items():
            if formats := {each for each in unknown if _is_a_format_of(name, each)}:
                enter(column, formats)
                unknown -= formats
        # One more labels.csv is no news.
        strays = listing.ignored - chunk.listing.ignored
        unknown |= {name for name, n in strays.items() if n > 1 or name not in self.ignored}
        self._warn_of(unknown, listing.shard)
        return shelf.Table(chunk.listing.shard, chunk.data, samples.keys, places)

    def _read_layout(self, listings: list[Listing]) -> None:
        with Job("Opening", None, "B", 1) as job:
            census = take_census(listings, job)
        if choose_layout(listings, census, self.notes) == "folders":
            raise ValueError(f"{listings[0].shard} holds pictures in folders: {_NO_FOLDERS}")
        if sum(np.count_nonzero(find_odd(each, census)) for each in listings) < census.pictures:
            self._census = census

    def _without_strays(self, listing: Listing) -> Listing:
        if self._census is not None:
            listing = listing.only(~find_odd(listing, self._census))
        return listing.only(listing.keyed)

    def _describe(self, fields: dict[str, list[str]]) -> None:
        own = {name: name for name in _OF_ANY_FORMAT if name in fields}
        wanted = {name: (own.get(name), tuple(found)) for name, found in fields.items()}
        distinct = list(dict.fromkeys(wanted.values()))
        self._extensions = [extensions for _, extensions in distinct]
        self._of_any_format = {name: distinct.index(wanted[name]) for name in own}
        columns = []
        for number, extensions in enumerate(self._extensions):
            kind, gzipped = kind_of(extensions[0])
            storage = Streamed(number, extensions, partial(shelf.holds, number))
            columns.append(Column(kind, storage, gzipped))
        self.columns = {name: columns[distinct.index(each)] for name, each in wanted.items()}

    def _warn_of(self, unknown: set[str], shard: str) -> None:
        if len(self._warned) < MAX_FIELDS and (fresh := sorted(unknown - self._warned)):
            self._warned.update(fresh)
            self.unbatched.extend(fresh)
            logger.warning(
                "%s has members that end in %s, which are left out: a stream has the fields of "
                "its first samples",
                shard,
                " and ".join(fresh[:4]),
            )
