"""Times a stream of batches, for a bounded time."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stoker import Loader
from stoker._source import Indices

# A measurement's time runs from its first batch. It is cut off once it is this much overdue.
GRACE_SECONDS = 10.0

Advance = Callable[[float], object]


def _unwatched(seconds: float) -> None:
    pass


@dataclass
class Run:
    at_once: int = 1  # the batches that the loader makes side by side: a round
    # For each batch, the seconds since the start, and its samples' indices.
    arrivals: list[float] = field(default_factory=list)
    indices: list[Any] = field(default_factory=list)
    # Seconds: the workers' by stage, those "elapsed", and of these the consumer's CPU ("consumer")
    # and its waiting for remote data ("network"); all threads' CPU ("process"). They cover so many
    # "samples".
    usage: dict[str, float] = field(default_factory=dict)

    @property
    def samples(self) -> int:
        return sum(map(len, self.indices))

    def seen(self) -> Indices:
        return np.unique(np.concatenate(self.indices))

    def overall_rate(self) -> float | None:
        return self.samples / self.arrivals[-1] if self.arrivals else None

    def steady_rate(self) -> float | None:
        """Without the first round, which includes the loader's start."""
        if len(self.arrivals) <= self.at_once:
            return self.overall_rate()
        steady = sum(map(len, self.indices[self.at_once :]))
        return steady / (self.arrivals[-1] - self.arrivals[self.at_once - 1])

    def take(self, batches: Iterable[Any], seconds: float, advance: Advance = _unwatched) -> None:
        """Batches end with their samples' indices. The time is for whole rounds after the first."""
        start, shown = time.perf_counter(), 0.0
        for *_, indices in batches:
            self.arrivals.append(time.perf_counter() - start)
            self.indices.append(np.array(indices))
            if len(self.arrivals) % self.at_once:
                continue
            used = min(self.arrivals[-1] - self.arrivals[self.at_once - 1], seconds)
            advance(used - shown)
            if (shown := used) == seconds:
                break


def _usage(loader: Loader) -> dict[str, float]:
    stats = loader.stats()
    return dict(
        stats["worker_seconds"],
        samples=stats["samples"],
        network=stats.get("fetch_wait_seconds", 0) + stats.get("block_wait_seconds", 0),
        elapsed=time.perf_counter(),
        consumer=time.thread_time(),
        process=time.process_time(),
    )


def time_loader(loader: Loader, seconds: float, steady: bool, advance: Advance = _unwatched) -> Run:
    """One pass, or as much as fits; then closes the loader. `steady` leaves its start out."""
    run, overdue, marks = Run(), threading.Event(), [_usage(loader)]

    def batches() -> Iterator[Any]:
        for batch in loader:
            if not run.arrivals:
                marks.append(_usage(loader))
            yield batch

    def stop() -> None:
        overdue.set()
        loader.close()

    timer = threading.Timer(seconds + GRACE_SECONDS, stop)
    with loader:
        timer.start()
        try:
            run.take(batches(), seconds, advance)
        except (RuntimeError, OSError):
            if not overdue.is_set():
                raise
        finally:
            timer.cancel()
    start = marks[-1] if steady and len(run.arrivals) > 1 else marks[0]
    run.usage = {name: total - start[name] for name, total in _usage(loader).items()}
    return run
