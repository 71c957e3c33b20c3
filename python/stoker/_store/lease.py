"""One writer at a time in a bucket: an object that its holder keeps renewing.

The lease only says whose turn it is. What keeps a late writer from doing harm is in bucket.py.
"""

from __future__ import annotations

import json
import math
import os
import threading
import time
from contextlib import suppress
from typing import Any

from stoker._errors import StorageError, StoreLockedError
from stoker._remote import RefusedError
from stoker._remote.conditional import ConditionalBucket, Found, Version
from stoker._store.destination import WRITER_FOLDER
from stoker._zarr.metadata import Place

SECONDS = 30
_RENEWALS = 6  # in that time
_RELEASE_SECONDS = 5


class Lease:
    def __init__(self, objects: ConditionalBucket, store: Place) -> None:
        self._objects = objects
        self._url = store.url
        self._path = (store / WRITER_FOLDER / "lease").path
        self._holder = os.urandom(16).hex()
        self._ending = threading.Event()
        self._fresh_until = 0.0
        version = self._put(None, SECONDS)
        found = None if version else objects.get(self._path)
        self.taken_over = found is not None
        if found:
            self._refuse_if_held(found)
        version = version or self._put(found.version if found else None, SECONDS)
        if version is None:
            raise StoreLockedError(f"{self._url} has just been opened by another writer")
        self._renewer = threading.Thread(
            target=self._renew, args=(version,), name="stoker-lease", daemon=True
        )
        self._renewer.start()

    @property
    def is_fresh(self) -> bool:
        """Whether it was renewed so lately that, by this machine's clock, it still holds."""
        return time.monotonic() < self._fresh_until

    def check_server(self, stop: threading.Event) -> None:
        if self._put(None, SECONDS, stop):
            raise StorageError(
                f"the server of {self._url} ignores conditional writes, so it could not keep two "
                "writers apart; upgrade it, or write the store on a disk and copy it there"
            )

    def confirm(self, stop: threading.Event | None = None) -> Version:
        """A lease that was lost is never regained, so it has been held until now."""
        found = self._objects.get(self._path, stop)
        if found is None or _terms(found).get("holder") != self._holder:
            self._fresh_until = 0
            raise StoreLockedError(
                f"another writer has taken over {self._url}, as this one was out of touch for "
                f"{SECONDS} s; open it again, and see from its length what was committed"
            )
        return found.version

    def release(self, untidy: bool) -> None:
        """An untidy store keeps an expired lease, for the next writer to see, and so does one whose
        writer may not delete. If the server does not answer, the lease expires by itself."""
        self._ending.set()
        self._renewer.join()
        stop = threading.Event()
        deadline = threading.Timer(_RELEASE_SECONDS, stop.set)
        deadline.daemon = True
        with suppress(RuntimeError):  # No thread starts once the interpreter is exiting.
            deadline.start()
        with suppress(StorageError):
            version = self.confirm(stop)
            if untidy or not self._delete_if_allowed(self._path, stop):
                self._put(version, 0, stop)
        deadline.cancel()

    def _delete_if_allowed(self, path: str, stop: threading.Event | None = None) -> bool:
        try:
            self._objects.delete([path], stop)
        except RefusedError:
            return False
        return True

    def _put(
        self, known: Version | None, seconds: float, stop: threading.Event | None = None
    ) -> Version | None:
        terms = {"holder": self._holder, "seconds": seconds, "nonce": os.urandom(8).hex()}
        sent = time.monotonic()
        version = self._objects.put(self._path, json.dumps(terms).encode(), known, stop)
        if version:
            self._fresh_until = sent + seconds / 2
        return version

    def _renew(self, version: Version | None) -> None:
        while not self._ending.wait(SECONDS / _RENEWALS):
            known, version = version, None
            try:
                version = self._put(known or self.confirm(self._ending), SECONDS, self._ending)
            except StoreLockedError:
                return
            except StorageError:
                continue

    def _refuse_if_held(self, found: Found) -> None:
        seconds = _terms(found).get("seconds", SECONDS)
        left = seconds and found.modified + seconds - self._server_time()
        if left > 0:
            raise StoreLockedError(
                f"{self._url} already has a writer; close that one first, or if it was killed, "
                f"try again in {math.ceil(left)} s"
            )

    def _server_time(self) -> float:
        """This machine's clock may be minutes off."""
        path = f"{self._path}-{self._holder}"
        self._objects.put(path, self._holder.encode(), None)
        probe = self._objects.get(path)
        self._delete_if_allowed(path)
        return probe.modified if probe else 0


def _terms(found: Found) -> dict[str, Any]:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(found.data))
    return {}
