"""Brings the index beside some shards up to date."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from stoker._cpus import available_cpus
from stoker._parallel import Job
from stoker._remote import RemoteObject
from stoker._sources.states import SIZE, has_changed
from stoker._sources.tar_shards import Shards
from stoker._sources.unpacking import compression_of
from stoker._stored_index import format
from stoker._stored_index.describing import Describer, Description
from stoker._stored_index.format import Described, Entry, UnusableError
from stoker._stored_index.index_file import IndexFile, passes
from stoker._stored_index.places import (
    IndexFolder,
    Neighbours,
    Shard,
    group_by_folder,
    refuse_unfinished,
)

_DOWNLOAD_PIECE = 8 << 20
# The index is also written after this share of the bytes, so that little is lost to an interrupt.
_SAVING_SHARE = 0.1
_LEAST_UNSAVED = 1 << 30


@dataclass(eq=False)
class Outcome:
    files: list[str] = field(default_factory=list)  # the indexes
    indexed: list[str] = field(default_factory=list)
    current: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # why, by shard
    recorded: int = 0  # JPEGs that got entry points
    written: int = 0  # bytes


def update_indexes(shards: Shards, force: bool) -> Outcome:
    """A shard that is no plain tar archive is left out. Failures of storage are raised."""
    groups = group_by_folder(shards)
    for group in groups:
        _check_writable(group.folder)
    total = int(shards.states[:, SIZE].sum())
    with ThreadPoolExecutor(available_cpus()) as cores, Job("Indexing", total, "B") as job:
        indexer = _Indexer(shards, force, job, cores)
        for group in groups:
            indexer.update(group)
    indexer.outcome.indexed.sort()
    indexer.outcome.current.sort()
    return indexer.outcome


def _check_writable(folder: IndexFolder) -> None:
    refuse_unfinished(folder)
    if folder.bucket and not folder.bucket.can_list:
        raise ValueError(
            f"{folder.show('')} cannot be written, as web servers are only read; index the shards "
            "where they are stored"
        )


def _read_stored(folder: IndexFolder, force: bool) -> tuple[dict[str, Described], bool]:
    """What is sound of the index that is there, and whether that is all of it."""
    if not (file := folder.find(format.INDEX_NAME)):
        return {}, False
    try:
        index = IndexFile(file)
    except UnusableError as error:
        if isinstance(error, format.NewerError) and not force:
            raise ValueError(f"{file.url} {error}; --force replaces it") from None
        return {}, False
    tables = index.packed_tables(list(index.entries.values()))
    pairs = zip(index.entries.items(), tables, strict=True)
    sound = {name: (e, bytes(table)) for (name, e), table in pairs if e.table.describes(table)}
    return sound, len(sound) == len(tables)


class _Indexer:
    """The job's threads take a shard each, and hand its pieces to the cores."""

    def __init__(self, shards: Shards, force: bool, job: Job, cores: Executor) -> None:
        self.outcome = Outcome()
        self._states = shards.states
        self._force = force
        self._job = job
        self._cores = cores
        self._lock = threading.Lock()
        self._changes: dict[str, Described | None] = {}  # to the folder at hand
        self._unsaved = 0
        self._saving_bytes = max(shards.states[:, SIZE].sum() * _SAVING_SHARE, _LEAST_UNSAVED)
        room = shutil.disk_usage(tempfile.gettempdir()).free // 2 if shards.objects else 0
        largest = max(int(shards.states[:, SIZE].max()), 1)
        self._temporary_files = threading.Semaphore(max(room // largest, 1))

    def update(self, group: Neighbours) -> None:
        folder = group.folder
        known, whole = _read_stored(folder, self._force)
        self._changes = {}
        shards = {shard.name: shard for shard in group.shards}.values()
        self._job.map(lambda one: self._update_shard(folder, one, known.get(one.name)), shards)
        if self._changes or (known and not whole):
            self.outcome.written += self._save(folder)
        if known or self._changes:
            self.outcome.files.append(folder.show(format.INDEX_NAME))

    def _save(self, folder: IndexFolder) -> int:
        """Other shards keep the entries that they have by now, perhaps from another command."""
        merged = {**_read_stored(folder, self._force)[0], **self._changes}
        pieces = format.pack_index({name: each for name, each in merged.items() if each})
        folder.put(format.INDEX_NAME, pieces)
        self._unsaved = 0
        return sum(map(len, pieces))

    def _update_shard(self, folder: IndexFolder, shard: Shard, known: Described | None) -> None:
        try:
            made = self._describe(folder, shard, None if self._force else known)
        except ValueError as error:
            with self._lock:
                self._changes |= {shard.name: None} if known else {}
                self.outcome.failed[shard.shown] = str(error).removeprefix(f"{shard.shown}: ")
            return
        if made is None:
            self._job.advance(shard.file.size)
            self.outcome.current.append(shard.shown)
            return
        if made.points:
            folder.put(shard.points_name, [made.points])
        with self._lock:
            self._changes[shard.name] = made.entry, made.table
            self.outcome.indexed.append(shard.shown)
            self.outcome.recorded += made.recorded
            self.outcome.written += len(made.points)
            self._unsaved += shard.file.size
            if self._unsaved > self._saving_bytes:
                self._save(folder)

    def _describe(
        self, folder: IndexFolder, shard: Shard, known: Described | None
    ) -> Description | None:
        """None if what is known is current. Only a local shard's headers are all compared."""
        table = None
        if known and _seems_current(folder, shard, known[0]):
            with suppress(UnusableError):
                table = format.unpack_table(*known)
        if table and folder.bucket:
            return None
        with self._opened(shard) as file:
            describer = Describer(shard.shown, file.fileno(), self._advance(folder))
            if table and describer.has_headers_of(table):
                return None
            return describer.describe(self._cores)

    def _advance(self, folder: IndexFolder) -> Callable[[int], None]:
        """The bar follows a remote shard's download."""
        return (lambda amount: self._job.advance()) if folder.bucket else self._job.advance

    @contextmanager
    def _opened(self, shard: Shard) -> Iterator[IO[bytes]]:
        _refuse_compressed(shard)
        if isinstance(shard.file, RemoteObject):
            with self._temporary_files, tempfile.TemporaryFile() as copy:
                self._download(shard.file, copy)
                yield copy
            return
        with open(shard.file.url, "rb") as file:
            yield file
        if has_changed(os.stat(shard.file.url), self._states[shard.number]):
            raise OSError(f"{shard.shown} changed while it was being indexed")

    def _download(self, source: RemoteObject, copy: IO[bytes]) -> None:
        lock = threading.Lock()

        def fetch(start: int) -> None:
            piece = source.read(start, start + _DOWNLOAD_PIECE, self._job.stop)
            self._job.advance(len(piece))
            try:
                with lock:
                    copy.seek(start)
                    copy.write(piece)
                    copy.flush()
            except OSError as error:
                cause = f"{error.strerror}; set TMPDIR to where there is room for a shard"
                raise OSError(error.errno, f"{source.url} cannot be copied: {cause}") from None

        starts = range(0, source.size, _DOWNLOAD_PIECE)
        for request in [self._job.ahead(partial(fetch, start)) for start in starts]:
            request.result()


def _seems_current(folder: IndexFolder, shard: Shard, entry: Entry) -> bool:
    if entry.size != shard.file.size or not all(passes(shard.file, each) for each in entry.probes):
        return False
    if not entry.points.size:
        return True
    points = folder.find(shard.points_name)
    if not points or points.size != entry.points.size:
        return False
    return bool(folder.bucket) or passes(points, entry.points)


def _refuse_compressed(shard: Shard) -> None:
    if compression_of(bytes(shard.file.read(0, format.TAR_BLOCK))):
        raise ValueError("it is compressed, so it cannot be read in parts; unpack it to a .tar")
