"""The folder that gets a pack. It never holds part of one that could pass for the whole."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import BinaryIO

from stoker._sources.names import INDEX_FOLDER, is_junk, is_shard
from stoker._stored_index.format import INDEX_NAME, POINTS_ENDING
from stoker._stored_index.places import UNFINISHED_MARK, sync_folder

_STAGE = "packing"
_PARTIAL = ".partial"


class Destination:
    """Files are made in a folder of their own, and get their names once all are whole."""

    def __init__(self, folder: str, name: str, overwrite: bool) -> None:
        self._folder = folder
        self._name = name
        self._overwrite = overwrite
        self._index_folder = os.path.join(folder, INDEX_FOLDER)
        self._stage = os.path.join(self._index_folder, _STAGE)
        # After a failure, other threads may still be starting on their shards.
        self._creating = threading.Lock()

    def shard_name(self, number: int) -> str:
        return f"{self._name}-{number:06}.tar"

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        """While staging. A full disk's error gets the name that it lacks."""
        try:
            with self._creating:
                file = open(self._staged(name), "x+b")  # noqa: SIM115
            with file:
                yield file
        except OSError as error:
            if error.strerror and not error.filename:
                error.filename = os.path.join(self._folder, name)
            raise

    def earlier_shards(self) -> list[str]:
        """Those that the new pack replaces. Raises if it may not."""
        names = os.listdir(self._folder) if os.path.lexists(self._folder) else []
        shards = sorted(name for name in names if is_shard(name) and not is_junk(name))
        own = re.compile(rf"{re.escape(self._name)}-\d{{6,}}\.tar")
        folders = {name for name in shards if os.path.isdir(os.path.join(self._folder, name))}
        if other := next((n for n in shards if n in folders or not own.fullmatch(n)), None):
            raise ValueError(
                f"{self._folder} holds other shards, such as {other}, which would be mixed with "
                "the new ones; give each pack a folder of its own"
            )
        if shards and not self._overwrite:
            raise ValueError(f"{self._folder} already holds {shards[0]}; --overwrite replaces it")
        return shards

    @contextmanager
    def staging(self) -> Iterator[None]:
        os.makedirs(self._folder, exist_ok=True)
        with self._locked():
            shutil.rmtree(self._stage, ignore_errors=True)
            try:
                os.makedirs(self._stage)
                yield
            finally:
                with self._creating:
                    shutil.rmtree(self._stage, ignore_errors=True)
                with suppress(OSError):
                    os.rmdir(self._index_folder)

    def commit(self, shards: Sequence[str], index_files: Sequence[str]) -> None:
        """Stoker refuses the folder while the mark is there. For other readers the first shard
        goes first and comes last, so that meanwhile a brace pattern fails."""
        earlier = self.earlier_shards()
        mark = os.path.join(self._index_folder, UNFINISHED_MARK)
        open(mark, "w").close()
        sync_folder(self._index_folder)
        # Deleting large files takes long, so that is left until the mark has gone.
        for name in earlier:
            os.rename(os.path.join(self._folder, name), self._staged(f"{name}.earlier"))
        for name in os.listdir(self._index_folder):
            if name == INDEX_NAME or name.endswith(POINTS_ENDING):
                os.rename(os.path.join(self._index_folder, name), self._staged(f"{name}.earlier"))
        for name in index_files:
            os.rename(self._staged(name), os.path.join(self._index_folder, name))
        for name in reversed(shards):
            os.rename(self._staged(name), os.path.join(self._folder, name))
        sync_folder(self._folder)
        os.unlink(mark)
        sync_folder(self._index_folder)

    def _staged(self, name: str) -> str:
        return os.path.join(self._stage, name + _PARTIAL)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"another pack is being written to {self._folder}") from None
            except OSError:
                pass  # Some network file systems cannot lock a folder.
            yield
        finally:
            os.close(descriptor)
