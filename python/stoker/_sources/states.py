"""Telling whether files and folders have changed since they were read."""

from __future__ import annotations

import hashlib
import os
import struct
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from stoker._remote import RemoteObject

# One row a file. Programs can set the modification time, but not the change time or the inode.
States = NDArray[np.int64]
SIZE, MODIFIED, CHANGED, INODE = range(4)

_SECOND_NS = 10**9
# Linux stamps files from a clock that ticks at least 100 times a second; FAT counts in two seconds.
_FINE_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2 * _SECOND_NS


def state_of(status: os.stat_result) -> list[int]:
    numbers = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return [(number + 2**63) % 2**64 - 2**63 for number in numbers]


def identity_of(path: str) -> tuple[int, int]:
    """The same through whatever links it is reached."""
    status = os.stat(path)
    return status.st_dev, status.st_ino


def has_changed(status: os.stat_result, state: States | Sequence[int]) -> bool:
    """By size and time alone, since a new link or owner does no harm to a reader."""
    now = state_of(status)
    return any(now[part] != state[part] for part in (SIZE, MODIFIED))


def read_states(paths: Iterable[str]) -> States:
    """A path that leads nowhere has a state of zeros."""
    rows = []
    for path in paths:
        try:
            rows.append(state_of(os.stat(path)))
        except OSError:
            rows.append([0, 0, 0, 0])
    return np.array(rows, np.int64).reshape(-1, 4)


def remote_states(objects: Iterable[RemoteObject]) -> States:
    """A digest of an object's version stands for the change time and the inode."""
    rows = []
    for each in objects:
        digest = hashlib.blake2b(repr(each.version).encode(), digest_size=16).digest()
        rows.append([each.size, 0, *struct.unpack("<qq", digest)])
    return np.array(rows, np.int64).reshape(-1, 4)


def settle(states: States) -> None:
    """Waits until any further change would get a later time; call it before reading the files.

    Without this, a change within the same tick as the last one would never be noticed.
    """
    changed = states[:, CHANGED]
    ticks = np.where(changed % _SECOND_NS == 0, _COARSE_TICK_NS, _FINE_TICK_NS)
    # A file server's clock may be ahead of ours; one tick is enough even then.
    waits = np.minimum(changed + ticks - time.time_ns(), ticks)
    time.sleep(int(waits.max(initial=0)) / _SECOND_NS)
