"""Follows the copies of an iterable dataset in torch's workers, by their own state methods."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from torch.utils.data import get_worker_info

# A worker may spend this long on states, and then this share of its time.
_FREE_SECONDS, _MOST_SHARE = 0.02, 0.02


# A batch, its worker, and the state after it, which is pickled at once as the dataset moves on.
# A class would take longer to send.
_Stamped = tuple[Any, int, bytes | None]


class Stamper:
    """The collate_fn of the workers."""

    def __init__(self, collate: Callable[[Any], Any], batch_size: int | None) -> None:
        self._collate = collate
        self._batch_size = batch_size
        self._started: float | None = None
        self._spent = 0.0

    def __call__(self, samples: Any) -> _Stamped:
        worker = get_worker_info()
        # A short batch has run into the dataset's end, where it may have rewound itself.
        is_whole = self._batch_size is None or len(samples) == self._batch_size
        state = self._read(worker.dataset) if is_whole else None
        return self._collate(samples), worker.id, state

    def _read(self, dataset: Any) -> bytes | None:
        self._started = self._started or time.monotonic()
        if self._spent > _FREE_SECONDS + _MOST_SHARE * (time.monotonic() - self._started):
            return None
        since, state = time.thread_time(), None
        # Torch's loader never asks, so a failure must not end the pass. Its batches are counted.
        with contextlib.suppress(Exception):
            state = pickle.dumps(dataset.state_dict())
        self._spent += time.thread_time() - since
        return state


@dataclass
class Place:
    """A worker's latest state, and how many of its batches were handed over after that."""

    state: bytes | None = None
    batches: int = 0


def start_worker(
    initialise: Callable[[int], None] | None, places: list[Place], worker: int
) -> None:
    if initialise is not None:
        initialise(worker)
    if (state := places[worker].state) is not None:
        get_worker_info().dataset.load_state_dict(pickle.loads(state))


class Bookmarks:
    """Where each worker has come to in a pass, and whose batch is next."""

    def __init__(self, workers: int, saved: Mapping[str, Any] | None) -> None:
        self.is_restored = saved is not None
        self.turn: int = saved["turn"] if saved else 0
        self.places = [Place() for _ in range(workers)]
        for place, each in zip(self.places, saved["places"] if saved else (), strict=False):
            place.state = None if each["state"] is None else pickle.dumps(each["state"])
            place.batches = each["batches"]

    def save(self) -> dict[str, Any]:
        places = [
            {"state": place.state and pickle.loads(place.state), "batches": place.batches}
            for place in self.places
        ]
        return {"turn": self.turn, "places": places}

    def follow(self, loader: Any) -> Iterator[Any]:
        """The batches of torch's loader, without their stamps."""
        stamped = _Resumed(loader, self) if self.is_restored else iter(loader)
        return itertools.starmap(self._note, stamped)

    def _note(self, batch: Any, worker: int, state: bytes | None) -> Any:
        self.turn = (worker + 1) % len(self.places)
        if state is None:
            self.places[worker].batches += 1
        else:
            self.places[worker] = Place(state)
        return batch


class _Resumed:
    """The batches that follow the bookmarks. Torch always begins with its first worker, so they
    may have to wait for their turn."""

    def __init__(self, loader: Any, bookmarks: Bookmarks) -> None:
        self._in_order = loader.in_order
        self._bookmarks = bookmarks
        self._arrivals: Iterator[_Stamped] = iter(loader)
        self._repeats = [place.batches for place in bookmarks.places]
        self._waiting: list[deque[_Stamped]] = [deque() for _ in bookmarks.places]
        self._expected = 0
        # The workers that are not waited for: torch has passed them by, so they have ended.
        self._ended: set[int] = set()

    def __iter__(self) -> Iterator[_Stamped]:
        return self

    def __next__(self) -> _Stamped:
        while True:
            for worker in self._workers_from(self._bookmarks.turn):
                if self._waiting[worker]:
                    return self._waiting[worker].popleft()
                if self._in_order and worker not in self._ended:
                    break
            self._receive()

    def _workers_from(self, first: int) -> Iterable[int]:
        return *range(first, len(self._waiting)), *range(first)

    def _receive(self) -> None:
        stamped = next(self._arrivals, None)
        if stamped is None and not any(self._waiting):
            raise StopIteration
        for worker in self._workers_from(self._expected):
            if stamped is not None and worker == stamped[1]:
                self._keep(worker, stamped)
                return
            self._ended.add(worker)

    def _keep(self, worker: int, stamped: _Stamped) -> None:
        self._ended.discard(worker)
        self._expected = (worker + 1) % len(self._waiting)
        if self._repeats[worker]:
            self._repeats[worker] -= 1
        else:
            self._waiting[worker].append(stamped)
