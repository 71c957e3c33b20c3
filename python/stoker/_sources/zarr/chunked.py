"""Arrays whose samples the workers take out of their chunks one by one."""

from __future__ import annotations

import struct
from dataclasses import dataclass, replace
from typing import Any

from stoker import _core
from stoker._blocks import Blocked
from stoker._pixels import CORE_DTYPES
from stoker._remote.needs import Ranged
from stoker._sources.zarr.blocks import NAME, ArrayBlocks
from stoker._sources.zarr.finding import Found
from stoker._sources.zarr.remote_shards import RemoteShards
from stoker._storage import FETCHED, ZARR, Described, Row, Storage
from stoker._zarr import chunk_format
from stoker._zarr.layout import layout_of
from stoker._zarr.metadata import ZarrArray

# The order takes no notice of these blocks, so little more than the wanted row should be read.
_SMALL_BLOCK_BYTES = 64 << 10


@dataclass(frozen=True, eq=False)
class Chunked(Storage):
    """Local. Each read finds its shard as it is then, so appends and assignments do no harm."""

    array: ZarrArray
    form: Row | None

    def describe(self, as_image: bool) -> Described:
        return ZARR, self.array.shape[0], layout_of(self.array).for_core("read")

    def describe_chunks(self, as_image: bool) -> tuple[Any, ...] | None:
        return chunk_format(self.array, CORE_DTYPES[self.row.dtype] if as_image and self.row else 0)

    @property
    def row(self) -> Row | None:
        return self.form

    def viewed(self, row: Row | None) -> Chunked:
        return replace(self, form=row)

    def as_blocks(self) -> Blocked:
        blocks = ArrayBlocks(Found(self.array), self.form is None, _SMALL_BLOCK_BYTES)
        return Blocked(blocks, NAME, self.form)


@dataclass(frozen=True, eq=False)
class RemoteChunked(Chunked, Ranged):
    shards: RemoteShards

    def describe(self, as_image: bool) -> Described:
        return FETCHED, self.array.shape[0], ()

    def unwrap(self, fetched: bytes) -> bytes | None:
        """A store's chunk of bytes has a count and a length, the value, and a checksum."""
        body, checksum = fetched[:-4], int.from_bytes(fetched[-4:], "little")
        whole = body[:8] == struct.pack("<II", 1, max(len(body) - 8, 0))
        return (
            body[8:] if self.array.variable and whole and _core.crc32c(body) == checksum else None
        )

    @property
    def finder(self) -> RemoteShards:
        return self.shards


def chunked(array: ZarrArray, row: Row | None) -> Chunked | None:
    """None if a sample cannot be had without much of its neighbours, or without Python."""
    if chunk_format(array) is None:
        return None
    if array.place.bucket is None:
        return Chunked(array, row) if array.complete or array.chunk_shape[0] == 1 else None
    return RemoteChunked(array, row, RemoteShards(array)) if array.complete else None
