"""Times one path on one recipe with one seed, inside a process of its own."""

import importlib
import random
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bench import memory, timing
from bench.job import BATCH_SIZE, SIZE, BenchError
from bench.recipes.catalogue import Recipe, UnsupportedError

VALUES_A_PAGE = 2048
# The most batches that a pipeline with a pool of buffers has in use at once.
POOLED_BATCHES = 4
WARMED_BYTES = 1 << 29


@dataclass(frozen=True)
class Settings:
    """What all the cells of a run share."""

    batches: int
    workers: int
    device: str  # Where batches must arrive: "cpu" or "cuda".
    quick: bool = False
    batch_size: int = BATCH_SIZE

    @property
    def timed_images(self) -> int:
        return self.batches * self.batch_size

    @property
    def images(self) -> int:
        """With those for the warm-up, which are never timed."""
        return self.timed_images + max(self.workers, POOLED_BATCHES) * self.batch_size


@dataclass(frozen=True)
class Cell:
    variant: str  # Tells apart the paths that share a module.
    recipe: Recipe
    seed: int
    settings: Settings
    timed_files: list[str]
    warm_up_files: list[str]


class Pipeline(Protocol):
    """Two passes. Neither may begin any work before its first batch is asked for."""

    def warm_up(self) -> Iterable[Any]: ...

    def timed(self) -> Iterable[Any]: ...


def whole_turns(batches: int, workers: int) -> int:
    """A DataLoader's workers each make whole batches; in a part of a turn, some would idle."""
    return -(-batches // workers) * workers


def in_batches(files: list[str], size: int) -> list[list[str]]:
    return [files[start : start + size] for start in range(0, len(files), size)]


def measure(
    module: str,
    variant: str,
    recipe: dict[str, Any],
    seed: int,
    settings: dict[str, Any],
    folder: str,
) -> dict[str, Any]:
    shared = Settings(**settings)
    files = sorted(map(str, Path(folder).glob("*/*")))
    random.Random(seed).shuffle(files)
    count = shared.timed_images
    cell = Cell(variant, Recipe(**recipe), seed, shared, files[:count], files[count:])
    try:
        pipeline = importlib.import_module(module).build(cell)
    except UnsupportedError as error:
        return {"status": "unsupported", "reason": str(error)}
    memory.warm_free_pages(WARMED_BYTES)
    result = {"status": "ok", **time_window(pipeline, shared)}
    return result | (pipeline.facts() if hasattr(pipeline, "facts") else {})


def time_window(pipeline: Pipeline, settings: Settings) -> dict[str, Any]:
    """The clock starts with the warm-up drained and every worker idle.

    So all the work for the timed batches is on the clock, however deep the prefetch.
    """
    for batch in pipeline.warm_up():
        check(batch, settings.device)
        if not bool(abs(batch[-1]).max() < np.inf):
            raise BenchError("a batch holds values that are not finite")
    batch = None
    _wait_for(settings.device)
    cpu_before = timing.now(0).cpu
    start = time.perf_counter()
    arrivals = []
    for batch in pipeline.timed():
        check(batch, settings.device, settings.batch_size)
        del batch
        if len(arrivals) == settings.batches - 1:
            _wait_for(settings.device)
        arrivals.append(time.perf_counter() - start)
    if len(arrivals) != settings.batches:
        raise BenchError(f"the window held {len(arrivals)} batches, not {settings.batches}")
    cpu = timing.now(0).cpu - cpu_before
    return {
        "images_per_second": settings.timed_images / arrivals[-1],
        "cpu_microseconds_per_image": cpu / settings.timed_images * 1e6,
        "arrival_seconds": [round(arrival, 4) for arrival in arrivals],
    }


def check(batch: Any, device: str, length: int | None = None) -> None:
    """Refuses an array or a tensor of the wrong shape, dtype, device or layout."""
    shape = (length or len(batch), 3, SIZE, SIZE)
    if tuple(batch.shape) != shape:
        raise BenchError(f"a batch has the shape {tuple(batch.shape)}, not {shape}")
    if (dtype := str(batch.dtype).removeprefix("torch.")) != "float16":
        raise BenchError(f"a batch is {dtype}, not float16")
    if (place := str(getattr(batch, "device", "cpu")).partition(":")[0]) != device:
        raise BenchError(f"a batch is on the device {place}, not {device}")
    if not (batch.flags.c_contiguous if isinstance(batch, np.ndarray) else batch.is_contiguous()):
        raise BenchError("a batch is not contiguous")
    # Memory that is only promised, such as an unmapped shared buffer, is paid for here.
    if device == "cpu" and not np.isfinite(np.asarray(batch).reshape(-1)[::VALUES_A_PAGE]).all():
        raise BenchError("a batch holds values that are not finite")


def _wait_for(device: str) -> None:
    if device == "cuda":
        import torch

        torch.cuda.synchronize()
