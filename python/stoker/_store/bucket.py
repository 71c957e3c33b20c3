"""A store in a bucket.

A writer may be paused at any point, and go on after another has taken over. So every PUT names
the version that it replaces, which was learnt while the lease was still held, and no two PUTs have
the same bytes. Whatever the next writer has written is then out of the late one's reach.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from stoker._errors import StorageError
from stoker._remote import Bucket
from stoker._remote.conditional import ConditionalBucket, Version
from stoker._store.destination import Change, Destination, Step
from stoker._store.lease import Lease
from stoker._store.manifest import DOCUMENT
from stoker._zarr import pack_shards, shards_of
from stoker._zarr.metadata import Place

_NONCE_BYTES = 64
_TO_BLANKS = b" \t" * 128
_ENTRY_BYTES = 16
_CHECKSUM_BYTES = 4
_TRIES = 8
_DELETED_AT_ONCE = 64


def _nonce() -> bytes:
    """A random bit in each byte. It may end a JSON document, or follow a shard's chunks."""
    return os.urandom(_NONCE_BYTES).translate(_TO_BLANKS)


def _with_nonce(shard: memoryview, chunks: int) -> bytes:
    index = shard[-chunks * _ENTRY_BYTES - _CHECKSUM_BYTES : -_CHECKSUM_BYTES]
    entries = np.frombuffer(index, "<i8").reshape(chunks, 2)  # An absent chunk has -1.
    end = int(entries.sum(axis=1).max())
    return b"".join((shard[:end], _nonce(), shard[end:]))


class RemoteBucket(Destination):
    stages = False

    def __init__(self, place: Place, bucket: Bucket) -> None:
        super().__init__(place)
        self._objects = ConditionalBucket(bucket)
        self._lease = Lease(self._objects, place)
        self._written: dict[str, Version] = {}
        self._emptied: set[str] = set()
        # Each field's last shard as it was written, so that the next append need not fetch it.
        self._tails: dict[str, bytes] = {}
        self.untidy = self._lease.taken_over
        # Whatever writes first waits for it.
        self._start(partial(self._lease.check_server, self._stop))

    def add_shards(self, change: Change, threads: int) -> None:
        _, array, rows, values, kept = change
        shard_rows = array.file_shape[0]
        self.untidy = True
        paths = {shard: change.path(shard) for shard in shards_of(array, rows)}
        known = {shard: self._tails[path] for shard, path in paths.items() if path in self._tails}
        for shard, packed in pack_shards(array, rows, values, kept, threads, known).items():
            data = _with_nonce(packed, shard_rows // array.chunk_shape[0])
            is_new, is_tail = shard * shard_rows >= kept, (shard + 1) * shard_rows > array.shape[0]
            self._start(partial(self._put, paths[shard], data, is_new, is_tail), len(data))

    def publish(self, *steps: Step) -> None:
        self.untidy = True
        self._finish()
        for step in steps:
            self.write(step)

    def write(self, step: Step) -> None:
        self._finish()
        for path, text in step.items():
            self._start(partial(self._put, path, text + _nonce(), True))
        self._finish()

    def files(self, folder: str) -> list[str]:
        objects, _ = self._objects.bucket.children((self.place / folder).path)
        self._emptied |= {each.path for each in objects if not each.size}
        return [each.path.rpartition("/")[2] for each in objects]

    def remove(self, paths: Sequence[str], folders: Iterable[str] = ()) -> None:
        self._written.clear()
        self._tails.clear()
        for start in range(0, len(paths), _DELETED_AT_ONCE):
            self.confirm()
            some = paths[start : start + _DELETED_AT_ONCE]
            self._objects.delete([(self.place / path).path for path in some])

    def remove_leftovers(self, paths: Sequence[str]) -> None:
        """They are emptied, since a late DELETE would take the next writer's shard."""
        for path in paths:
            if (self.place / path).path not in self._emptied:
                self._start(partial(self._put, path, b"", False))
        self._emptied.clear()
        self._finish()

    def fence(self) -> None:
        key = (self.place / DOCUMENT).path
        for _ in range(_TRIES):
            found = self._objects.get(key)
            if found is None:
                return
            self._finish()
            self.confirm()
            if version := self._objects.put(
                key, found.data.rstrip(b" \t") + _nonce(), found.version
            ):
                self._written[DOCUMENT] = version
                return
        raise self._contested(DOCUMENT)

    def confirm(self) -> None:
        self._lease.confirm()

    def confirm_lately(self) -> None:
        if not self._lease.is_fresh:
            self.confirm()

    def close(self) -> None:
        super().close()
        self._lease.release(self.untidy)

    def _put(self, path: str, data: bytes, may_be_new: bool, is_tail: bool = False) -> None:
        """Without a known version, one that `may_be_new` is tried as such, to save requests."""
        key, stop = (self.place / path).path, self._stop
        known = self._written.pop(path, None)
        must_look = known is None and not may_be_new
        from_tail = self._tails.pop(path, None) is not None
        for _ in range(_TRIES):
            if must_look:
                known = self._objects.version(key, stop)
                self._lease.confirm(stop)
                if from_tail:
                    break  # These bytes lack the other's change.
            if version := self._objects.put(key, data, known, stop):
                self._written[path] = version
                if is_tail:
                    self._tails[path] = data
                return
            must_look = True
        raise self._contested(path)

    def _contested(self, path: str) -> StorageError:
        return StorageError(f"another program is changing {(self.place / path).url}")
