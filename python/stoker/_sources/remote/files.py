"""Millions of remote objects in a few arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from stoker._files import Files, Strings
from stoker._remote import Bucket, RemoteObject
from stoker._source import Indices
from stoker._sources import strings
from stoker._sources.names import shared_folder


@dataclass(frozen=True, eq=False)
class RemoteFiles(Sequence[RemoteObject]):
    root: str
    urls: Strings  # each follows the root
    buckets: tuple[Bucket, ...]
    bucket_numbers: NDArray[np.unsignedinteger[Any]]
    sizes: Indices
    versions: Strings

    def __len__(self) -> int:
        return len(self.urls)

    def __getitem__(self, index: Any) -> Any:
        number = range(len(self))[index]
        if isinstance(number, range):
            return [self[each] for each in number]
        bucket = self.buckets[self.bucket_numbers[number]]
        path = (self.root + self.urls[number]).removeprefix(bucket.url())
        return RemoteObject(bucket, path, int(self.sizes[number]), self.versions[number])


def name_of(bucket: Bucket, path: str) -> str:
    """A URL to show, which ends as the same file's path on a disk does."""
    return bucket.url(path if bucket.can_list else unquote(path, errors="surrogateescape"))


def number_buckets(buckets: Sequence[Bucket]) -> tuple[tuple[Bucket, ...], NDArray[Any]]:
    """The different ones, and the number of each among those."""
    numbers: dict[Bucket, int] = {}
    chosen = [numbers.setdefault(bucket, len(numbers)) for bucket in buckets]
    return tuple(numbers), np.array(chosen, np.min_scalar_type(len(numbers)))


def as_remote_files(objects: Sequence[RemoteObject]) -> Files:
    urls = [each.url for each in objects]
    names = [name_of(each.bucket, each.path) for each in objects]
    packed = _from_their_root(urls)
    stored = RemoteFiles(
        *packed,
        *number_buckets([each.bucket for each in objects]),
        np.array([each.size for each in objects], np.int64),
        strings.pack(each.version for each in objects),
    )
    return Files(*(packed if names == urls else _from_their_root(names)), stored)


def _from_their_root(urls: Sequence[str]) -> tuple[str, Strings]:
    root = shared_folder(urls)
    return root, strings.pack(url[len(root) :] for url in urls)
