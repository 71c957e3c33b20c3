"""Many ranges of objects at once, without a thread for each."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stoker._remote.attempts import Reading
from stoker._remote.bucket import Bucket, RemoteObject
from stoker._remote.relay import relayed

if TYPE_CHECKING:
    import asyncio

    from stoker._remote.clients import Client

_MOST_REQUESTS = 96  # of all callers together


@dataclass(frozen=True)
class ObjectRanges:
    bucket: Bucket

    @relayed
    def read(
        self, ranges: Sequence[tuple[RemoteObject, int, int]], stop: threading.Event | None = None
    ) -> list[Any]:
        """Each is an object, and a start and an end inside it. On a web server, all have the same
        object. Only those that fail are repeated."""
        import asyncio

        readings = {Reading(*each): each[0].path for each in ranges}
        paths = set(readings.values())
        bodies: dict[Reading, Any] = {}

        async def read_one(reading: Reading, client: Client, name: str) -> None:
            async with _places(asyncio.get_running_loop()):
                bodies[reading] = await reading.attempt(client, name)

        async def attempt(client: Client, name: str) -> None:
            left = [
                read_one(reading, client, path if len(paths) > 1 else name)
                for reading, path in readings.items()
                if reading not in bodies
            ]
            for failure in filter(None, await asyncio.gather(*left, return_exceptions=True)):
                raise failure

        self.bucket._request(
            "read",
            os.path.commonpath(paths) if len(paths) > 1 else min(paths),
            attempt,
            stop=stop,
            progress=bodies,
        )
        return [bodies[reading] for reading in readings]


@functools.lru_cache(1)
def _places(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    import asyncio

    return asyncio.Semaphore(_MOST_REQUESTS)
