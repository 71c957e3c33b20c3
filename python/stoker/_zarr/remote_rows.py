"""Reads rows of a remote array in waves of files: some are fetched while one is unpacked."""

from __future__ import annotations

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._parallel import result_of
from stoker._ragged import Ragged
from stoker._source import Indices
from stoker._zarr.indexes import Need
from stoker._zarr.layout import Rows, as_indices, as_ragged, layout_of, rows_for_core
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.remote_files import (
    Fetched,
    Wanted,
    fetch_chunks,
    fetch_together,
    guess_bytes,
    kept_index,
    note_rate,
)
from stoker._zarr.requests import Requests

_WAVE_BYTES = 16 << 20
_WAVE_FILES = 32
_AHEAD_BYTES = 256 << 20
_AHEAD_WAVES = 16


class _File(NamedTuple):
    wanted: Wanted
    numbers: Indices  # of its chunks in the array


class _Wave(NamedTuple):
    rows: slice  # of the ascending rows
    files: list[_File]
    size: int  # a guess


def read_remote_rows(array: ZarrArray, rows: Rows, threads: int) -> NDArray[Any] | Ragged:
    layout = layout_of(array)
    ascending, places = as_indices(rows), None
    if (np.diff(ascending) < 0).any():
        ascending, places = np.unique(ascending, return_inverse=True)
    for row in ascending[[0, -1]].tolist():
        if not 0 <= row < array.shape[0]:
            raise ValueError(f"{array.place.url} has no row {row} among its {array.shape[0]}")
    _, values = layout.allocate(len(ascending))
    texts: list[Ragged] = []
    started, received = time.monotonic(), 0
    with Requests() as requests:
        for wave, fetched in _fetch(_waves(array, ascending), requests):
            received += sum(len(owner) for each in fetched for owner in each.owners)
            part = values[wave.rows]
            items = _core.zarr_read(
                layout.for_core("read"),
                rows_for_core((rows if places is None else ascending)[wave.rows]),
                threads,
                part.reshape(-1).view(np.uint8),
                *_table(wave, fetched),
            )
            texts += [] if items is None else [as_ragged(items, part)]
    note_rate(array.place, received / max(time.monotonic() - started, 1e-6))
    if array.variable:
        return _joined(texts, places, values[0].size)
    if places is None:
        return values
    return np.take(values, places, 0, layout.allocate(len(places))[1], "clip")


def _waves(array: ZarrArray, rows: Indices) -> Iterator[_Wave]:
    edges = np.flatnonzero(np.diff(rows // array.file_shape[0])) + 1
    first, size = 0, 0
    files: list[_File] = []
    for start, end in itertools.pairwise([0, *edges.tolist(), len(rows)]):
        for file in _files(array, rows[start:end]):
            files.append(file)
            size += guess_bytes(file.wanted.need, len(file.numbers))
        if size >= _WAVE_BYTES or len(files) >= _WAVE_FILES or end == len(rows):
            yield _Wave(slice(first, end), files, size)
            first, size, files = end, 0, []


def _files(array: ZarrArray, rows: Indices) -> Iterator[_File]:
    """Those that hold some ascending rows, which lie at one place in the grid of files."""
    layout = layout_of(array)
    down = rows // array.chunk_shape[0]
    down = np.concatenate([down[:1], down[1:][down[1:] > down[:-1]]])
    first, last = int(rows[0]), int(rows[-1])
    across = list(zip(layout.grid[1:], layout.in_file[1:], strict=True))
    for position in itertools.product(*(range(-(-chunks // held)) for chunks, held in across)):
        inner, numbers = down % layout.in_file[0], down
        for at, (chunks, held) in zip(position, across, strict=True):
            if chunks == held == 1:
                continue
            inside = np.arange(min(held, chunks - at * held))
            inner = np.add.outer(inner * held, inside).ravel()
            numbers = np.add.outer(numbers * chunks, inside + at * held).ravel()
        need = Need(array, (first // array.file_shape[0], *position), first, last)
        yield _File(Wanted(need, inner), numbers)


def _fetch(waves: Iterator[_Wave], requests: Requests) -> Iterator[tuple[_Wave, list[Fetched]]]:
    ahead: deque[tuple[_Wave, list[Callable[[], list[Fetched]]]]] = deque()

    def take() -> tuple[_Wave, list[Fetched]]:
        wave, results = ahead.popleft()
        return wave, [each for result in results for each in result()]

    for wave in waves:
        tasks = _tasks([file.wanted for file in wave.files], requests)
        # The caller's thread takes the very first task, which is often the only one.
        own = int(wave.rows.start == 0)
        started = (partial(result_of, requests.files.submit(task)) for task in tasks[own:])
        ahead.append((wave, [*tasks[:own], *started]))
        while len(ahead) > _AHEAD_WAVES or sum(each.size for each, _ in ahead) > _AHEAD_BYTES:
            yield take()
    while ahead:
        yield take()


def _tasks(files: list[Wanted], requests: Requests) -> list[Callable[[], list[Fetched]]]:
    known = [(opened, file) for file in files if (opened := kept_index(file))]
    if len(known) == len(files):
        return [partial(fetch_together, known, requests)]
    return [partial(fetch_chunks, file, requests) for file in files]


def _table(wave: _Wave, fetched: list[Fetched]) -> tuple[bytes, bytes]:
    """As in stoker_zarr_fetched."""
    pairs = zip(wave.files, fetched, strict=True)
    numbers = np.concatenate([file.numbers[each.present] for file, each in pairs])
    order = np.argsort(numbers, kind="stable")
    places = np.concatenate([each.places for each in fetched])
    return numbers[order].tobytes(), places[order].tobytes()


def _joined(parts: list[Ragged], places: Indices | None, row_items: int) -> Ragged:
    if len(parts) == 1 and places is None:
        return parts[0]
    items = [
        part.rows.data[start:end]
        for part in parts
        for start, end in itertools.pairwise([0, *part.ends.tolist()])
    ]
    if places is not None:
        chosen = np.add.outer(places * row_items, np.arange(row_items)).ravel()
        items = [items[number] for number in chosen.tolist()]
    ends = np.cumsum(list(map(len, items)), dtype=np.uint64)
    return Ragged(np.frombuffer(bytearray().join(items), np.uint8), ends)
