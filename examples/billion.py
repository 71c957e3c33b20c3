"""Shows that a loader's start, resume and memory do not grow with the samples or the ranks.

    python examples/billion.py

Each row makes the loader of every rank in turn, resumes it three steps before the end of a late
epoch, and checks that the ranks are in step and share what is left without overlap. Times are CPU
times, and medians over the loaders.
"""

from __future__ import annotations

import statistics
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np

import stoker

BATCH_SIZE = 256
STEPS_LEFT = 3
LATE_EPOCH = 89
JOBS = ((10**4, 8), (10**6, 64), (10**9, 1024))  # samples and ranks


def rows(count: int) -> stoker.Dataset:
    """Samples that all lie in one byte, so that the data itself takes no memory."""
    return stoker.open({"x": np.broadcast_to(np.uint8(0), count)})


def halves(count: int) -> stoker.Dataset:
    return stoker.mix([rows(count // 2), rows(count // 2)], weights=[1, 1])


def run_rank(data: stoker.Dataset, rank: int, ranks: int) -> tuple[list[Any], float, float]:
    """Its last batches, and the seconds to a first batch: from nothing, and from a late state."""
    started = time.process_time()
    with stoker.Loader(
        data, BATCH_SIZE, shuffle=True, rank=rank, world_size=ranks, threads=1
    ) as loader:
        next(iter(loader))
        running = time.process_time()
        position = len(data) - STEPS_LEFT * BATCH_SIZE * ranks
        loader.load_state_dict(loader.state_dict() | {"epoch": LATE_EPOCH, "position": position})
        batches = iter(loader)
        first = next(batches)
        resumed = time.process_time()
        return [first, *batches], running - started, resumed - running


def peak_bytes(make: Callable[[int], stoker.Dataset], samples: int, ranks: int) -> int:
    tracemalloc.start()
    run_rank(make(samples), ranks - 1, ranks)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def simulate(make: Callable[[int], stoker.Dataset], samples: int, ranks: int) -> str:
    data = make(samples)
    shares, starts, resumes = zip(*(run_rank(data, r, ranks) for r in range(ranks)), strict=True)
    in_step = all(len(share) == STEPS_LEFT for share in shares)
    batches = [batch for share in shares for batch in share]
    seen = np.concatenate([batch["index"] + samples * batch.get("part", 0) for batch in batches])
    repeats = len(seen) - len(np.unique(seen))
    return (
        f"| {samples:,} | {ranks:,} | {statistics.median(starts) * 1e3:.2f} | "
        f"{statistics.median(resumes) * 1e3:.2f} | {peak_bytes(make, samples, ranks) / 1024:.0f} | "
        f"{'yes' if in_step else 'NO'} | {repeats} of {len(seen):,} |"
    )


def main() -> None:
    print("| data | samples | ranks | start, ms | resume, ms | peak, KiB | in step | repeats |")
    print("|---" * 8 + "|")
    for title, make in (("one dataset", rows), ("weighted mix", halves)):
        for samples, ranks in JOBS:
            print(f"| {title} {simulate(make, samples, ranks)}", flush=True)


if __name__ == "__main__":
    main()
