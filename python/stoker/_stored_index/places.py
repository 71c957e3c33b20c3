"""Shards and the files of their index, on a disk or behind URLs."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import BinaryIO
from urllib.parse import unquote

from stoker import _cache
from stoker._remote import Bucket, RemoteObject
from stoker._sources.names import INDEX_FOLDER
from stoker._sources.states import SIZE, state_of
from stoker._sources.tar_shards import Shards
from stoker._stored_index.format import POINTS_ENDING

# `stoker pack` keeps a file of this name in the index's folder while it gives shards their names.
UNFINISHED_MARK = "unfinished"


@dataclass(frozen=True)
class LocalFile:
    """With as much of a RemoteObject's manners as reading needs."""

    url: str
    size: int
    version: str = ""

    def read(self, start: int, end: int) -> memoryview:
        with open(self.url, "rb") as file:
            file.seek(min(start, self.size))
            return memoryview(file.read(max(min(end, self.size) - start, 0)))


Readable = LocalFile | RemoteObject


@dataclass(frozen=True)
class IndexFolder:
    bucket: Bucket | None
    path: str  # ends in a slash

    def show(self, name: str) -> str:
        return self.bucket.url(self.path + name) if self.bucket else self.path + name

    def find(self, name: str) -> Readable | None:
        """S3 refuses to say that an object is missing to someone who may not list the bucket."""
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if self.bucket:
                return self.bucket.stat(self.path + name)
            status = os.stat(self.path + name)
            if stat.S_ISREG(status.st_mode) and os.access(self.path + name, os.R_OK):
                return LocalFile(self.path + name, status.st_size, str(state_of(status)))
        return None

    def put(self, name: str, pieces: Iterable[bytes]) -> None:
        """The file appears whole or not at all."""
        if self.bucket:
            self.bucket.put(self.path + name, b"".join(pieces))
            return
        os.makedirs(self.path, exist_ok=True)
        _cache.write_atomically(self.path + name, lambda file: write_durably(file, pieces))


@dataclass(frozen=True)
class Shard:
    number: int  # among the dataset's
    shown: str
    name: str  # in the index
    points_name: str  # as the folder's place spells it
    file: Readable


@dataclass(eq=False)
class Neighbours:
    """The shards that lie in one folder."""

    folder: IndexFolder
    shards: list[Shard] = field(default_factory=list)


def group_by_folder(shards: Shards) -> list[Neighbours]:
    groups: dict[str, Neighbours] = {}
    sizes: Sequence[int] = shards.states[:, SIZE].tolist()
    for number, place in enumerate(shards.paths):
        remote = shards.objects[number] if shards.objects else None
        bucket, path = (remote.bucket, remote.path) if remote else (None, place)
        spelled = path.rpartition("/")[2]
        if (parent := place.removesuffix(spelled)) not in groups:
            folder = f"{path.removesuffix(spelled)}{INDEX_FOLDER}/"
            groups[parent] = Neighbours(IndexFolder(bucket, folder))
        on_web = bucket is not None and not bucket.can_list
        name = unquote(spelled, errors="surrogateescape") if on_web else spelled
        file = remote or LocalFile(path, sizes[number])
        groups[parent].shards.append(
            Shard(number, shards.names[number], name, spelled + POINTS_ENDING, file)
        )
    return list(groups.values())


def refuse_unfinished(folder: IndexFolder) -> None:
    if folder.bucket is None and os.path.exists(folder.path + UNFINISHED_MARK):
        raise ValueError(
            f"`stoker pack` did not finish in {os.path.dirname(folder.path[:-1])}, so shards may "
            "be missing; run it again with --overwrite"
        )


def write_durably(file: BinaryIO, pieces: Iterable[bytes] = ()) -> None:
    """A file must be on the disk before it has its name."""
    file.writelines(pieces)
    file.flush()
    os.fsync(file.fileno())


def sync_folder(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    # Some file systems cannot.
    with suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)
