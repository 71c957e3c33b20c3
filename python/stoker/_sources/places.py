"""Where paths lead: to this machine's files, or to remote objects."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Protocol

from stoker._files import Files
from stoker._sources import strings
from stoker._sources.folder import as_files
from stoker._sources.folder_listing import list_folder
from stoker._sources.index import Index
from stoker._sources.tar_shards import Shards
from stoker._zarr import metadata


class Place(Protocol):
    def is_folder(self, path: str) -> bool: ...

    def is_file(self, path: str) -> bool: ...

    def has_folder(self, path: str) -> bool:
        """Of a path that was not matched. It makes no request, so one that no listing has shown
        counts as absent."""

    def real_folder(self, path: str) -> str:
        """The one spelling of a folder's path, which ends in a slash."""

    def list_folder(self, base: str, top: str, videos: bool) -> Index:
        """As the function of that name."""

    def zarr_node(self, folder: str) -> metadata.Node | None: ...

    def shards(self, paths: Sequence[str]) -> Shards: ...

    def files(self, paths: Sequence[str]) -> Files: ...

    def folder_files(self, base: str, listings: Sequence[Index]) -> Files:
        """The pictures of what `list_folder` gave."""


class Disk:
    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    has_folder = is_folder

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def list_folder(self, base: str, top: str, videos: bool) -> Index:
        return list_folder(base, top, videos)

    def real_folder(self, path: str) -> str:
        return os.path.join(os.path.realpath(path), "")

    def zarr_node(self, folder: str) -> metadata.Node | None:
        return metadata.find_node(metadata.Place.of(folder))

    def shards(self, paths: Sequence[str]) -> Shards:
        return Shards.local(paths)

    def files(self, paths: Sequence[str]) -> Files:
        return as_files(paths)

    def folder_files(self, base: str, listings: Sequence[Index]) -> Files:
        return Files(base, strings.join([listing.strings("paths") for listing in listings]))
