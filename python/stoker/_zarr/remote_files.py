"""Fetches chunks of one remote file, always together with the index of the same version."""

from __future__ import annotations

import contextlib
import errno
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from stoker._errors import StorageError
from stoker._remote import ChangedError, MissingError, RemoteObject
from stoker._remote.ends import ObjectEnd
from stoker._remote.ranges import ObjectRanges
from stoker._source import Indices
from stoker._zarr.indexes import Index, Need, parse_index
from stoker._zarr.layout import layout_of

if TYPE_CHECKING:
    from concurrent.futures import Future

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 48
_POLL_SECONDS = 0.1
_TRIES = 5  # at a file that is replaced meanwhile

# A request costs about as much as so many bytes more in another.
_GAP_BYTES = 128 << 10
_PIECE_BYTES = 16 << 20
_VARIABLE_ITEM_BYTES = 128 << 10  # a guess, for a picture

_KEPT_INDEXES = 4096
_KEPT_INDEX_BYTES = 64 << 20


class Requests:
    """A context with threads for tasks that wait for a server. Leaving it stops them."""

    def __init__(self) -> None:
        from concurrent.futures import ThreadPoolExecutor

        self.stop = threading.Event()
        self.files = ThreadPoolExecutor(_MOST_THREADS, "stoker-zarr")

    def __enter__(self) -> Requests:
        return self

    def __exit__(self, *failure: object) -> None:
        self.stop.set()
        self.files.shutdown(wait=False, cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """The caller's thread takes the first."""
        later = [self.files.submit(task, item) for item in items[1:]]
        return [*map(task, items[:1]), *map(result_of, later)]


def result_of(future: Future[Result]) -> Result:
    """A signal that another thread receives does not end a wait, so this one is in slices."""
    while not future.done():
        with contextlib.suppress(TimeoutError):
            future.exception(_POLL_SECONDS)
    return future.result()


class Opened(NamedTuple):
    source: RemoteObject
    listed: Index
    start: int = 0  # of the bytes that came with the index
    data: Any = b""


class Fetched(NamedTuple):
    present: NDArray[np.bool_]  # of the chunks that were asked for
    places: NDArray[np.int64]  # an address and a size for each that is present
    owners: list[Any]


_kept: OrderedDict[Hashable, Opened] = OrderedDict()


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


def fetch_chunks(need: Need, chunks: Indices, requests: Requests) -> Fetched:
    """`chunks` are numbers in the file's index."""
    array = need.array
    key = need.place, array.chunk_shape, array.file_shape, layout_of(array).mark, array.stamps
    # A kept index is proved to be current by the requests that it leads to, and only by them.
    known = _kept.get(key)
    if known and known.listed.holds(need) and known.listed.ranges[chunks, 1].all():
        with contextlib.suppress(ChangedError, MissingError):
            return _fetch_from(known, need, chunks, requests)
    for _ in range(_TRIES):
        opened = open_remote(need, _first_size(need, len(chunks)), requests.stop)
        if opened is None:
            return Fetched(np.zeros(len(chunks), bool), np.empty((0, 2), np.int64), [])
        # A web server's ETag may stay the same for writes within a second.
        if array.sharding and need.place.can_list:
            _keep(key, Opened(opened.source, opened.listed))
        with contextlib.suppress(ChangedError, MissingError):
            return _fetch_from(opened, need, chunks, requests)
    raise ChangedError(f"cannot read {need}: it was replaced {_TRIES} times while it was read")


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
    is_dense = guess_bytes(need, held) <= _GAP_BYTES * chunks and not array.variable
    fits = guess_bytes(need, held) <= _PIECE_BYTES
    return layout.index_bytes + (_PIECE_BYTES if fits and (is_dense or 2 * chunks >= held) else 0)


def _fetch_from(opened: Opened, need: Need, chunks: Indices, requests: Requests) -> Fetched:
    ranges = opened.listed.ranges_of(need, chunks)
    present = ranges[:, 1] > 0
    starts, sizes = ranges[present].T
    addresses = starts + (_address(opened.data) - opened.start)
    is_outside = (starts < opened.start) | (starts + sizes > opened.start + len(opened.data))
    outside = np.flatnonzero(is_outside)
    outside = outside[np.argsort(starts[outside])]
    pieces = _merge(starts[outside], starts[outside] + sizes[outside])
    owners = ObjectRanges(opened.source).read(pieces, requests.stop) if pieces else []
    if pieces:
        firsts = np.array([start for start, _ in pieces])
        shifts = np.array(list(map(_address, owners))) - firsts
        numbers = np.searchsorted(firsts, starts[outside], "right") - 1
        addresses[outside] = starts[outside] + shifts[numbers]
    return Fetched(present, np.stack([addresses, sizes], 1), [opened.data, *owners])


def _merge(starts: Indices, ends: Indices) -> list[tuple[int, int]]:
    """The ranges ascend, and overlap only if they are the same."""
    if not len(starts):
        return []
    stretches = (starts - starts[0]) // _PIECE_BYTES
    breaks = np.flatnonzero((starts[1:] - ends[:-1] > _GAP_BYTES) | (np.diff(stretches) > 0))
    firsts, lasts = np.append(0, breaks + 1), np.append(breaks, -1)
    return list(zip(starts[firsts].tolist(), ends[lasts].tolist(), strict=True))


def _address(data: Any) -> int:
    return int(np.frombuffer(data, np.uint8).ctypes.data)
