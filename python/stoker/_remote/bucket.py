"""Buckets and their objects. Every call blocks without the GIL, from any thread, and is retried."""

from __future__ import annotations

import builtins
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING, Any, BinaryIO

from stoker._errors import StorageError
from stoker._forking import fork_gate
from stoker._remote import versions
from stoker._remote.failures import CHANGED, ChangedError, ignores_range, is_past_the_end
from stoker._remote.options import normalise
from stoker._remote.urls import Address, parse

if TYPE_CHECKING:
    from stoker._remote.clients import Client

_PAGE_OBJECTS = 1000
# After a failure, this much at a time is kept from the next body, in case that breaks too.
_KEPT_BYTES = 64 * 1024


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

    def stat(self, path: str, stop: threading.Event | None = None) -> RemoteObject:
        """Raises MissingError if there is no such object."""
        return self._object(path, self._request("open", path, _describe, stop=stop))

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
            async for page in client.store.list(
                name or None, offset=after, chunk_size=_PAGE_OBJECTS
            ):
                found.update((meta["path"], self._object(meta["path"], meta)) for meta in page)
                if most is not None and len(found) >= most:
                    break

        self._request("list", folder, attempt, stop=stop, progress=found)
        # Consoles mark a folder with an empty object, whose final "/" obstore drops.
        folders = {folder, *_parents(found)}
        return [found[path] for path in sorted(found) if found[path].size or path not in folders]

    def children(
        self, prefix: str = "", stop: threading.Event | None = None
    ) -> tuple[builtins.list[RemoteObject], builtins.list[str]]:
        """The objects directly in a folder, and the paths of its folders, each sorted."""
        folder = self._folder(prefix)
        found = self._request(
            "list",
            folder,
            lambda client, name: client.store.list_with_delimiter_async(name or None),
            stop=stop,
        )
        objects = sorted(found["objects"], key=lambda meta: meta["path"])
        return (
            [self._object(meta["path"], meta) for meta in objects if meta["path"] != folder],
            sorted(found["common_prefixes"]),
        )

    def put(self, path: str, file: BinaryIO | bytes | str | os.PathLike[str]) -> None:
        """Stores all of a seekable file. The object appears whole or not at all."""
        if not self.can_list:
            raise StorageError(f"cannot write {self.url(path)}: web servers are only read")
        with ExitStack() as stack:
            if isinstance(file, str | os.PathLike):
                file = stack.enter_context(open(file, "rb"))
            self._request("write", path, partial(_upload, file))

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
        return _requester()(verb, self.address, path, attempt, **keywords)


@cache
def _requester() -> Callable[..., Any]:
    """Imported late, as asyncio and urllib would slow every `import stoker`."""
    with fork_gate:
        from stoker._remote.retries import request
    return request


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

    def read(self, start: int, end: int, stop: threading.Event | None = None) -> memoryview:
        """The bytes from start up to end, or to the object's end if that is sooner.

        Setting `stop` closes the connection and raises StoppedError within a tenth of a second.
        """
        if not 0 <= start <= end:
            raise ValueError(f"bytes {start} to {end} are no range of {self.url}")
        end = min(end, self.size)
        if start >= end:
            return memoryview(b"")
        reading = _Reading(self, start, end)
        return memoryview(
            self.bucket._request(
                "read", self.path, reading.attempt, stop=stop, progress=reading.kept
            )
        )


class _Reading:
    def __init__(self, source: RemoteObject, start: int, end: int) -> None:
        self._source = source
        self._start = start
        self._end = end
        self._first_try = True
        self.kept = bytearray()

    async def attempt(self, client: Client, name: str) -> Any:
        first_try, self._first_try = self._first_try, False
        start = self._start + len(self.kept)
        if start < self._end:
            reply = await self._ask(client, name, start)
            if first_try:
                return self._whole(await reply.bytes_async())
            async for piece in reply.stream(_KEPT_BYTES):
                self.kept += piece
        return self._whole(self.kept)

    async def _ask(self, client: Client, name: str, start: int) -> Any:
        """The reply's own version is compared, since many web servers ignore If-Match."""
        try:
            reply = await client.store.get_async(name, options={"range": (start, self._end)})
        except Exception as error:
            if not is_past_the_end(error):
                raise
            reply = None
        expected = self._source.version.removesuffix(self._source.bucket.address.selection())
        if reply is None or not versions.matches(reply.meta, self._source.size, expected):
            raise ChangedError(CHANGED)
        return reply

    def _whole(self, body: Any) -> Any:
        if len(body) > self._end - self._start:
            raise StorageError("the server sent more than was asked for")
        if len(body) < self._end - self._start:
            raise EOFError
        return body


async def _describe(client: Client, name: str) -> Any:
    """By GET, since a URL signed for GET refuses HEAD, and HEAD's errors give no reason."""
    try:
        reply = await client.store.get_async(name, options={"range": (0, 1)})
    except Exception as error:
        if not is_past_the_end(error) and not ignores_range(error):
            raise
        # An empty object has no first byte.
        reply = await client.store.get_async(name)
        if reply.meta["size"]:
            raise
    meta = reply.meta
    await reply.bytes_async()  # A connection is used again only if its body was read.
    return meta


async def _upload(file: BinaryIO | bytes, client: Client, name: str) -> None:
    if hasattr(file, "seek"):
        file.seek(0)
    await client.upload_store().put_async(name, file)


def _parents(paths: Mapping[str, object]) -> set[str]:
    parents: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in parents:
            parents.add(path)
    return parents
