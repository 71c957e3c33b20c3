"""Repeats a request until it works, fails for good, or has made no progress for too long.

obstore's own retries are off: they leave out some broken connections, resume a body only behind
an ETag, and count their time from the request's start, however well it went.
"""

from __future__ import annotations

import logging
import random
import threading
import time
from collections.abc import Awaitable, Callable, Sized
from functools import partial
from typing import Any, TypeVar

from stoker._errors import StorageError
from stoker._remote.background import background
from stoker._remote.clients import Client, client_for, forget_clients
from stoker._remote.failures import WRONG_REGION, Failure, RefusedError, explain
from stoker._remote.urls import Address

Result = TypeVar("Result")

_FIRST_WAIT_SECONDS = 0.05
_LONGEST_WAIT_SECONDS = 10.0
# Before any reply, a dead host is more likely a wrong setting than an outage.
_FIRST_CONTACT_SECONDS = 10.0
_WARNING_SECONDS = 10.0

_log = logging.getLogger("stoker")
# Its own generator, so that a retry draws nothing from the one that the user has seeded.
_jitter = random.SystemRandom()


def request(
    verb: str,
    address: Address,
    path: str,
    attempt: Callable[[Client, str], Awaitable[Result]],
    stop: threading.Event | None = None,
    progress: Sized = (),
) -> Result:
    """`progress` is what the attempts keep between them; its growth renews the patience."""
    action = f"cannot {verb} {address.root}{path}"
    try:
        background.check()
        client, name = client_for(address, path)
        patience = _Patience(action, client, progress)
        while True:
            store = client.store
            outcome: Result | Failure = background.run(
                partial(_explained, attempt, client, name), stop
            )
            if not isinstance(outcome, Failure):
                client.has_answered = True
                return outcome
            if outcome != WRONG_REGION or not client.move_to_region(store):
                background.sleep(patience.next_wait(outcome), stop)
    except StorageError as error:
        error.args = (f"{action}: {error}",)
        raise


async def _explained(
    attempt: Callable[[Client, str], Awaitable[Any]], client: Client, name: str
) -> Any:
    try:
        return await attempt(client, name)
    except (StorageError, MemoryError):
        raise
    except Exception as error:
        return explain(error)


class _Patience:
    def __init__(self, action: str, client: Client, progress: Sized) -> None:
        self._action = action
        self._client = client
        self._progress = progress
        self._reached = -1
        self._since = 0.0
        self._tries = 0
        self._warned = False

    def next_wait(self, failure: Failure) -> float:
        """Raises if there is to be no other attempt."""
        if not failure.passing:
            raise self._error(failure, "")
        if len(self._progress) > self._reached:
            self._reached, self._since, self._tries = len(self._progress), time.monotonic(), 0
        self._tries += 1
        waited = time.monotonic() - self._since
        left = self._limit(failure) - waited
        if left <= 0:
            raise self._error(failure, f"; gave up after {self._tries} tries in {waited:.0f} s")
        warn = waited > _WARNING_SECONDS and not self._warned
        self._warned |= warn
        level = logging.WARNING if warn else logging.DEBUG
        _log.log(level, "%s: %s; trying again for %.0f s", self._action, failure.cause, left)
        wait = min(_FIRST_WAIT_SECONDS * 2 ** min(self._tries - 1, 16), _LONGEST_WAIT_SECONDS)
        return min(wait * _jitter.uniform(0.5, 1), left)

    def _limit(self, failure: Failure) -> float:
        if self._client.has_answered or not failure.unreached:
            return self._client.retry_seconds
        return min(self._client.retry_seconds, _FIRST_CONTACT_SECONDS)

    def _error(self, failure: Failure, ending: str) -> StorageError:
        if failure.kind is RefusedError:
            # The user may now log in again, and try once more in the same process.
            forget_clients()
            ending += self._client.credentials and f"; {self._client.credentials}"
        return failure.kind(failure.cause + ending)
