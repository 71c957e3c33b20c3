"""Opens an object and reads its start or its end, in one request."""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stoker._remote.attempts import describe
from stoker._remote.bucket import Bucket, RemoteObject
from stoker._remote.failures import ignores_range, is_past_the_end
from stoker._remote.relay import relayed

if TYPE_CHECKING:
    from stoker._remote.clients import Client


@dataclass(frozen=True)
class ObjectEnd:
    bucket: Bucket
    path: str

    @relayed
    def read(
        self, size: int, at_start: bool, stop: threading.Event | None = None
    ) -> tuple[RemoteObject, Any]:
        """So many bytes, or all that it has. Raises MissingError if there is no such object."""
        # Azure, like some web servers, takes no range that counts from the end.
        at_once = at_start or self.bucket.address.service != "az"

        async def attempt(client: Client, name: str) -> tuple[Any, Any]:
            reply = None
            if at_once:
                reply = await _ask(client, name, (0, size) if at_start else {"suffix": size})
            if reply is None:
                meta = await describe(client, name)
                if not meta["size"]:
                    return meta, b""
                start = 0 if at_start else max(meta["size"] - size, 0)
                end = min(start + size, meta["size"])
                reply = await client.store.get_async(name, options={"range": (start, end)})
            meta, end = reply.meta, reply.range[1]
            data = await reply.bytes_async()
            # Also if it was replaced between the two requests.
            if len(data) != min(size, meta["size"]) or not (at_start or end == meta["size"]):
                raise EOFError
            return meta, data

        meta, data = self.bucket._request("read", self.path, attempt, stop=stop)
        return self.bucket._object(self.path, meta), data


async def _ask(client: Client, name: str, wanted: Any) -> Any:
    """None if the object is empty, or the server does not take such a range."""
    try:
        return await client.store.get_async(name, options={"range": wanted})
    except Exception as error:
        # MinIO gives the end of an empty object a Content-Range that obstore cannot parse.
        if is_past_the_end(error) or ignores_range(error) or "ContentRange" in str(error):
            return None
        raise
