"""The one thread on which obstore's requests run.

Its blocking calls cannot be interrupted. Its coroutines can be cancelled, which closes their
connections, so callers wait here instead: Ctrl-C, a stop and the interpreter's exit all end that.
"""

from __future__ import annotations

import asyncio
import atexit
import os
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from stoker._errors import StorageError
from stoker._remote.failures import FORKED, StoppedError

Result = TypeVar("Result")

_POLL_SECONDS = 0.1
# obstore's threads take the GIL to report a result or a cancellation, and abort the process if
# the interpreter is finalised meanwhile. Nothing tells when they are done.
_SETTLE_SECONDS = 0.1
_PROBE_SECONDS = 10.0


class _Background:
    def __init__(self) -> None:
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._probed = False
        self._exiting = False
        self._quiet_from = 0.0
        os.register_at_fork(after_in_child=self._forked)
        atexit.register(self._exit)

    def run(self, request: Callable[[], Awaitable[Result]], stop: threading.Event | None) -> Result:
        future = asyncio.run_coroutine_threadsafe(self._watch(request), self._started())
        # A bare lock, since a hundred threads may be polling.
        pending = threading.Lock()
        pending.acquire()
        try:
            future.add_done_callback(lambda _: pending.release())
            while not pending.acquire(timeout=_POLL_SECONDS):
                self._raise_if_stopped(stop)
            if future.cancelled():
                raise StoppedError("the request was stopped")
            return future.result()
        finally:
            future.cancel()

    def sleep(self, seconds: float, stop: threading.Event | None) -> None:
        self.run(lambda: asyncio.sleep(seconds), stop)

    def _raise_if_stopped(self, stop: threading.Event | None) -> None:
        if self._exiting or (stop and stop.is_set()):
            raise StoppedError("the request was stopped")

    async def _watch(self, request: Callable[[], Awaitable[Result]]) -> Result:
        self._raise_if_stopped(None)
        try:
            if not self._probed:
                await _probe()
                self._probed = True
            return await request()
        finally:
            self._quiet_from = time.monotonic() + _SETTLE_SECONDS

    def _started(self) -> asyncio.AbstractEventLoop:
        with self._starting:
            if self._loop is None:
                loop = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name="stoker-remote", daemon=True).start()
                self._loop = loop
            return self._loop

    def _forked(self) -> None:
        self._loop = None  # Its thread stayed in the parent.
        self._probed = False

    def _exit(self) -> None:
        self._exiting = True
        if self._loop is not None:
            asyncio.run_coroutine_threadsafe(_cancel_the_rest(), self._loop).result()
            time.sleep(max(0.0, self._quiet_from - time.monotonic()))


async def _probe() -> None:
    """Other code may have used obstore before a fork. Then not even its timeouts would fire."""
    from obstore.store import MemoryStore

    answer = asyncio.ensure_future(MemoryStore().list_with_delimiter_async())
    await asyncio.wait([answer], timeout=_PROBE_SECONDS)
    if not answer.done():
        raise StorageError(FORKED)


async def _cancel_the_rest() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


background = _Background()
