"""Lists where an array's chunks are, so that a loader's workers can read them by themselves."""

from __future__ import annotations

import os
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._errors import StorageError
from stoker._remote import RemoteObject
from stoker._source import STAMP
from stoker._zarr.indexes import Index, Need, parse_index
from stoker._zarr.layout import layout_of
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.remote_files import Requests, open_remote

_FILES_AT_A_TIME = 1024


class ChunkPlaces(NamedTuple):
    """Where the chunks of an array are, if each holds whole rows."""

    # One a file. In an array that is not complete, a missing file has a size of 0 and no object.
    paths: list[str]  # or URLs to show
    stamps: NDArray[np.void]  # of _source.STAMP, from when the file's index was read
    objects: list[RemoteObject | None] | None  # None for a local array
    # An offset and a size for each chunk that has rows of the array. A missing one has size 0,
    # which is fill; in a complete array it raises.
    ranges: NDArray[np.uint64]


class _Found(NamedTuple):
    stamp: tuple[int, int] = (0, 0)
    source: RemoteObject | None = None
    listed: Index | None = None


def locate_chunks(array: ZarrArray, threads: int | None = None) -> ChunkPlaces:
    """Reads and checks every shard's index and mark."""
    layout = layout_of(array)
    length, file_rows = array.shape[0], array.file_shape[0]
    across = [0] * len(layout.row_shape)
    needs = [
        Need(array, [first // file_rows, *across], first, min(first + file_rows, length) - 1)
        for first in range(0, length, file_rows)
    ]
    ranges = np.zeros((layout.grid[0], 2), np.uint64)
    stamps, objects = [], []
    with Requests() as requests:
        find = partial(_find_remote, requests) if layout.is_remote else _find_local
        for start in range(0, len(needs), _FILES_AT_A_TIME):
            some = needs[start : start + _FILES_AT_A_TIME]
            for need, found in zip(some, requests.map(find, some), strict=True):
                own = ranges[need.position[0] * layout.in_file[0] :][: layout.in_file[0]]
                if found.listed:
                    step = len(found.listed.ranges) // layout.in_file[0]
                    own[:] = found.listed.ranges_of(need, slice(0, len(own) * step, step))
                stamps.append(found.stamp)
                objects.append(found.source)
    paths = [need.place.url for need in needs]
    return ChunkPlaces(
        paths, np.array(stamps, STAMP), objects if layout.is_remote else None, ranges
    )


def _find_remote(requests: Requests, need: Need) -> _Found:
    opened = open_remote(need, layout_of(need.array).index_bytes, requests.stop)
    return _Found((opened.source.size, 0), opened.source, opened.listed) if opened else _Found()


def _find_local(need: Need) -> _Found:
    layout = layout_of(need.array)
    try:
        descriptor = os.open(need.place.path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            state = os.fstat(descriptor)
            size = min(layout.index_bytes, state.st_size)
            data = os.pread(descriptor, size, 0 if layout.index_first else state.st_size - size)
        finally:
            os.close(descriptor)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and not need.array.complete:
            return _Found()
        raise StorageError(error.errno, f"cannot read {need}: {error.strerror}") from None
    return _Found((state.st_size, state.st_mtime_ns), None, parse_index(need, state.st_size, data))
