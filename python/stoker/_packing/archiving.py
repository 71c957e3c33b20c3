"""Deals samples out to shards, and writes one."""

from __future__ import annotations

import io
import os
import tarfile
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from stoker._packing.gathering import Gathered, Sample
from stoker._sources.names import suffix_of
from stoker._sources.tar_class_list import class_list_member

# The same files always give the same shards. GNU tar complains of a time of 0.
_MEMBER_TIME = 946_684_800
_LONGEST_NAME = 4096
_COPY_PIECE = 1 << 20
# The end mark, and the most padding that follows it.
_END_BYTES = 2 * tarfile.BLOCKSIZE + tarfile.RECORDSIZE
# What a pax header says beside the name.
_PAX_RECORD = len("4096 path=\n")


def _blocks(size: int) -> int:
    return size + -size % tarfile.BLOCKSIZE


def _room(name: str, size: int) -> int:
    length = len(name.encode())
    plain = name.isascii() and length <= tarfile.LENGTH_NAME
    extended = 0 if plain else tarfile.BLOCKSIZE + _blocks(length + _PAX_RECORD)
    return extended + tarfile.BLOCKSIZE + _blocks(size)


def _members(base: str, sample: Sample) -> Iterator[tuple[str, str | bytes]]:
    """Each one's name, and its file's path or else its bytes."""
    key = sample.key
    for path in sample.files:
        name = f"{key}.{suffix_of(path)}"
        if len(name.encode()) > _LONGEST_NAME:
            raise ValueError(f"{path}: a name in a shard has at most {_LONGEST_NAME} bytes")
        yield name, base + path
    if sample.label is not None:
        yield f"{key}.cls", b"%d" % sample.label


def measure(base: str, sample: Sample) -> int:
    """The bytes that it takes in a shard."""
    return sum(
        _room(name, len(content) if isinstance(content, bytes) else os.stat(content).st_size)
        for name, content in _members(base, sample)
    )


def divide(found: Gathered, sizes: Sequence[int], most_bytes: float, most: float) -> list[range]:
    """The samples of each shard. One that is too large for any gets its own."""
    overhead = _END_BYTES
    if found.lists_classes:
        name, content = class_list_member(found.classes)
        overhead += _room(name, len(content))
    shards, first, filled = [], 0, overhead
    for number, size in enumerate(sizes):
        if number > first and (filled + size > most_bytes or number - first >= most):
            shards.append(range(first, number))
            first, filled = number, overhead
        filled += size
    return [*shards, range(first, len(sizes))]


def write_shard(
    file: BinaryIO, found: Gathered, numbers: range, wrote: Callable[[int], None]
) -> None:
    """`wrote` hears each sample's number, and may raise to stop the work."""
    with tarfile.TarFile(
        fileobj=file, mode="w", format=tarfile.PAX_FORMAT, encoding="utf-8", copybufsize=_COPY_PIECE
    ) as archive:
        if found.lists_classes:
            _add(archive, *class_list_member(found.classes))
        for number in numbers:
            for name, content in _members(found.base, found.samples[number]):
                _add(archive, name, content)
            wrote(number)


def _add(archive: tarfile.TarFile, name: str, content: str | bytes) -> None:
    header = tarfile.TarInfo(name)
    header.mtime = _MEMBER_TIME
    with io.BytesIO(content) if isinstance(content, bytes) else open(content, "rb") as file:
        header.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        try:
            archive.addfile(header, file)
        finally:
            if file.seek(0, os.SEEK_END) != header.size:
                raise OSError(f"{content!s} changed while it was being packed")
