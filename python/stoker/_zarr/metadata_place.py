"""Where a Zarr node is: a folder on disk, or a prefix in a bucket or on a web server."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from stoker._errors import StorageError
from stoker._remote import Bucket, ChangedError, MissingError, is_url, locate

MAX_DOCUMENT_BYTES = 256 << 20
# A writer may replace a document between the two requests that read it.
_READ_TRIES = 8


@dataclass(frozen=True)
class Place:
    path: str  # absolute on disk; a key without a slash at either end in a bucket
    bucket: Bucket | None = None

    @classmethod
    def of(
        cls, url: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None
    ) -> Place:
        text = os.fsdecode(url)
        if not is_url(text) or os.path.exists(text):
            return cls(os.path.abspath(os.path.expanduser(text)))
        bucket, path = locate(text, storage_options)
        return cls("/".join(part for part in path.split("/") if part), bucket)

    @property
    def url(self) -> str:
        """Safe to show."""
        return self.bucket.url(self.path) if self.bucket else self.path

    @property
    def can_list(self) -> bool:
        return self.bucket is None or self.bucket.can_list

    def __truediv__(self, name: str) -> Place:
        name = name if self.can_list else quote(name)
        return Place(f"{self.path}/{name}" if self.path else name, self.bucket)

    def folders(self) -> list[str]:
        """The names of the folders directly in this one, sorted."""
        if self.bucket:
            return [path.rpartition("/")[2] for path in self.bucket.children(self.path)[1]]
        with os.scandir(self.path) as entries:
            return sorted(entry.name for entry in entries if entry.is_dir())

    def document(self, name: str) -> dict[str, Any] | None:
        """The JSON object in a file of this folder, or None if there is no such file."""
        file = self / name
        try:
            text = file._read()
        except (MissingError, FileNotFoundError, NotADirectoryError):
            return None
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise StorageError(f"{file.url} is damaged: it is not JSON ({error})") from None
        if not isinstance(document, dict):
            raise StorageError(f"{file.url} is damaged: it is not a JSON object")
        return document

    def _read(self) -> bytes:
        if self.bucket is None:
            with open(self.path, "rb") as file:
                self._check_size(os.fstat(file.fileno()).st_size)
                return file.read()
        for _ in range(_READ_TRIES - 1):
            try:
                return self._fetch(self.bucket)
            except ChangedError:
                continue
        return self._fetch(self.bucket)

    def _fetch(self, bucket: Bucket) -> bytes:
        found = bucket.stat(self.path)
        self._check_size(found.size)
        return bytes(found.read(0, found.size))

    def _check_size(self, size: int) -> None:
        if size > MAX_DOCUMENT_BYTES:
            raise ValueError(
                f"{self.url} has {size:,} bytes, and Zarr metadata may have {MAX_DOCUMENT_BYTES:,}"
            )
