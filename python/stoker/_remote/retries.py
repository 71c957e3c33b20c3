"""Repeats a request until it works, fails for good, or has made no progress for too long.

obstore's own retries are off, but for pages of listings: they leave out some broken connections,
resume a body only behind an ETag, and count their time from the request's start.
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
from stoker._remote.clients import Client, clients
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
_answered: set[object] = set()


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
        return _repeat(address, path, attempt, stop, _Patience(action, progress))
    except StorageError as error:
        error.args = (f"{action}: {error}",)
        raise


def _repeat(
    address: Address,
    path: str,
    attempt: Callable[[Client, str], Awaitable[Result]],
    stop: threading.Event | None,
    patience: _Patience,
) -> Result:
    renewed = False
    while True:
        client, name = clients.get(address, path)
        store = client.store
        outcome: Result | Failure = background.run(partial(_explained, attempt, client, name), stop)
        if not isinstance(outcome, Failure):
            _answered.add(client.server)
            client.was_accepted = True
            return outcome
        if outcome == WRONG_REGION and client.move_to_region(store):
            continue
        if outcome.kind is RefusedError and not outcome.passing:
            # Temporary credentials are often replaced in their file while a job runs.
            client.was_refused = True
            if client.was_accepted and not renewed:
                renewed = True
                continue
        background.sleep(patience.next_wait(outcome, client), stop)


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
    def __init__(self, action: str, progress: Sized) -> None:
        self._action = action
        self._progress = progress
        self._reached = -1
        self._since = 0.0
        self._tries = 0
        self._warned = False

    def next_wait(self, failure: Failure, client: Client) -> float:
        """Raises if there is to be no other attempt."""
        if not failure.passing:
            raise _error(failure, client, "")
        if len(self._progress) > self._reached:
            self._reached, self._since, self._tries = len(self._progress), time.monotonic(), 0
        self._tries += 1
        waited = time.monotonic() - self._since
        left = _limit(failure, client) - waited
        if left <= 0:
            raise _error(failure, client, f"; gave up after {self._tries} tries in {waited:.0f} s")
        warn = waited > _WARNING_SECONDS and not self._warned
        self._warned |= warn
        level = logging.WARNING if warn else logging.DEBUG
        _log.log(level, "%s: %s; trying again for %.0f s", self._action, failure.cause, left)
        wait = min(_FIRST_WAIT_SECONDS * 2 ** min(self._tries - 1, 16), _LONGEST_WAIT_SECONDS)
        return min(wait * _jitter.uniform(0.5, 1), left)


def _limit(failure: Failure, client: Client) -> float:
    if failure.unreached and client.server not in _answered:
        return min(client.retry_seconds, _FIRST_CONTACT_SECONDS)
    return client.retry_seconds


def _error(failure: Failure, client: Client, ending: str) -> StorageError:
    if failure.kind is RefusedError and client.credentials:
        ending += f"; {client.credentials}"
    return failure.kind(failure.cause + ending)
