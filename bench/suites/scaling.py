"""What a second thread gains and costs, and what a waiting loader uses."""

import time
from dataclasses import asdict
from typing import Any

from bench import memory, process, report, timing
from bench.job import BATCH_SIZE, BenchError, Job
from bench.options import Options
from bench.prepare import Prepared
from bench.process import Result
from bench.report import MEGABYTE, cell

IDLE_SECONDS = 2
SETTLING_STEP_SECONDS = 0.25
MOST_SETTLING_STEPS = 40
SETTLED_SHARE_OF_A_CORE = 0.02


def measure_resources(**fields: Any) -> Result:
    """Runs an epoch, then sleeps early in the next, in the loader's process."""
    from bench.loaders.stoker import make_loader

    job = Job(**fields)
    before = memory.private_bytes()
    loader = make_loader(job)
    peak = 0
    for images, labels in loader:
        timing.consume(images, labels, job.batch_size)
        peak = max(peak, memory.private_bytes())
    batches = iter(loader)
    next(batches)
    _wait_for_prefetch()
    idle = _cpu_share(IDLE_SECONDS)
    # By now every buffer of the pool has been written, so all of `pool_bytes` is resident.
    added = max(peak, memory.private_bytes()) - before
    pool = loader.stats()["pool_bytes"]
    return {"idle_share_of_a_core": idle, "pool_bytes": pool, "bytes_beyond_pool": added - pool}


def _wait_for_prefetch() -> None:
    for _ in range(MOST_SETTLING_STEPS):
        if _cpu_share(SETTLING_STEP_SECONDS) < SETTLED_SHARE_OF_A_CORE:
            return


def _cpu_share(seconds: float) -> float:
    start = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - start) / seconds


def _round(data: Prepared, cores: list[int], turn: int) -> Result:
    def call(target: str, threads: int) -> Result:
        job = Job("stoker", "train", data.paths("any"), data.images, threads, epochs=2)
        return process.require(process.call(target, asdict(job), cores))

    result = {}
    data.warm("any")
    for name, threads in report.rotated([("one_thread", 1), ("two_threads", 2)], turn):
        first, later = call("bench.timing:measure", threads)["epochs"]
        result[name] = {"first": first, "later": later}
    return result | {"resources": call(f"{__name__}:measure_resources", 2)}


def run(options: Options) -> None:
    if len(options.cores) < 2:
        raise BenchError("the scaling suite needs two cores")
    data = options.dataset()
    rounds = [_round(data, options.cores[:2], turn) for turn in range(options.rounds)]
    results = report.medians(rounds)
    results["speedup"] = {
        epoch: results["two_threads"][epoch]["images_per_second"] / figures["images_per_second"]
        for epoch, figures in results["one_thread"].items()
    }
    parts = [
        "# Threads, idling and memory",
        f"Stoker on the train recipe, on two cores: {data.images:,} images, batch {BATCH_SIZE}.",
        _speed_table(results),
        _resource_table(results["resources"]),
    ]
    document = {"images": data.images, **results, "each_round": rounds}
    report.publish("scaling", options, document, parts)


def _speed_table(results: Result) -> str:
    rows = [
        [
            title,
            cell(results["one_thread"][epoch]["images_per_second"]),
            cell(results["two_threads"][epoch]["images_per_second"]),
            cell(results["speedup"][epoch], 2, "x"),
        ]
        for epoch, title in (("first", "first epoch"), ("later", "later epochs"))
    ]
    return report.table(("images/s", "one thread", "two threads", "gain"), rows)


def _resource_table(figures: Result) -> str:
    rows = [
        ["CPU while the consumer sleeps", f"{figures['idle_share_of_a_core']:.3%} of a core"],
        ["batch buffers", cell(figures["pool_bytes"] / MEGABYTE, unit=" MB")],
        ["private memory beyond them", cell(figures["bytes_beyond_pool"] / MEGABYTE, 1, " MB")],
    ]
    return report.table(("two threads", "use"), rows)
