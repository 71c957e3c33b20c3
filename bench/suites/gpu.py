"""Batches on the GPU: Stoker beside torchvision and DALI."""

import importlib.util
import itertools
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from bench import report
from bench.job import BATCH_SIZE, BenchError, Job
from bench.nursery import Nursery
from bench.options import Options
from bench.prepare import Prepared
from bench.process import Result, require
from bench.recipes import gpu
from bench.suites import gpu_page

MEASURE = "bench.gpu.measure"
MOST_SECONDS = 120
MOST_COMPARED = 200
SUBJECTS = ("stoker", "stoker_nvjpeg")
# With fewer threads, an epoch is shorter too.
SCALING_BATCHES = 16

Measure = Callable[..., Result]


def run(options: Options) -> None:
    if (device := gpu.find(options.cores)) is None:
        raise BenchError("the gpu suite needs a GPU, and a PyTorch that sees it")
    data = options.dataset()
    loaders = [name for name in gpu_page.LOADERS if name != "dali" or _has_dali()]
    with Nursery(MEASURE, options.cores) as nursery:

        def measure(function: str, loader: str, threads: int, data: Prepared = data) -> Result:
            job = Job(loader, "train", data.paths("folder"), data.images, threads)
            result = nursery.call(f"{MEASURE}:{function}", asdict(job), MOST_SECONDS)
            report.progress(f"{function}, {loader}, {threads} threads: {result}")
            return require(result) if loader in SUBJECTS else result

        files = [str(each.path) for each in data.photos[:MOST_COMPARED] if not each.member]
        threads = len(options.cores)
        results = {
            "gpu": device["name"],
            "images": data.images,
            "distinct_photos": len(data.photos),
            "page_cache_warm": data.warm("folder"),
            "loaders": _rates(measure, loaders, options),
            "scaling": _scaling(measure, options),
            "idle": {name: measure("idle_share", name, threads) for name in loaders},
            "differences": files
            and require(nursery.call(f"{MEASURE}:differences", {"files": files}, MOST_SECONDS)),
        }
    report.publish("gpu", options, results, gpu_page.parts(results, threads))


def _has_dali() -> bool:
    return bool(importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"))


def _rates(measure: Measure, loaders: list[str], options: Options) -> dict[str, Result]:
    rounds: dict[str, list[Result]] = {name: [] for name in loaders}
    for turn in range(options.rounds):
        for name in report.rotated(loaders, turn):
            rounds[name].append(measure("rate", name, len(options.cores)))
    return {name: report.medians(each) | {"each_round": each} for name, each in rounds.items()}


def _scaling(measure: Measure, options: Options) -> dict[int, dict[str, Any]]:
    """Below all of the cores, which `_rates` has."""
    data = replace(options, images=SCALING_BATCHES * BATCH_SIZE).dataset()
    doubling = (2**power for power in itertools.count())
    return {
        threads: {name: measure("rate", name, threads, data) for name in SUBJECTS}
        for threads in itertools.takewhile(lambda count: count < len(options.cores), doubling)
    }
