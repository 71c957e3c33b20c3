"""Fetches chunks of remote files, always together with the index of the same version."""

from __future__ import annotations

import contextlib
import errno
import math
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._errors import StorageError
from stoker._remote import Bucket, ChangedError, MissingError, RemoteObject
from stoker._remote.ends import ObjectEnd
from stoker._remote.ranges import ObjectRanges
from stoker._source import Indices
from stoker._zarr.indexes import Index, Need, parse_index
from stoker._zarr.layout import layout_of
from stoker._zarr.metadata_place import Place
from stoker._zarr.requests import Requests

_TRIES = 5  # at a file that is replaced meanwhile

# Bytes between two ranges are fetched too if they take less time than another request would.
_REQUEST_SECONDS = 1e-3
_LEAST_GAP_BYTES = 128 << 10
_MOST_GAP_BYTES = 512 << 10  # Beyond, receiving them takes more CPU time than a request.
_PIECE_BYTES = 16 << 20
_VARIABLE_ITEM_BYTES = 128 << 10  # a guess, for a picture

_KEPT_INDEXES = 4096
_KEPT_INDEX_BYTES = 64 << 20


class Opened(NamedTuple):
    source: RemoteObject
    listed: Index
    start: int = 0  # of the bytes that came with the index
    data: Any = b""


class Wanted(NamedTuple):
    need: Need
    chunks: Indices  # by their numbers in the file's index


class Fetched(NamedTuple):
    present: NDArray[np.bool_]  # of the chunks that were asked for
    places: NDArray[np.int64]  # an address and a size for each that is present
    owners: list[Any]


_kept: OrderedDict[Hashable, Opened] = OrderedDict()
_best_rates: dict[Bucket | None, float] = {}  # in bytes a second


def note_rate(place: Place, rate: float) -> None:
    """A link is at least as fast as its best read, and is taken as slow until then."""
    _best_rates[place.bucket] = max(_best_rates.get(place.bucket, 0), rate)


def _gap_bytes(place: Place) -> float:
    gap = _best_rates.get(place.bucket, 0) * _REQUEST_SECONDS
    return min(max(gap, _LEAST_GAP_BYTES), _MOST_GAP_BYTES)


def open_remote(need: Need, size: int, stop: threading.Event) -> Opened | None:
    """Reads so many bytes at the end that has the index. None if the file is missing, and fill."""
    place = need.place
    assert place.bucket
    at_start = layout_of(need.array).index_first or not need.array.sharding
    try:
        source, data = ObjectEnd(place.bucket, place.path).read(size, at_start, stop)
    except MissingError:
        if need.array.complete:
            raise StorageError(errno.ENOENT, f"cannot read {need}: the file is missing") from None
        return None
    index = parse_index(need, source.size, data)
    return Opened(source, index, 0 if at_start else source.size - len(data), data)


def guess_bytes(need: Need, chunks: int) -> int:
    items = chunks * math.prod(need.array.chunk_shape)
    if need.array.variable:
        return min(items * _VARIABLE_ITEM_BYTES, _PIECE_BYTES)
    return items * need.array.dtype.itemsize


def kept_index(wanted: Wanted) -> Opened | None:
    """It is proved to be current by the requests that it leads to, and only by them."""
    known = _kept.get(_key(wanted.need))
    usable = known and known.listed.holds(wanted.need)
    return known if known and usable and known.listed.ranges[wanted.chunks, 1].all() else None


def fetch_together(files: Sequence[tuple[Opened, Wanted]], requests: Requests) -> list[Fetched]:
    """By their kept indexes, which needs no thread for each."""
    with contextlib.suppress(ChangedError, MissingError):
        return _fetch_from(files, requests)
    return requests.map(lambda file: fetch_chunks(file[1], requests)[0], files)


def fetch_chunks(wanted: Wanted, requests: Requests) -> list[Fetched]:
    """Of one file."""
    need, chunks = wanted
    if known := kept_index(wanted):
        with contextlib.suppress(ChangedError, MissingError):
            return _fetch_from([(known, wanted)], requests)
    for _ in range(_TRIES):
        opened = open_remote(need, _first_size(need, len(chunks)), requests.stop)
        if opened is None:
            return [Fetched(np.zeros(len(chunks), bool), np.empty((0, 2), np.int64), [])]
        # A web server's ETag may stay the same for writes within a second.
        if need.array.sharding and need.array.place.can_list:
            _keep(_key(need), Opened(opened.source, opened.listed))
        with contextlib.suppress(ChangedError, MissingError):
            return _fetch_from([(opened, wanted)], requests)
    raise ChangedError(f"cannot read {need}: it was replaced {_TRIES} times while it was read")


def _key(need: Need) -> Hashable:
    array = need.array
    shapes = array.chunk_shape, array.file_shape
    return array.place, array.key(need.position), shapes, layout_of(array).mark, array.stamps


def _keep(key: Hashable, opened: Opened) -> None:
    """Takes no lock, which a fork could leave held; a race only drops an index too many."""
    _kept[key] = opened
    with contextlib.suppress(KeyError):
        kept = _kept.copy().values()
        excess = sum(each.listed.ranges.nbytes for each in kept) - _KEPT_INDEX_BYTES
        while excess > 0 or len(_kept) > _KEPT_INDEXES:
            excess -= _kept.popitem(last=False)[1].listed.ranges.nbytes


def _first_size(need: Need, chunks: int) -> int:
    """The chunks come along with the index if that saves a round trip at little cost."""
    array, layout = need.array, layout_of(need.array)
    if array.sharding is None:
        return layout.most_stored
    down = min(layout.in_file[0], layout.grid[0] - need.position[0] * layout.in_file[0])
    held = down * math.prod(layout.in_file[1:])
    is_dense = guess_bytes(need, held) <= _gap_bytes(array.place) * chunks and not array.variable
    fits = guess_bytes(need, held) <= _PIECE_BYTES
    return layout.index_bytes + (_PIECE_BYTES if fits and (is_dense or 2 * chunks >= held) else 0)


def _fetch_from(files: Sequence[tuple[Opened, Wanted]], requests: Requests) -> list[Fetched]:
    gap = _gap_bytes(files[0][1].need.array.place)
    listed = [opened.listed.ranges_of(*wanted) for opened, wanted in files]
    pieces = [
        _pieces(opened, ranges, gap) for (opened, _), ranges in zip(files, listed, strict=True)
    ]
    asked = [
        (opened.source, *piece)
        for (opened, _), some in zip(files, pieces, strict=True)
        for piece in some
    ]
    bodies = iter(ObjectRanges(asked[0][0].bucket).read(asked, requests.stop) if asked else ())
    return [
        _located(opened, ranges, some, [next(bodies) for _ in some])
        for (opened, _), ranges, some in zip(files, listed, pieces, strict=True)
    ]


def _is_outside(opened: Opened, ranges: Indices) -> NDArray[np.bool_]:
    """Whether each is present, and did not come along with the index."""
    starts, sizes = ranges.T
    if not len(opened.data):
        return np.asarray(sizes > 0)
    outside = (starts < opened.start) | (starts + sizes > opened.start + len(opened.data))
    return np.asarray(outside & (sizes > 0))


def _pieces(opened: Opened, ranges: Indices, gap: float) -> list[tuple[int, int]]:
    """The start and the end of each request. Ranges overlap only if they are the same."""
    starts, sizes = ranges[_is_outside(opened, ranges)].T
    if len(starts) < 2:
        return [(int(starts[0]), int(starts[0] + sizes[0]))] if len(starts) else []
    order = starts.argsort()
    starts, ends = starts[order], (starts + sizes)[order]
    stretches = (starts - starts[0]) // _PIECE_BYTES
    breaks = (starts[1:] - ends[:-1] > gap) | (stretches[1:] > stretches[:-1])
    firsts = [int(starts[0]), *starts[1:][breaks].tolist()]
    lasts = [*ends[:-1][breaks].tolist(), int(ends[-1])]
    return list(zip(firsts, lasts, strict=True))


def _located(
    opened: Opened, ranges: Indices, pieces: list[tuple[int, int]], bodies: list[Any]
) -> Fetched:
    firsts = np.array([start for start, _ in pieces], np.int64)
    shifts = [_address(opened.data) - opened.start if len(opened.data) else 0]
    shifts += [_address(body) - start for body, (start, _) in zip(bodies, pieces, strict=True)]
    holders = firsts.searchsorted(ranges[:, 0], "right") * _is_outside(opened, ranges)
    present = ranges[:, 1] > 0
    places = ranges[present]
    places[:, 0] += np.array(shifts)[holders[present]]
    return Fetched(present, places, [opened.data, *bodies])


def _address(data: Any) -> int:
    return int(np.frombuffer(data, np.uint8).__array_interface__["data"][0])
