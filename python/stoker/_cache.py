"""The cache folder: where it is, what its entries are called, and how they come and go.

Nothing is locked. An entry appears by a rename and leaves by an unlink, so whoever has it open
keeps a whole file. Its owner checks its contents.

Copies of remote data are worth far less a byte than the other entries, so they are evicted first.
"""

from __future__ import annotations

import errno
import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Container, Iterable
from contextlib import suppress
from decimal import Decimal
from typing import BinaryIO, NamedTuple

DEFAULT_CAPACITY = "20GB"
DATA = "data"  # the kind of the entries that hold copies of remote data

# The folder may hold other things, so only names of this form are ever deleted.
_OWN_NAME = re.compile(r"stoker-(?P<kind>[a-z]+)-[0-9a-f]{32}(?P<partial>\.[0-9a-f]{16}\.partial)?")
# The parts of one thing have names that differ only in so many last digits.
_PART_DIGITS = 8
_SIZE = re.compile(r"(\d+\.?\d*|\.\d+) *(?:([kmgt])(i?))?b?", re.IGNORECASE)
_DISK_BLOCK = 512
# A file left unfinished for this long belongs to a process that died.
_ABANDONED_SECONDS = 3600
# Trimming lists the folder, so a burst of small entries shares one trim. This share of the
# capacity is the most by which a process overfills the cache meanwhile.
UNTRIMMED_SHARE = 0.01
_UNTRIMMED_SECONDS = 1.0
# An entry of any kind that has not been used for this long is worth no more than data.
_FORGOTTEN_SECONDS = 7 * 24 * 3600
# Data leaves this share of its disk free, or this many bytes if that is less.
_SPARE_DISK_SHARE = 0.1
_SPARE_DISK_BYTES = 5 * 10**9


def parse_size(size: str | int, name: str = "a size") -> int:
    """Bytes from a number or from text such as "4GB" (powers of 1000) or "512 MiB" (of 1024)."""
    match = _SIZE.fullmatch(str(size).strip())
    if not match:
        raise ValueError(f'{name} must be a number of bytes or look like "4GB", not {size!r}')
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(number) * (1024 if binary else 1000) ** power)


def capacity() -> int:
    return parse_size(os.environ.get("STOKER_CACHE_SIZE") or DEFAULT_CAPACITY, "STOKER_CACHE_SIZE")


def folder() -> str:
    shared = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    chosen = os.environ.get("STOKER_CACHE_DIR") or os.path.join(shared, "stoker")
    return os.path.abspath(os.path.expanduser(chosen))


def path_for(kind: str, *key: object) -> str:
    """Where an entry belongs. The kind is a lower-case word; the key is whatever JSON can hold."""
    digest = hashlib.blake2b(json.dumps(key).encode(), digest_size=16).hexdigest()
    return os.path.join(folder(), f"stoker-{kind}-{digest}")


def stem_for(kind: str, *key: object) -> str:
    """What the paths of a thing's parts begin with. Each user of the folder has their own."""
    return path_for(kind, os.getuid(), *key)[:-_PART_DIGITS]


def part_path(stem: str, number: int) -> str:
    return f"{stem}{number:0{_PART_DIGITS}x}"


def mark_used(path: str) -> None:
    """Puts an entry last in line for eviction. Its modification time, a reader's stamp, stays."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), os.stat(path).st_mtime_ns))


def write_atomically(path: str, write: Callable[[BinaryIO], None]) -> None:
    """Makes a file that is either whole or absent, in the cache or elsewhere."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    partial = f"{path}.{os.urandom(8).hex()}.partial"
    try:
        with open(partial, "xb") as file:
            write(file)
        os.replace(partial, path)
    finally:
        with suppress(OSError):
            os.unlink(partial)


def publish(path: str, write: Callable[[BinaryIO], None]) -> bool:
    """Adds or replaces an entry. False if it is too large, or if writing raised an OSError."""
    limit = capacity()

    def write_within_limit(file: BinaryIO) -> None:
        write(file)
        if file.tell() > limit:
            raise OSError(errno.EFBIG, "larger than the cache")

    if limit == 0:
        return False
    try:
        write_atomically(path, write_within_limit)
        mark_used(path)
        _trimmer.account_for(path, limit)
    except OSError:
        return False
    return True


def growing_path(kind: str, *key: object) -> str | None:
    """The path of an entry that its owner creates and extends in place; None if it cannot."""
    path = path_for(kind, *key)
    directory = os.path.dirname(path)
    limit = capacity()
    if limit == 0:
        return None
    try:
        os.makedirs(directory, mode=0o700, exist_ok=True)
        mark_used(path)
        _evict(directory, limit)
    except OSError:
        return None
    return path if os.access(path if os.path.exists(path) else directory, os.W_OK) else None


def trim_cache() -> None:
    """For the owner of a growing entry, once it has grown."""
    with suppress(OSError):
        if limit := capacity():
            _evict(folder(), limit)


def make_room(wanted: int, since: float, kept: Container[str]) -> int:
    """The bytes that data may add. To reach `wanted`, it evicts data that nobody has used `since`,
    but no part whose stem is `kept`: a dataset that pushed itself out would never find itself."""
    directory, limit = folder(), capacity()
    if limit == 0:
        return 0
    os.makedirs(directory, mode=0o700, exist_ok=True)
    entries, total = _list(directory)
    disk = shutil.disk_usage(directory)
    spare = min(int(disk.total * _SPARE_DISK_SHARE), _SPARE_DISK_BYTES)
    ceiling = min(limit, total + disk.free - spare)
    idle = (entry for entry in entries if entry.cheap and entry.used < since)
    others = (entry for entry in idle if entry.path[:-_PART_DIGITS] not in kept)
    total = _delete(others, total, ceiling - wanted)
    if total > limit:
        total = _evict(directory, limit)
    return max(ceiling - total, 0)


class _Entry(NamedTuple):
    cheap: bool
    used: float
    path: str
    size: int


def _list(directory: str) -> tuple[list[_Entry], int]:
    """The finished entries in the order of their eviction, and the size of all entries."""
    total = 0
    finished = []
    now = time.time()
    with os.scandir(directory) as files:
        for file in files:
            own = _OWN_NAME.fullmatch(file.name)
            if not own or not file.is_file(follow_symlinks=False):
                continue
            with suppress(OSError):
                status = file.stat()
                used, size = max(status.st_atime, status.st_mtime), status.st_blocks * _DISK_BLOCK
                if own["partial"] and now - used > _ABANDONED_SECONDS:
                    os.unlink(file.path)
                    continue
                total += size
                if not own["partial"]:
                    cheap = own["kind"] == DATA or now - used > _FORGOTTEN_SECONDS
                    finished.append(_Entry(cheap, used, file.path, size))
    return sorted(finished, key=lambda entry: (not entry.cheap, entry.used)), total


def _delete(entries: Iterable[_Entry], total: int, limit: int) -> int:
    """Deletes entries until the total is within the limit, and returns what is left of it."""
    for entry in entries:
        if total <= limit:
            break
        with suppress(OSError):
            with suppress(FileNotFoundError):
                os.unlink(entry.path)
            total -= entry.size
    return total


def _evict(directory: str, limit: int) -> int:
    return _delete(*_list(directory), limit)


class _Trimmer:
    """Decides when to evict. Threads may race here, which only moves a trim a little."""

    def __init__(self) -> None:
        self._added = 0
        self._due = 0.0

    def account_for(self, path: str, limit: int) -> None:
        self._added += os.stat(path).st_blocks * _DISK_BLOCK
        if self._added > limit * UNTRIMMED_SHARE or time.monotonic() >= self._due:
            self._added = 0
            self._due = time.monotonic() + _UNTRIMMED_SECONDS
            _evict(os.path.dirname(path), limit)


_trimmer = _Trimmer()
