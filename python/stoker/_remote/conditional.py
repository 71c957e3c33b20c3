"""Writes that happen only if an object is still as the writer knew it."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from stoker._remote.attempts import describe
from stoker._remote.bucket import Bucket
from stoker._remote.failures import MissingError
from stoker._remote.relay import relayed

if TYPE_CHECKING:
    from stoker._remote.clients import Client


class Version(NamedTuple):
    e_tag: str | None
    version: str | None  # what GCS compares


class Found(NamedTuple):
    version: Version
    modified: float  # by the server's clock
    data: bytes


def _version_of(meta: Mapping[str, Any]) -> Version:
    return Version(meta["e_tag"], meta["version"])


@dataclass(frozen=True)
class ConditionalBucket:
    bucket: Bucket

    @relayed
    def get(self, path: str, stop: threading.Event | None = None) -> Found | None:
        async def attempt(client: Client, name: str) -> Found:
            reply = await client.store.get_async(name)
            version, modified = _version_of(reply.meta), reply.meta["last_modified"].timestamp()
            return Found(version, modified, bytes(await reply.bytes_async()))

        try:
            found: Found = self.bucket._request("read", path, attempt, stop=stop)
        except MissingError:
            return None
        return found

    @relayed
    def version(self, path: str, stop: threading.Event | None = None) -> Version | None:
        try:
            return _version_of(self.bucket._request("open", path, describe, stop=stop))
        except MissingError:
            return None

    @relayed
    def put(
        self, path: str, data: bytes, known: Version | None, stop: threading.Event | None = None
    ) -> Version | None:
        """Replaces that version, or creates the object for None. Gives None if it was otherwise.

        No other write may have the same bytes: they tell a repeated request whose first try
        succeeded from a conflict, and on S3 they are all that a version depends on.
        """
        mode = {key: part for key, part in known._asdict().items() if part} if known else "create"
        tries = 0

        async def attempt(client: Client, name: str) -> Version | None:
            from obstore.exceptions import AlreadyExistsError, PreconditionError

            nonlocal tries
            tries += 1
            try:
                return _version_of(await client.upload_store().put_async(name, data, mode=mode))
            except (AlreadyExistsError, PreconditionError):
                return None

        version: Version | None = self.bucket._request("write", path, attempt, stop=stop)
        if version is None and tries > 1 and (found := self.get(path, stop)):
            return found.version if found.data == data else None
        return version

    @relayed
    def delete(self, paths: Sequence[str], stop: threading.Event | None = None) -> None:
        """Has no condition, as obstore offers none. What does not exist is passed over."""

        import asyncio

        async def delete_one(client: Client, path: str) -> None:
            try:
                await client.store.delete_async(path)
            except FileNotFoundError:
                return

        async def attempt(client: Client, name: str) -> None:
            await asyncio.gather(*(delete_one(client, path) for path in paths))

        if paths:
            self.bucket._request("delete", paths[0], attempt, stop=stop)
