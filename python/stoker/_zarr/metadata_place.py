"""Where a Zarr node is: a folder on disk, or a prefix in a bucket or on a web server."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from stoker._errors import StorageError
from stoker._remote import Bucket, ChangedError, MissingError, is_url, locate
from stoker._remote.ends import ObjectEnd
from stoker._zarr.requests import Requests

MAX_DOCUMENT_BYTES = 256 << 20
# A larger document takes two requests, between which a writer may replace it.
_USUAL_BYTES = 4 << 20
_READ_TRIES = 8

Result = TypeVar("Result")
Stop = threading.Event | None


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

    def each(self, task: Callable[[Place, Stop], Result], names: Sequence[str]) -> list[Result]:
        """Runs a task for these places in the folder: at once, if it has to wait for a server."""
        if self.bucket is None:
            return [task(self / name, None) for name in names]
        with Requests() as requests:
            return requests.map(lambda name: task(self / name, requests.stop), names)

    def document(self, name: str, stop: Stop = None) -> dict[str, Any] | None:
        """The JSON object in a file of this folder, or None if there is no such file."""
        file = self / name
        try:
            text = file._read(stop)
        except (MissingError, FileNotFoundError, NotADirectoryError):
            return None
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise StorageError(f"{file.url} is damaged: it is not JSON ({error})") from None
        if not isinstance(document, dict):
            raise StorageError(f"{file.url} is damaged: it is not a JSON object")
        return document

    def _read(self, stop: Stop) -> bytes:
        if self.bucket is None:
            with open(self.path, "rb") as file:
                self._check_size(os.fstat(file.fileno()).st_size)
                return file.read()
        for _ in range(_READ_TRIES - 1):
            try:
                return self._fetch(self.bucket, stop)
            except ChangedError:
                continue
        return self._fetch(self.bucket, stop)

    def _fetch(self, bucket: Bucket, stop: Stop) -> bytes:
        found, start = ObjectEnd(bucket, self.path).read(_USUAL_BYTES, True, stop)
        self._check_size(found.size)
        return bytes(start) + found.read(len(start), found.size, stop)

    def _check_size(self, size: int) -> None:
        if size > MAX_DOCUMENT_BYTES:
            raise ValueError(
                f"{self.url} has {size:,} bytes, and Zarr metadata may have {MAX_DOCUMENT_BYTES:,}"
            )
