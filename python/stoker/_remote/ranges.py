"""Many ranges of one object at once, without a thread for each."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from stoker._remote.attempts import Reading
from stoker._remote.bucket import RemoteObject
from stoker._remote.relay import relayed

if TYPE_CHECKING:
    import asyncio

    from stoker._remote.clients import Client

_MOST_REQUESTS = 96  # of all callers together


@dataclass(frozen=True)
class ObjectRanges:
    source: RemoteObject

    @relayed
    def read(
        self, ranges: Sequence[tuple[int, int]], stop: threading.Event | None = None
    ) -> list[Any]:
        """Each is a start and an end, inside the object. Only those that fail are repeated."""
        import asyncio

        readings = [Reading(self.source, start, end) for start, end in ranges]
        bodies: dict[Reading, Any] = {}

        async def read_one(reading: Reading, client: Client, name: str) -> None:
            async with _places(asyncio.get_running_loop()):
                bodies[reading] = await reading.attempt(client, name)

        async def attempt(client: Client, name: str) -> None:
            left = [read_one(each, client, name) for each in readings if each not in bodies]
            for failure in filter(None, await asyncio.gather(*left, return_exceptions=True)):
                raise failure

        self.source.bucket._request("read", self.source.path, attempt, stop=stop, progress=bodies)
        return [bodies[reading] for reading in readings]


@functools.lru_cache(1)
def _places(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    import asyncio

    return asyncio.Semaphore(_MOST_REQUESTS)
