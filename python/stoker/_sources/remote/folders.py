"""Lists a prefix as if it were a folder."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stoker._files import Strings
from stoker._parallel import Job
from stoker._remote import Bucket, RemoteObject
from stoker._source import Indices
from stoker._sources import strings
from stoker._sources.directories import Directory, index_pictures
from stoker._sources.index import Index, cached, fingerprint, string_arrays
from stoker._sources.names import is_junk, is_picture, is_shard, is_table, is_video

# Hadoop marks the folder "a" with the empty object "a_$folder$".
_MARKER = "_$folder$"

# What a folder holds directly, by name. A folder's name ends in a slash, and it has no object.
Entries = dict[str, RemoteObject | None]


class Listed(NamedTuple):
    pictures: Index  # as a local folder's, with the pictures' "sizes" and the strings "versions"
    shards: list[RemoteObject]  # and tables


@dataclass(eq=False)
class _Directory(Directory):
    sizes: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    versions: Strings = field(default_factory=lambda: strings.pack([]))
    shard_objects: list[RemoteObject] = field(default_factory=list)


def read_entries(bucket: Bucket, folder: str, job: Job) -> Entries:
    """The folder is empty or ends in a slash."""
    objects, folders = bucket.children(folder, job.stop)
    job.advance(len(objects))
    entries: Entries = {f"{path[len(folder) :]}/": None for path in folders}
    for each in objects:
        name = each.path[len(folder) :]
        if name.endswith(_MARKER):
            entries[f"{name.removesuffix(_MARKER)}/"] = None
        elif each.size or f"{name}/" not in entries:
            entries[name] = each
    return entries


def list_prefix(
    bucket: Bucket, folder: str, entries: Entries, top: str, videos: bool, job: Job
) -> Listed:
    """The index's paths begin with `top` in place of `folder`, which has these entries."""
    wanted = is_video if videos else is_picture

    def list_class(name: str) -> list[_Directory]:
        objects = bucket.list(folder + name, job.stop)
        job.advance(len(objects))
        by_directory: dict[str, list[RemoteObject]] = {name: []}
        for each in objects:
            *parents, last = each.path[len(folder) :].split("/")
            if not any(map(is_junk, parents)) and not _is_marker(last, each.size):
                by_directory.setdefault("/".join([*parents, ""]), []).append(each)
        return [_directory(top + path, files, wanted) for path, files in by_directory.items()]

    names = [name for name, each in entries.items() if not each and not is_junk(name[:-1])]
    directories = [_directory(top, filter(None, entries.values()), wanted)]
    directories += [one for nested in job.map(list_class, names) for one in nested]
    index, filled = index_pictures(directories, top)
    arrays = {
        **index.arrays,
        "sizes": np.concatenate([one.sizes for one in filled]),
        **string_arrays("versions", strings.join([one.versions for one in filled])),
    }
    shards = [shard for one in directories for shard in one.shard_objects]
    return Listed(_shared(Index(index.facts, arrays), [bucket.url(folder), top]), shards)


def _is_marker(name: str, size: int) -> bool:
    """A listing shows the marker "a/" as "a"."""
    return size == 0 and ("." not in name or name.endswith(_MARKER))


def _directory(
    path: str, objects: Iterable[RemoteObject], wanted: Callable[[str], bool]
) -> _Directory:
    directory = _Directory(path)
    pictures = {}
    for each in objects:
        name = each.path.rpartition("/")[2]
        if is_junk(name):
            continue
        if wanted(name):
            pictures[name] = each
            continue
        directory.add_other(name)
        if is_shard(name) or is_table(name):
            directory.shard_objects.append(each)
    names = sorted(pictures)
    directory.files = strings.pack(path + name for name in names)
    directory.sizes = np.array([pictures[name].size for name in names], np.int64)
    directory.versions = strings.pack(pictures[name].version for name in names)
    return directory


def _shared(index: Index, key: list[str]) -> Index:
    """Only listing again shows whether a prefix has changed, so the cache saves no requests. It
    lets the processes on a machine map one copy."""
    facts = index.facts | {"contents": fingerprint(None, index.arrays.values())}
    return cached(
        ["prefix", *key], lambda old: old.facts == facts, lambda: Index(facts, index.arrays)
    )
