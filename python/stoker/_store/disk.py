"""A store on a disk. Files are written and synced in the writer's folder, then renamed."""

from __future__ import annotations

import fcntl
import itertools
import os
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from stoker._errors import StoreLockedError
from stoker._store.destination import WRITER_FOLDER, Change, Destination, Step
from stoker._zarr import shards_of, write_shards
from stoker._zarr.metadata import Place

_LOCK = "lock"
_MOST_HELD = 32

# A file's path while it is staged, and its path in the store.
Move = tuple[str, str]


class Disk(Destination):
    stages = True

    def __init__(self, place: Place, fsync: bool) -> None:
        super().__init__(place)
        self._fsync = fsync
        self._staging = os.path.join(place.path, WRITER_FOLDER)
        self._numbers = itertools.count()
        self._shards: list[Move] = []
        self._held: list[int] = []
        self._made = _make_folders(place.path)
        # The folders whose entries the next step must sync.
        self._changed = set(map(os.path.dirname, self._made))
        self._take_lock()
        self._empty_staging()

    def add_shards(self, change: Change, threads: int) -> None:
        """They are synced while the next ones are written."""
        _, array, rows, values, kept = change
        moves = {shard: self._plan_move(change.path(shard)) for shard in shards_of(array, rows)}
        paths = {shard: staged for shard, (staged, _) in moves.items()}
        write_shards(array, rows, values, kept, paths, self._fsync, threads)
        self._shards += moves.values()
        self._start_syncing(paths.values())

    def publish(self, *steps: Step) -> None:
        """The first step shares the shards' folders, and their sync."""
        moves = [list(itertools.starmap(self._stage, step.items())) for step in steps] or [[]]
        moves[0][:0], self._shards = self._shards, []
        self._finish()
        self.untidy = True
        for each in moves:
            self._move(each)
        self._free_held()

    def write(self, step: Step) -> None:
        moves = list(itertools.starmap(self._stage, step.items()))
        self._finish()
        self._move(moves)

    def files(self, folder: str) -> list[str]:
        try:
            with os.scandir(os.path.join(self.place.path, folder)) as entries:
                return [entry.name for entry in entries if not entry.is_dir()]
        except FileNotFoundError:
            return []

    def remove(self, paths: Sequence[str], folders: Iterable[str] = ()) -> None:
        """Deleting large files is slow, and is left to `discard`, when the new store stands."""
        for aside, path in map(self._plan_move, paths):
            os.rename(path, aside)
        for folder in folders:
            with suppress(OSError):  # It holds files of the user's.
                os.rmdir(os.path.join(self.place.path, folder))

    def remove_leftovers(self, paths: Sequence[str]) -> None:
        for path in paths:
            os.unlink(os.path.join(self.place.path, path))

    def fence(self) -> None:
        """A process that has lost the lock is dead."""

    def confirm(self) -> None:
        if not self._holds_lock():
            raise StoreLockedError(
                f"{self.place.url} was moved or deleted while it was open for writing, or its "
                f"{WRITER_FOLDER} was; open it again"
            )

    def discard(self) -> None:
        super().discard()
        self._shards = []
        self._free_held()
        with suppress(OSError):
            if self._holds_lock():
                self._empty_staging()

    def close(self) -> None:
        """The writer's folder stays while there is something for the next writer to tidy."""
        with self._lock:
            super().close()
            with suppress(OSError):
                if not self.untidy and self._holds_lock():
                    os.unlink(self._lock.name)
                    for folder in (self._staging, *self._made):
                        os.rmdir(folder)
            fcntl.flock(self._lock, fcntl.LOCK_UN)

    def _take_lock(self) -> None:
        """On a file, since NFS locks a folder only against the same machine. The last writer
        removes that file, so the one that was locked may no longer be the store's."""
        while True:
            try:
                os.mkdir(self._staging)
                self.untidy = False
            except FileExistsError:
                self.untidy = True
            if os.path.islink(self._staging):
                raise NotADirectoryError(f"{self._staging} is a link; remove it")
            with suppress(FileNotFoundError):
                self._lock = open(os.path.join(self._staging, _LOCK), "ab", 0)  # noqa: SIM115
                _open_disks.add(self)
                if self._try_lock():
                    return

    def _try_lock(self) -> bool:
        held = False
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = self._holds_lock()
        except BlockingIOError:
            raise StoreLockedError(
                f"{self.place.url} already has a writer, in this process or another; close that "
                "one first, or open the store only for reading"
            ) from None
        finally:
            if not held:
                self._lock.close()
        return held

    def _holds_lock(self) -> bool:
        try:
            return os.path.samestat(os.fstat(self._lock.fileno()), os.stat(self._lock.name))
        except FileNotFoundError:
            return False

    def _empty_staging(self) -> None:
        for name in os.listdir(self._staging):
            if name != _LOCK:
                os.unlink(os.path.join(self._staging, name))

    def _plan_move(self, path: str) -> Move:
        staged = os.path.join(self._staging, str(next(self._numbers)))
        return staged, os.path.join(self.place.path, path)

    def _stage(self, path: str, text: bytes) -> Move:
        move = self._plan_move(path)
        with open(move[0], "xb") as file:
            file.write(text)
        self._start_syncing(move[:1])
        return move

    def _start_syncing(self, paths: Iterable[str]) -> None:
        for path in paths if self._fsync else ():
            self._start(partial(_sync, path))

    def _move(self, moves: Iterable[Move]) -> None:
        for staged, path in moves:
            folder = os.path.dirname(path)
            if folder not in self._changed:
                self._changed.update([folder, *map(os.path.dirname, _make_folders(folder))])
            self._hold(path)
            os.rename(staged, path)
        self._start_syncing(self._changed)
        self._changed = set()
        self._finish()

    def _hold(self, path: str) -> None:
        """A rename waits until the file that it replaces is freed, unless that is open."""
        if self._fsync and len(self._held) < _MOST_HELD:
            with suppress(OSError):
                self._held.append(os.open(path, os.O_RDONLY | os.O_NONBLOCK))

    def _free_held(self) -> None:
        """Nothing waits for it."""
        held, self._held = self._held, []
        if held:
            try:
                self._pool.submit(_close_all, held)
            except RuntimeError:  # The interpreter is exiting, or has no more threads.
                _close_all(held)


def _make_folders(path: str) -> list[str]:
    """Those that were missing, from the innermost."""
    missing = []
    while not os.path.lexists(path):
        missing.append(path)
        path = os.path.dirname(path)
    if missing:
        os.makedirs(missing[0], exist_ok=True)
    return missing


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _close_all(descriptors: list[int]) -> None:
    """Each once, even if two threads are given the list."""
    with suppress(IndexError):
        while True:
            os.close(descriptors.pop())


def _close_locks() -> None:
    """A forked child shares its parent's locks, and would keep them after the parent's death."""
    for disk in _open_disks:
        disk._lock.close()


_open_disks: weakref.WeakSet[Disk] = weakref.WeakSet()
os.register_at_fork(after_in_child=_close_locks)
