"""The one writer of a store: creation, commits, and tidying up after a writer that failed."""

from __future__ import annotations

import atexit
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from stoker._errors import BadSampleError, StorageError
from stoker._source import Indices
from stoker._store import contents, layout
from stoker._store.appending import SHARDS_A_THREAD, Appending
from stoker._store.bucket import RemoteBucket
from stoker._store.destination import WRITER_FOLDER, Change, Destination
from stoker._store.disk import Disk
from stoker._store.manifest import DOCUMENT, UNCOMMITTED, Manifest, StoredField
from stoker._store.schema import Schema
from stoker._store.values import Values
from stoker._zarr import read_rows
from stoker._zarr.metadata import Place


class Writer:
    """After any failure of `append`, `commit` or `assign`, it is as if it had just been opened."""

    manifest: Manifest

    def __init__(self, place: Place, threads: int, fsync: bool) -> None:
        self._place = place
        self._threads = threads
        self._destination: Destination = (
            RemoteBucket(place, place.bucket) if place.bucket else Disk(place, fsync)
        )
        self._attributes: Mapping[str, Any] = {}
        self._documents: Mapping[str, Mapping[str, Any] | None] = {}
        self._replaced: Manifest | None = None
        self._appending: list[Appending] = []
        self._added = 0
        self._stamp = _new_stamp()
        self.commit_in_doubt = False
        self._process: int | None = os.getpid()
        # Handlers run from the last, so this one can still make requests.
        atexit.register(self.close)

    @classmethod
    def open(cls, place: Place, threads: int, fsync: bool) -> Writer:
        contents.read_store(place)  # so that no lock is left in a folder that is no store
        with _closed_on_failure(cls(place, threads, fsync)) as writer:
            writer._recover()
        return writer

    @classmethod
    @contextmanager
    def creating(
        cls, place: Place, schema: Schema, overwrite: bool, threads: int, fsync: bool
    ) -> Iterator[Writer]:
        """The store begins with the rows that are appended inside, and does not exist until then.
        On a disk, the one that it replaces is kept until they are all written."""
        contents.find_replaced(place, schema, overwrite)
        with _closed_on_failure(cls(place, threads, fsync)) as writer:
            # Without a group there is no commit to fence off.
            if old := contents.find_replaced(place, schema, overwrite):
                if old.finished and not writer._destination.stages:
                    # Whoever may not delete is refused here, while the old store is still whole.
                    writer._destination.remove([f"{WRITER_FOLDER}/absent"])
                writer._destination.fence()
                writer._replaced = contents.find_replaced(place, schema, overwrite)
            fields = {name: layout.new_field(name, feature) for name, feature in schema.items()}
            writer.manifest = Manifest(os.urandom(16).hex(), 0, fields, finished=False)
            if not writer._destination.stages:
                writer._clear()
            try:
                yield writer
                writer.commit()
            except Exception as error:
                # A server that has just failed would hold the error back for as long again.
                if not (place.bucket and isinstance(error, StorageError)):
                    with suppress(OSError):
                        writer._remove_unfinished()
                raise

    def settle(self) -> None:
        """Finds out whether a commit that reported a failure has landed all the same."""
        if self.commit_in_doubt:
            self._recover()

    def append(self, columns: Mapping[str, Values], rows: int, last: bool = False) -> None:
        with self._or_abandon():
            if not self._appending:
                self._begin()
                stamps = (*self.manifest.stamps, (UNCOMMITTED, self._stamp))
                self._appending = [
                    Appending(field, self.manifest.rows, stamps, self._destination, self._threads)
                    for field in self.manifest.fields.values()
                ]
            for each in self._appending:
                each.add(columns[each.field.name], last)
            self._added += rows

    def commit(self) -> None:
        if self.manifest.finished and not self._appending:
            return
        with self._or_abandon():
            for each in self._appending:
                each.flush()
            fields = {**self.manifest.fields, **{a.field.name: a.field for a in self._appending}}
            grown = self.manifest.grown(self._added, fields, self._stamp)
            if self._destination.stages:
                self._destination.confirm()
            if self._destination.stages and not self.manifest.finished:
                with _uninterrupted():  # In between, there is neither the old store nor the new.
                    self._clear()
                    self._publish(grown)
                self._destination.discard()
            else:
                self._publish(grown)

    def assign(self, name: str, rows: Indices, values: Values) -> None:
        """The rows ascend, and none is repeated."""
        with self._or_abandon():
            self._begin()
            self._add_changed(self.manifest.fields[name], rows, values)
            self._destination.confirm()
            self._destination.publish()
            # In a bucket, no commit follows that would fail if another writer had taken over.
            self._destination.confirm()
            self._destination.untidy = False

    def abandon(self) -> None:
        """Forgets what was appended since the last commit. Each change begins with this too, since
        Ctrl-C may have ended the last between two calls, or in the middle of this one."""
        self._appending, self._added = [], 0
        self._destination.discard()

    def close(self) -> None:
        if self._process == os.getpid():
            self._process = None
            atexit.unregister(self.close)
            self._destination.close()

    @contextmanager
    def _or_abandon(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.abandon()
            if isinstance(error, OSError):
                error.add_note(f"while writing to {self._place.url}")
            raise

    def _begin(self) -> None:
        self._destination.confirm_lately()
        if self._destination.untidy and self.manifest.finished:
            self._recover()

    def _publish(self, grown: Manifest) -> None:
        self.commit_in_doubt = True
        group = contents.group_document(grown, self._attributes)
        self._destination.publish(self._array_documents(grown), group)
        self.manifest, self._appending, self._added = grown, [], 0
        self.commit_in_doubt = self._destination.untidy = False

    def _clear(self) -> None:
        """At each step, the group names every field that has files, and says it is unfinished."""
        destination = self._destination
        if old := self._replaced:
            destination.write(contents.group_document(replace(old, finished=False), {}))
            contents.remove_fields(destination, old.fields)
        destination.write(contents.group_document(self.manifest, {}))

    def _remove_unfinished(self) -> None:
        self.abandon()
        self._destination.fence()
        found = contents.read_group(self._place, unfinished_too=True)[0]
        if found and found.identity == self.manifest.identity and not found.finished:
            contents.remove_fields(self._destination, found.fields)
            self._destination.remove([DOCUMENT])
            self._destination.untidy = False

    def _array_documents(self, manifest: Manifest) -> dict[str, bytes]:
        return {
            f"{name}/{DOCUMENT}": contents.array_document(
                field, manifest.rows, self._documents.get(name)
            )
            for name, field in manifest.fields.items()
        }

    def _add_changed(self, field: StoredField, rows: Indices, values: Values) -> None:
        array = self.manifest.array(self._place, field.name)
        firsts = np.flatnonzero(np.diff(rows // field.shard_rows, prepend=-1))
        starts = firsts[:: SHARDS_A_THREAD * self._threads].tolist()
        for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
            some = rows[start:stop], values[start:stop]
            change = Change(field.name, array, *some, self.manifest.rows)
            self._destination.add_shards(change, self._threads)

    def _recover(self) -> None:
        self._stamp = _new_stamp()  # A copy may have been made of shards that are now given up.
        destination = self._destination
        destination.fence()
        self.manifest, self._attributes = contents.read_store(self._place)
        self.commit_in_doubt = False
        self._documents = self.manifest.documents(self._place)
        grown = any(
            (self._documents[name] or {}).get("shape")
            != field.document(self.manifest.rows)["shape"]
            for name, field in self.manifest.fields.items()
        )
        if grown or destination.untidy:
            destination.untidy = True
            self._tidy()
            destination.untidy = False

    def _tidy(self) -> None:
        """Shortens the arrays first, so that no other reader finds rows missing."""
        destination, manifest = self._destination, self.manifest
        destination.write(self._array_documents(manifest))
        for name, field in manifest.fields.items():
            first_unused = -(-manifest.rows // field.shard_rows)
            destination.remove_leftovers(contents.shards_from(destination, name, first_unused))
            if manifest.rows % field.shard_rows:
                self._trim_last_shard(field)
        destination.publish()

    def _trim_last_shard(self, field: StoredField) -> None:
        """Writing its last committed row again drops those after it."""
        rows = np.array([self.manifest.rows - 1])
        # A damaged shard stays as it is, for an assignment to mend.
        with suppress(BadSampleError, FileNotFoundError):
            last = read_rows(self.manifest.array(self._place, field.name), rows, 1)
            self._add_changed(
                field, rows, last if isinstance(last, np.ndarray) else [bytes(last[0])]
            )


def _new_stamp() -> int:
    return int.from_bytes(os.urandom(8))


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect at the end."""
    handler = signal.getsignal(signal.SIGINT)
    if handler is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    try:
        signal.signal(signal.SIGINT, lambda number, _: received.append(number))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if received:
            signal.raise_signal(signal.SIGINT)


@contextmanager
def _closed_on_failure(writer: Writer) -> Iterator[Writer]:
    try:
        yield writer
    except BaseException:
        writer.close()
        raise
