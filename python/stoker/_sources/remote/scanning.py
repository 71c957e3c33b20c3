"""Lists a remote shard by reading it, and keeps the result, so that no shard is read twice."""

from __future__ import annotations

from functools import partial

import numpy as np

from stoker import _core
from stoker._files import MEMBER, Strings
from stoker._parallel import Job
from stoker._remote import RemoteObject
from stoker._remote.cached import read
from stoker._sources.index import Index, cached, string_arrays
from stoker._sources.remote.windows import Windows
from stoker._sources.tar_listing import (
    MAGIC_LENGTH,
    Listing,
    as_arrays,
    explain_damage,
    make_listing,
)
from stoker._sources.unpacking import compression_of

SHARDS_AT_ONCE = 16


class _CompressedError(Exception):
    """The shard can only be listed once it is unpacked."""


def identify(shard: RemoteObject) -> list[object]:
    return [shard.url, shard.size, shard.version]


def scan(shard: RemoteObject, job: Job, readers: int) -> Listing | None:
    """None if the shard is compressed. So many `readers` scan at once."""
    reached = 0
    windows = Windows(partial(read, shard), shard.size, job, readers)

    def fetch(offset: int, least: int) -> memoryview:
        nonlocal reached
        job.advance(offset - reached)
        reached = offset
        return windows.fetch(offset, least)

    def build() -> Index:
        start = bytes(fetch(0, 0)[:MAGIC_LENGTH]) if shard.size else b""
        if compression_of(start):
            raise _CompressedError
        try:
            members, names = as_arrays(*_core.tar_list_fetched(shard.size, fetch))
        except ValueError as error:
            raise explain_damage(shard.url, start, error) from None
        return Index({}, {"members": members.view(np.uint64), **string_arrays("names", names)})

    try:
        index = cached(["members", *identify(shard)], lambda _: True, build)
    except _CompressedError:
        return None
    job.advance(shard.size - reached)
    # Copied, since a mapping for each of thousands of shards would use up the descriptors.
    members, text, ends = (array.copy() for array in index.arrays.values())
    return make_listing(shard.url, members.view(MEMBER), Strings(text, ends))
