"""A store as users see it."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Literal, Self

from stoker._arguments import one_of, whole
from stoker._cpus import available_cpus
from stoker._errors import StorageError
from stoker._store.contents import read_store
from stoker._store.field import StoreField
from stoker._store.manifest import Manifest
from stoker._store.schema import Feature, Schema, checked_schema
from stoker._store.values import Values, accept, count_rows
from stoker._store.writer import Writer
from stoker._zarr.metadata import Place, ZarrArray

Url = str | os.PathLike[str]

_CLOSING_SECONDS = 10


def place_to_write(url: Url, storage_options: Mapping[str, Any] | None) -> Place:
    if not os.fspath(url):
        raise ValueError("a store needs a path or a URL, and this one is empty")
    place = Place.of(url, storage_options)
    if not place.can_list:
        raise StorageError(f"cannot write {place.url}: web servers are only read")
    return place


def thread_count(threads: int | None) -> int:
    return available_cpus() if threads is None else whole("threads", threads, 1, 1024)


def accept_columns(schema: Schema, columns: Any, threads: int) -> tuple[dict[str, Values], int]:
    """And the number of their rows."""
    if not isinstance(columns, Mapping):
        raise TypeError(
            f"append takes a dict with the rows of each field, not a {type(columns).__name__}"
        )
    if set(columns) != set(schema):
        raise ValueError(f"the rows have the fields {[*columns]}, and the store has {[*schema]}")
    counts = {name: count_rows(name, columns[name]) for name in schema}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name!r} has {count}" for name, count in counts.items())
        raise ValueError(f"the fields differ in length: {listed}")
    values = {name: accept(name, schema[name], columns[name], threads) for name in schema}
    return values, max(counts.values())


def _close_dropped(writer: Writer) -> None:
    """The collector may run this on a thread that holds something which a request needs."""
    closer = threading.Thread(target=writer.close, name="stoker-close")
    with suppress(RuntimeError):  # The interpreter is exiting, and closes the writer itself.
        closer.start()
        closer.join(_CLOSING_SECONDS)


class Store:
    """A dataset of named fields, which can be appended to and changed. See docs/store.md.

    The mode "r" reads the rows that were committed when it was opened. "a" also appends and
    assigns, and keeps other writers out until the store is closed. With `fsync=False`, commits
    survive the process's death, but the machine's may damage the store.
    """

    __module__ = "stoker"
    _arrays: dict[str, ZarrArray]

    def __init__(
        self,
        url: Url,
        mode: Literal["r", "a"] = "r",
        *,
        storage_options: Mapping[str, Any] | None = None,
        threads: int | None = None,
        fsync: bool = True,
    ) -> None:
        threads = thread_count(threads)
        if one_of("mode", mode, ("r", "a")) == "a":
            place = place_to_write(url, storage_options)
            writer = Writer.open(place, threads, fsync)
            self._adopt(place, writer.manifest, threads, writer)
        else:
            place = Place.of(url, storage_options)
            self._adopt(place, read_store(place)[0], threads)
            self._arrays = self._manifest.arrays(place)

    def _adopt(
        self, place: Place, manifest: Manifest, threads: int, writer: Writer | None = None
    ) -> Self:
        self._place = place
        self._manifest = manifest
        self._threads = threads
        self._writer = writer
        self._arrays = {}
        self._process = os.getpid()
        self._lock = threading.RLock()
        self._transaction: Literal["open", "failed"] | None = None
        self._release = writer and weakref.finalize(self, _close_dropped, writer)
        return self

    @property
    def url(self) -> str:
        """Safe to show."""
        return self._place.url

    @property
    def schema(self) -> dict[str, Feature]:
        return self._manifest.schema

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(self._manifest.fields)

    def __len__(self) -> int:
        """The committed rows."""
        return self._committed().rows

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return f"<stoker.Store: {self._manifest.rows:,} rows of {', '.join(self.fields)}>"

    def __contains__(self, name: object) -> bool:
        return name in self._manifest.fields

    def __getitem__(self, name: str) -> StoreField:
        if not isinstance(name, str):
            raise TypeError(
                f"a store is indexed by a field's name, as in store[{self.fields[0]!r}][0]; "
                "stoker.open(url) gives whole samples"
            )
        if name not in self:
            raise KeyError(f"the store has no field {name!r}; its fields are {[*self.fields]}")
        return StoreField(self, name)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy only reads."""
        return adopted, (self._place, self._committed(), self._threads)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets another writer in. The store can still be read."""
        if self._release and os.getpid() == self._process:
            with self._lock:
                if self._writer:
                    writer, self._manifest, self._writer = self._writer, self._writer.manifest, None
                    self._release.detach()
                    writer.close()

    def append(self, rows: Mapping[str, Any]) -> None:
        """Adds rows, given as a list or an array for each field: all of them, or none."""
        self._own_writer()
        columns, count = accept_columns(self.schema, rows, self._threads)
        with self._writing() as writer:
            if count and self._transaction:
                self._transaction = "failed"
                writer.append(columns, count)
                self._transaction = "open"
            elif count:
                writer.abandon()
                writer.append(columns, count, last=True)
                writer.commit()

    @contextmanager
    def transaction(self) -> Iterator[Self]:
        """Makes the appends inside one commit, or none if it is left by an exception. However
        small they are, each shard is written once."""
        # Wherever Ctrl-C strikes, a transaction that stayed open would swallow later appends.
        begun = False
        try:
            with self._writing() as writer:
                if self._transaction:
                    raise ValueError("the store is already in a transaction")
                writer.abandon()
                begun, self._transaction = True, "open"
            yield self
            with self._writing():
                begun, self._transaction = False, None
                writer.commit()
        finally:
            if begun and os.getpid() == self._process:
                with self._lock:
                    self._transaction = None
                    if self._writer:
                        writer.abandon()

    def _own_writer(self) -> Writer:
        if self._writer is None:
            state = "closed" if self._release else "open for reading"
            raise ValueError(f"the store is {state}; write through stoker.Store(url, 'a')")
        if os.getpid() != self._process:
            raise ValueError("a forked process cannot write through its parent's store")
        return self._writer

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        self._own_writer()  # before the lock, which a forked child may have inherited held
        with self._lock:
            if self._transaction == "failed":
                raise StorageError("an append of this transaction failed, so it commits nothing")
            yield self._own_writer()

    @contextmanager
    def _assigning(self) -> Iterator[Writer]:
        with self._writing() as writer:
            if self._transaction:
                raise ValueError("a transaction only appends; assign before or after it")
            writer.abandon()
            yield writer

    def _committed(self) -> Manifest:
        if writer := self._writer:
            if writer.commit_in_doubt and os.getpid() == self._process:
                with self._lock:
                    writer.settle()
            self._manifest = writer.manifest
        return self._manifest

    def _array(self, name: str) -> ZarrArray:
        manifest = self._committed()
        array = self._arrays.get(name)
        if array is None or array.shape[0] != manifest.rows:
            array = self._arrays[name] = manifest.array(self._place, name)
        return array


def adopted(place: Place, manifest: Manifest, threads: int, writer: Writer | None = None) -> Store:
    return Store.__new__(Store)._adopt(place, manifest, threads, writer)


def create(
    url: Url,
    schema: Schema,
    *,
    overwrite: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    fsync: bool = True,
) -> Store:
    """Makes an empty store in a new or empty folder, on a disk or in a bucket, open for writing.

    `schema` gives each field's Tensor, ClassLabel, Image, Text or Bytes. `overwrite=True` replaces
    a store that is there, and nothing else.
    """
    schema, threads = checked_schema(schema), thread_count(threads)
    place = place_to_write(url, storage_options)
    with Writer.creating(place, schema, overwrite, threads, fsync) as writer:
        pass
    return adopted(place, writer.manifest, threads, writer)
