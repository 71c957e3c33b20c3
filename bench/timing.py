"""Times whole epochs of one loader, inside the loader's process."""

import contextlib
import copy
import importlib
import resource
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil

from bench import memory
from bench.job import SIZE, BenchError, Job

VALUES_A_PAGE = 1024
# In a turn, every worker makes one batch.
EDGE_TURNS = 3
LEAST_TURNS = 16


@dataclass(frozen=True)
class Moment:
    wall: float
    cpu: float
    images: int


def now(images: int) -> Moment:
    """The clock, and the CPU time of this process and all its descendants, live or ended."""
    wall = time.perf_counter()
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = time.process_time() + ended.ru_utime + ended.ru_stime
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            times = child.cpu_times()
            cpu += times.user + times.system + times.children_user + times.children_system
    return Moment(wall, cpu, images)


def consume(images: Any, labels: Any, batch_size: int, nhwc: bool = False, side: int = SIZE) -> int:
    """Checks a batch, reads from each of its pages, and returns its length."""
    array = np.asarray(images)
    shape = (side, side, 3) if nhwc else (3, side, side)
    if array.dtype != np.float32 or array.shape[1:] != shape:
        raise BenchError(f"a batch is {array.dtype} {array.shape}, not float32 images of {shape}")
    if not array.flags.c_contiguous:
        raise BenchError("a batch is not contiguous")
    if not 0 < len(array) <= batch_size or len(labels) != len(array):
        raise BenchError(f"a batch has {len(array)} images and {len(labels)} labels")
    # Memory that is only promised, such as an unmapped shared buffer, is paid for here.
    if not np.isfinite(array.reshape(-1)[::VALUES_A_PAGE].sum()):
        raise BenchError("a batch holds values that are not finite")
    return len(array)


def steady_batches(images: int, threads: int, batch_size: int) -> tuple[int, int] | None:
    """The batch counts between which an epoch runs steadily, if it is long enough for that.

    At both, every worker is busy and equally far into its next batch, so the work that
    the stretch inherits equals the work that it leaves behind.
    """
    turns = images // (batch_size * threads)
    if turns < LEAST_TURNS:
        return None
    return EDGE_TURNS * threads, (turns - EDGE_TURNS) * threads


def measure(**fields: Any) -> dict[str, Any]:
    """Runs a `Job`.

    The clock starts after the imports and before the loader exists, and each epoch starts at
    the moment that the last one ended. So no prefetching happens off the clock.
    """
    job = Job(**fields)
    module = importlib.import_module(f"bench.loaders.{job.loader}")
    result: dict[str, Any] = {"epochs": [], "stats": []}
    memory.warm_free_pages()
    start = now(0)
    epochs = module.build(job)
    for _ in range(job.epochs):
        first_batch, *steady, end = _drain(epochs(), job)
        latency = {"first_batch_seconds": first_batch.wall - start.wall}
        result["epochs"].append(rates(start, end) | latency)
        if steady:
            result["steady"] = rates(*steady)
        if hasattr(epochs, "stats"):
            result["stats"].append(copy.deepcopy(epochs.stats()))
        start = replace(end, images=0)
    return result


def time_epoch(batches: Iterable[tuple[Any, Any]], job: Job) -> dict[str, float]:
    start = now(0)
    return rates(start, _drain(batches, job)[-1])


def _drain(batches: Iterable[tuple[Any, Any]], job: Job) -> list[Moment]:
    """Consumes an epoch. Notes its first batch, the edges of its steady stretch, and its end."""
    noted = {1, *(steady_batches(job.images, job.threads, job.batch_size) or ())}
    moments = []
    count = 0
    for number, (images, labels) in enumerate(batches, 1):
        count += consume(images, labels, job.batch_size, job.nhwc, job.side)
        if number in noted:
            moments.append(now(count))
    if count != job.images:
        raise BenchError(f"an epoch held {count} images, not {job.images}")
    return [*moments, now(count)]


def rates(start: Moment, end: Moment) -> dict[str, float]:
    images = end.images - start.images
    return {
        "images_per_second": images / (end.wall - start.wall),
        "cpu_microseconds_per_image": (end.cpu - start.cpu) / images * 1e6,
    }
