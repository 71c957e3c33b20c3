"""Plain copies of compressed shards, which cannot be read at random as they are."""

from __future__ import annotations

import errno
import importlib
import io
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, BinaryIO

from stoker import _cache
from stoker._errors import StorageError, raise_if_out_of_memory
from stoker._parallel import Job
from stoker._sources.remote.windows import Stream, Windows
from stoker._sources.states import SIZE, States, read_states

if TYPE_CHECKING:
    from stoker._remote import RemoteObject

# A shard may unpack to the larger of these.
MAX_GROWTH = 250
ALWAYS_ALLOWED = 256 << 20

# Every copy has this modification time: a remade copy then matches the index, and one that was
# written to does not.
COPY_TIME_NS = 10**18

_MODULES = {rb"\x1f\x8b\x08": "gzip", rb"BZh[1-9]1AY&SY": "bz2", rb"\xfd7zXZ\x00": "lzma"}
_MAGIC_LENGTH = 16
_PIECE = 1 << 20
# The rest is left for indexes, so that a dataset never evicts its own copies.
_CACHE_SHARE = 0.9

# Not in the class, whose instances are pickled with their dataset.
_lock = threading.Lock()


def compression_of(start: bytes) -> str | None:
    """The module that unpacks a file that begins so, if it is compressed."""
    return next((module for magic, module in _MODULES.items() if re.match(magic, start)), None)


class _UnreadableError(Exception):
    """Carries a server's StorageError past the handlers that take an OSError for a full disk."""


class Copies:
    """One dataset's copies: in the cache as far as they fit, then in a temporary folder."""

    def __init__(
        self, shards: Sequence[str], states: States, objects: Sequence[RemoteObject] | None = None
    ) -> None:
        self._objects = objects
        self._shards = shards
        self._states = states
        self._room = _cache.capacity() * _CACHE_SHARE
        self._spare_folder: str | None = None
        self.paths: dict[int, str] = {}

    def find(self, numbers: Iterable[int]) -> None:
        """Adopts the copies that the cache has of these shards."""
        for number in numbers:
            path = self._cache_path(number)
            if number not in self.paths and (size := _intact_size(path)) is not None:
                _cache.mark_used(path)
                self._room -= size
                self.paths[number] = path

    def is_needed(self, number: int, job: Job) -> bool:
        with self._open(number, job) as packed:
            return compression_of(packed.peek(_MAGIC_LENGTH)) is not None

    def make(self, number: int, job: Job) -> None:
        try:
            self._make(number, job)
        except _UnreadableError as error:
            raise error.args[0] from None

    def _make(self, number: int, job: Job) -> None:
        path = self._cache_path(number)
        if not _cache.publish(path, lambda file: self._unpack_within_room(number, file, job)):
            try:
                path = self._spare_path(number)
                _cache.write_atomically(path, lambda file: _save(self._unpack(number, job), file))
            except OSError as error:
                raise OSError(
                    error.errno,
                    f"{self._shards[number]} cannot be unpacked into the cache or the temporary "
                    f"folder ({error.strerror}); set STOKER_CACHE_DIR and STOKER_CACHE_SIZE to "
                    "where there is room, or unpack it to a plain .tar",
                ) from error
        self.paths[number] = path

    def restore(self) -> bool:
        """Remakes lost copies at the paths they had; true if there are copies and all are there."""
        lost = [number for number, path in self.paths.items() if _intact_size(path) is None]
        if not lost:
            return bool(self.paths)
        # A remote object's version is checked as it is read.
        paths = (self._shards[number] for number in lost)
        if not self._objects and (read_states(paths) != self._states[lost]).any():
            return False

        def remake(number: int) -> None:
            pieces = self._unpack(number, job)
            _cache.write_atomically(self.paths[number], lambda file: _save(pieces, file))

        try:
            with Job("Unpacking", int(self._states[lost, SIZE].sum()), "B") as job:
                job.map(remake, lost)
        except (OSError, _UnreadableError):
            return False
        return True

    def _cache_path(self, number: int) -> str:
        return _cache.path_for("unpacked", self._shards[number], self._states[number].tolist())

    def _spare_path(self, number: int) -> str:
        with _lock:
            if self._spare_folder is None:
                self._spare_folder = tempfile.mkdtemp(prefix="stoker-")
                weakref.finalize(self, _remove_folder, self._spare_folder, os.getpid())
        return os.path.join(self._spare_folder, f"{number}.tar")

    def _unpack_within_room(self, number: int, file: BinaryIO, job: Job) -> None:
        def pieces() -> Iterator[bytes]:
            for piece in self._unpack(number, job):
                with _lock:
                    if len(piece) > self._room:
                        self._room += file.tell()
                        raise OSError(errno.ENOSPC, "the cache is full")
                    self._room -= len(piece)
                yield piece

        _save(pieces(), file)

    def _open(self, number: int, job: Job) -> io.BufferedReader:
        if self._objects is None:
            return open(self._shards[number], "rb")
        shard = self._objects[number]
        return io.BufferedReader(Stream(Windows(shard.read, shard.size, job, len(self._objects))))

    def _unpack(self, number: int, job: Job) -> Iterator[bytes]:
        shard = self._shards[number]
        limit = max(ALWAYS_ALLOWED, MAX_GROWTH * int(self._states[number, SIZE]))
        size = reported = 0
        with self._open(number, job) as packed, _decompress(packed) as stream:
            while piece := _read_piece(stream, shard):
                size += len(piece)
                if size > limit:
                    raise ValueError(
                        f"{shard} unpacks to more than the limit of {MAX_GROWTH} times its size "
                        f"and {ALWAYS_ALLOWED >> 20} MiB; if that is right, unpack it to a "
                        "plain .tar"
                    )
                job.advance(packed.tell() - reported)
                reported = packed.tell()
                yield piece


def _decompress(packed: io.BufferedReader) -> BinaryIO:
    try:
        module = compression_of(packed.peek(_MAGIC_LENGTH)) or "gzip"
    except StorageError as error:
        raise _UnreadableError(error) from None
    stream: BinaryIO = importlib.import_module(module).open(packed)
    return stream


def _read_piece(stream: BinaryIO, shard: str) -> bytes:
    try:
        return stream.read(_PIECE)
    except StorageError as error:
        raise _UnreadableError(error) from None
    except Exception as error:  # each format has exceptions of its own, and some are OSErrors
        raise_if_out_of_memory(error)
        raise ValueError(f"{shard}: it is truncated or damaged: {error}") from error


def _save(pieces: Iterable[bytes], file: BinaryIO) -> None:
    file.writelines(pieces)
    file.flush()
    # A copy has no checksum, so it must be on disk before it has its name.
    os.fsync(file.fileno())
    os.utime(file.fileno(), ns=(os.fstat(file.fileno()).st_mtime_ns, COPY_TIME_NS))


def _intact_size(path: str) -> int | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size if status.st_mtime_ns == COPY_TIME_NS else None


def _remove_folder(folder: str, owner: int) -> None:
    # A forked child must leave its parent's copies alone.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)
