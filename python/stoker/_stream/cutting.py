"""Cuts a shard's bytes, as they come, into chunks that hold whole samples."""

from __future__ import annotations

import importlib
import sys
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import raise_if_out_of_memory
from stoker._files import Strings
from stoker._sources import strings
from stoker._sources.tar_listing import (
    MAGIC_LENGTH,
    SIZE_MASK,
    TAG_SHIFT,
    Listing,
    Part,
    Role,
    as_arrays,
    explain_damage,
    group,
    make_listing,
)
from stoker._sources.unpacking import ALWAYS_ALLOWED, compression_of

_TAR_BLOCK = 512
_GZIP_FORMAT = 16 + zlib.MAX_WBITS


@dataclass(frozen=True, eq=False)
class Chunk:
    listing: Listing
    data: bytes
    start: int  # of the data, in the archive


class _Unpacker:
    """Several compressed streams may follow each other, with zeros between."""

    def __init__(self, module: str) -> None:
        self._module = module
        self._stream: Any = None

    def feed(self, packed: bytes, last: bool) -> bytes:
        plain = bytearray()
        while packed := packed if self._stream else packed.lstrip(b"\0"):
            stream = self._stream or self._begin()
            try:
                plain += stream.decompress(packed, ALWAYS_ALLOWED + 1 - len(plain))
            except Exception as error:  # each format has exceptions of its own
                raise_if_out_of_memory(error)
                raise ValueError(f"it is truncated or damaged: {error}") from error
            if len(plain) > ALWAYS_ALLOWED:
                raise ValueError(
                    f"one piece of it unpacks to more than the limit of {ALWAYS_ALLOWED >> 20} "
                    "MiB; if that is right, unpack it to a plain .tar"
                )
            packed, self._stream = (stream.unused_data, None) if stream.eof else (b"", stream)
        if last and self._stream:
            raise ValueError("it is truncated: its compressed data ends early")
        return bytes(plain)

    def _begin(self) -> Any:
        if self._module == "gzip":
            return zlib.decompressobj(_GZIP_FORMAT)
        module = importlib.import_module(self._module)
        return getattr(module, f"{self._module.upper()}Decompressor")()


class Cutter:
    """For one shard, from its start or from what `resumes_at` once gave. Any error is about the
    shard, since nothing says where the next sample would begin."""

    def __init__(self, shard: str, start: int, most_held: int) -> None:
        self._shard = shard
        self._start = self._end = self._wanted = start
        self._most_held = most_held
        self._held: list[bytes | memoryview] = []
        self._magic = b""
        self._unpacker: _Unpacker | None = None

    @property
    def resumes_at(self) -> int:
        """Where in the stored bytes a new cutter must begin, to come to this one's state."""
        return 0 if self._unpacker else self._start

    def feed(self, data: bytes | memoryview, last: bool) -> Chunk | None:
        if self._end == 0 and not self._magic:
            self._magic = bytes(data[:MAGIC_LENGTH])
            if module := compression_of(self._magic):
                self._unpacker = _Unpacker(module)
        try:
            return self._cut(
                self._unpacker.feed(bytes(data), last) if self._unpacker else data, last
            )
        except ValueError as error:
            raise explain_damage(self._shard, self._magic, error) from None

    def _cut(self, data: bytes | memoryview, last: bool) -> Chunk | None:
        self._held.append(data)
        self._end += len(data)
        if self._end < self._wanted and not last:
            return None
        start, held = self._start, b"".join(self._held)
        size = self._end if last else sys.maxsize
        parsed, self._wanted = _core.tar_list_part(held, start, size)
        members, names = as_arrays(*parsed)
        ends = _ends_of(members)
        whole = np.arange(len(members)) < (
            len(members) if last else _count_whole(members, names, ends <= self._end)
        )
        self._start = int(ends[whole].max(initial=start))
        self._held = [held[self._start - start :]]
        if self._wanted - self._start > self._most_held:
            raise ValueError(
                f"the sample at byte {self._start} is over max_bytes={self._most_held}, and a "
                "stream holds each sample whole; raise max_bytes"
            )
        if not whole.any():
            return None
        listing = make_listing(self._shard, members[whole], strings.select(names, whole))
        return Chunk(listing, held, start)


def _ends_of(members: NDArray[np.void]) -> NDArray[np.int64]:
    """Where the header after each member is; 0 for a link that was left out."""
    offsets = members["offset"].astype(np.int64)
    if (np.diff(offsets[offsets > 0]) <= 0).any():
        raise ValueError(
            "it has links, which cannot be streamed; make the archive with tar --dereference "
            "--hard-dereference, or leave stream=True out"
        )
    sizes = (members["size_and_tag"] & SIZE_MASK).astype(np.int64)
    ends: NDArray[np.int64] = offsets + -(-sizes // _TAR_BLOCK) * _TAR_BLOCK
    return ends


def _count_whole(members: NDArray[np.void], names: Strings, arrived: NDArray[np.bool_]) -> int:
    """The members before the last sample, of which more may follow."""
    keyed = members["size_and_tag"] >> TAG_SHIFT <= Role.NOTE
    if not keyed.any():
        return int(np.count_nonzero(arrived))
    keys = group(strings.select(names, keyed), Part.KEY)[0].astype(np.int64)
    return int(np.flatnonzero(keyed)[np.flatnonzero(np.diff(keys, prepend=-1))[-1]])
