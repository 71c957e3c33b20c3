"""The objects and prefixes that one `open` has come across, as files and folders."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from stoker._files import Files
from stoker._parallel import Job
from stoker._remote import Bucket, RemoteObject
from stoker._sources import strings
from stoker._sources.index import Index
from stoker._sources.names import ZARR_FILES
from stoker._sources.remote.files import RemoteFiles, as_remote_files, name_of, number_buckets
from stoker._sources.remote.folders import Entries, list_prefix, read_entries
from stoker._sources.remote.lookup import Location, listing_job
from stoker._sources.tar_shards import Shards
from stoker._zarr import metadata


def as_folder(path: str) -> str:
    return path if not path or path.endswith("/") else f"{path}/"


class RemotePlace:
    """A Place whose paths are the names that `add` gives."""

    def __init__(self) -> None:
        # URLs that differ only in their query have one name.
        self._objects: dict[str, list[RemoteObject]] = {}
        self._folders: dict[str, Location] = {}
        self._entries: dict[Location, Entries] = {}
        self._buckets: dict[Index, Bucket] = {}

    def add(self, found: RemoteObject | Location) -> str:
        """An object, or a folder."""
        if isinstance(found, RemoteObject):
            name = name_of(found.bucket, found.path)
            self._objects.setdefault(name, []).append(found)
        else:
            name = name_of(*found)
            self._folders[name] = found
        return name

    def entries(self, bucket: Bucket, path: str, job: Job) -> Entries:
        folder = bucket, as_folder(path)
        if folder not in self._entries:
            self._entries[folder] = read_entries(*folder, job)
        return self._entries[folder]

    def is_folder(self, path: str) -> bool:
        return path in self._folders

    def is_file(self, path: str) -> bool:
        return path in self._objects

    def has_folder(self, path: str) -> bool:
        above, _, name = path.rpartition("/")
        listed = (folder for folder, entries in self._entries.items() if f"{name}/" in entries)
        return any(name_of(*folder) == f"{above}/" for folder in listed)

    def real_folder(self, path: str) -> str:
        self._folders[as_folder(path)] = self._folders[path]
        return as_folder(path)

    def list_folder(self, base: str, top: str, videos: bool) -> Index:
        bucket, path = self._folders[base + top]
        with listing_job() as job:
            entries = self.entries(bucket, path, job)
            index, shards = list_prefix(bucket, as_folder(path), entries, top, videos, job)
        del self._entries[bucket, as_folder(path)]
        for shard in shards:
            self.add(shard)
        self._buckets[index] = bucket
        return index

    def zarr_node(self, folder: str) -> metadata.Node | None:
        bucket, path = self._folders[folder]
        with listing_job() as job:
            is_zarr = not self.entries(bucket, path, job).keys().isdisjoint(ZARR_FILES)
        return metadata.find_node(metadata.Place(path.strip("/"), bucket)) if is_zarr else None

    def shards(self, paths: Sequence[str]) -> Shards:
        return Shards.remote(self._objects_of(paths))

    def files(self, paths: Sequence[str]) -> Files:
        return as_remote_files(self._objects_of(paths))

    def folder_files(self, base: str, listings: Sequence[Index]) -> Files:
        buckets, numbers = number_buckets([self._buckets[listing] for listing in listings])
        paths = strings.join([listing.strings("paths") for listing in listings])
        sizes = [listing.arrays["sizes"] for listing in listings]
        objects = RemoteFiles(
            base,
            paths,
            buckets,
            np.repeat(numbers, list(map(len, sizes))),
            sizes[0] if len(sizes) == 1 else np.concatenate(sizes),
            strings.join([listing.strings("versions") for listing in listings]),
        )
        return Files(base, paths, objects)

    def _objects_of(self, names: Iterable[str]) -> list[RemoteObject]:
        taken: Counter[str] = Counter()
        objects = []
        for name in names:
            objects.append(self._objects[name][taken[name]])
            taken[name] += 1
        return objects
