"""Single tries at describing and at reading an object, which `retries` repeats."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from stoker._errors import StorageError
from stoker._remote import versions
from stoker._remote.failures import CHANGED, ChangedError, ignores_range, is_past_the_end

if TYPE_CHECKING:
    from stoker._remote.bucket import RemoteObject
    from stoker._remote.clients import Client

# After a failure, this much at a time is kept from the next body, in case that breaks too.
_KEPT_BYTES = 64 * 1024


class Reading:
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


async def describe(client: Client, name: str) -> Any:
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
