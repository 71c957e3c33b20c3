"""Keeps a stream from joining the labels of packs with different classes."""

from __future__ import annotations

import re
import threading
from functools import partial
from typing import Any

from stoker import _core
from stoker._parallel import Job
from stoker._sources.states import SIZE
from stoker._sources.tar_class_list import (
    ClassList,
    drop_unlike_labels,
    explain_unlike,
    has_packs_labels,
)
from stoker._sources.tar_listing import Listing
from stoker._sources.tar_shards import Shards
from stoker._stream import segments
from stoker._stream.cutting import Cutter

_SHARD_NUMBER = re.compile(r"\d+\.tar[^/]*$")
_MOST_OPENED = 64


def _class_list(shards: Shards, stop: threading.Event, shard: int) -> ClassList | None:
    size = int(shards.states[shard, SIZE])
    data = segments.read(shards, shard, 0, min(size, segments.SEGMENT_BYTES), stop)
    chunk = Cutter(shards.names[shard], 0, _core.MAX_BYTES).feed(data, len(data) == size)
    return chunk.listing.class_list if chunk else None


class Packs:
    """Takes the label out of the facts if names lead to packs that differ. Any others that do are
    an error once they are reached."""

    def __init__(self, shards: Shards, first: Listing, facts: dict[str, Any]) -> None:
        if first.class_list and has_packs_labels(facts):
            packs = {_SHARD_NUMBER.sub("", name): n for n, name in enumerate(shards.names)}
            del packs[_SHARD_NUMBER.sub("", first.shard)]
            others = list(packs.values())[:_MOST_OPENED]
            with Job("Opening", None, "B") as job:
                lists = job.map(partial(_class_list, shards, job.stop), others)
            names = [first.shard, *(shards.names[number] for number in others)]
            drop_unlike_labels(facts, [first.class_list, *lists], names)
        self._labelled = has_packs_labels(facts)
        self._examples: dict[str, str] = {}  # a shard for each list of classes
        self.check(first)

    def check(self, listing: Listing) -> None:
        if self._labelled and listing.class_list:
            self._examples.setdefault(listing.class_list.name, listing.shard)
            if len(self._examples) > 1:
                one, other, *_ = self._examples.values()
                raise ValueError(f"{explain_unlike(one, other)}, or give each pack a folder")
