"""Where paths lead: to this machine's files, or to remote objects."""

from __future__ import annotations

import os
from typing import Protocol

from stoker._sources.folder_listing import list_folder
from stoker._sources.index import Index


class Place(Protocol):
    def is_folder(self, path: str) -> bool: ...

    def is_file(self, path: str) -> bool: ...

    def real_folder(self, path: str) -> str:
        """The one spelling of a folder's path, which ends in a slash."""

    def list_folder(self, base: str, top: str) -> Index:
        """As the function of that name."""


class Disk:
    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def list_folder(self, base: str, top: str) -> Index:
        return list_folder(base, top)

    def real_folder(self, path: str) -> str:
        return os.path.join(os.path.realpath(path), "")
