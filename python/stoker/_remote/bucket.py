"""Buckets and their objects. Every call blocks without the GIL, from any thread, and is retried."""

from __future__ import annotations

import builtins
import itertools
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stoker._errors import StorageError
from stoker._remote import versions
from stoker._remote.attempts import Reading, describe
from stoker._remote.options import normalise
from stoker._remote.relay import relayed
from stoker._remote.urls import Address, parse

if TYPE_CHECKING:
    from stoker._remote.clients import Client

_PAGE_OBJECTS = 1000


def locate(url: str, storage_options: Mapping[str, Any] | None = None) -> tuple[Bucket, str]:
    """Makes no request. The path has no query, and may be a pattern or a folder."""
    address, path = parse(url, normalise(storage_options))
    return Bucket(address), path


@dataclass(frozen=True, repr=False)
class Bucket:
    """A bucket, a container or a web server. Only its pickle holds its credentials."""

    address: Address

    def __repr__(self) -> str:
        return f"Bucket({self.url()!r})"

    @property
    def can_list(self) -> bool:
        return self.address.service != "http"

    def url(self, path: str = "") -> str:
        """Safe to show."""
        return self.address.root + path

    @relayed
    def stat(self, path: str, stop: threading.Event | None = None) -> RemoteObject:
        """Raises MissingError if there is no such object."""
        return self._object(path, self._request("open", path, describe, stop=stop))

    @relayed
    def list(
        self, prefix: str = "", stop: threading.Event | None = None, most: int | None = None
    ) -> builtins.list[RemoteObject]:
        """All the objects in a folder and below it, sorted by path; or enough to have `most`."""
        folder = self._folder(prefix)
        found: dict[str, RemoteObject] = {}
        # Only these list in the order of their keys, so that a listing can go on where it broke.
        ordered = self.address.service != "az" and not self.address.host.endswith("--x-s3")

        async def attempt(client: Client, name: str) -> None:
            after = next(reversed(found), None) if ordered else None
            store = client.paging_store() if found and not ordered else client.store
            async for page in store.list(name or None, offset=after, chunk_size=_PAGE_OBJECTS):
                found.update((meta["path"], self._object(meta["path"], meta)) for meta in page)
                if most is not None and len(found) >= most:
                    break

        self._request("list", folder, attempt, stop=stop, progress=found)
        # Consoles mark a folder with an empty object, whose final "/" obstore drops.
        folders = {folder, *_parents(found)}
        return [found[path] for path in sorted(found) if found[path].size or path not in folders]

    @relayed
    def children(
        self, prefix: str = "", stop: threading.Event | None = None
    ) -> tuple[builtins.list[RemoteObject], builtins.list[str]]:
        """The objects directly in a folder, and the paths of its folders, each sorted."""
        folder = self._folder(prefix)
        tries = itertools.count()

        def attempt(client: Client, name: str) -> Any:
            store = client.paging_store() if next(tries) else client.store
            return store.list_with_delimiter_async(name or None)

        found = self._request("list", folder, attempt, stop=stop)
        objects = sorted(found["objects"], key=lambda meta: meta["path"])
        return (
            [self._object(meta["path"], meta) for meta in objects if meta["path"] != folder],
            sorted(found["common_prefixes"]),
        )

    @relayed
    def put(self, path: str, data: bytes, stop: threading.Event | None = None) -> None:
        """The object appears whole or not at all."""
        if not self.can_list:
            raise StorageError(f"cannot write {self.url(path)}: web servers are only read")
        self._request(
            "write",
            path,
            lambda client, name: client.upload_store().put_async(name, data),
            stop=stop,
        )

    def _folder(self, prefix: str) -> str:
        if not self.can_list:
            raise StorageError(
                f"cannot list {self.url(prefix)}: web servers have no listings; name the files in "
                "a list, or with braces as in train-{000..146}.tar"
            )
        return prefix.strip("/")

    def _object(self, path: str, meta: Mapping[str, Any]) -> RemoteObject:
        version = versions.describe(meta)
        return RemoteObject(self, path, meta["size"], version + self.address.selection())

    def _request(self, verb: str, path: str, attempt: Any, **keywords: Any) -> Any:
        # Imported late, as asyncio and urllib would slow every `import stoker`.
        from stoker._remote.retries import request

        return request(verb, self.address, path, attempt, **keywords)


@dataclass(frozen=True, slots=True)
class RemoteObject:
    """One version of an object. Its URL, size and version together identify its bytes."""

    bucket: Bucket
    path: str
    size: int
    version: str

    @property
    def url(self) -> str:
        """Safe to show."""
        return self.bucket.url(self.path)

    @relayed
    def read(self, start: int, end: int, stop: threading.Event | None = None) -> memoryview:
        """The bytes from start up to end, or to the object's end if that is sooner.

        Setting `stop` closes the connection and raises StoppedError within a tenth of a second.
        """
        if not 0 <= start <= end:
            raise ValueError(f"bytes {start} to {end} are no range of {self.url}")
        end = min(end, self.size)
        if start >= end:
            return memoryview(b"")
        reading = Reading(self, start, end)
        return memoryview(
            self.bucket._request(
                "read", self.path, reading.attempt, stop=stop, progress=reading.kept
            )
        )


def _parents(paths: Mapping[str, object]) -> set[str]:
    parents: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in parents:
            parents.add(path)
    return parents
