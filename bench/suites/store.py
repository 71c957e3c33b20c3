"""The benchmarks of Activeloop's Hub, for the store and for its peers."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bench import cloud_store, process, report
from bench.options import Options
from bench.process import Result
from bench.store import PARTS, data, isolation, page
from bench.store.data import DATASETS
from bench.suites.cloud import DELAY_SECONDS

FRAMEWORKS = ("torch", "tensorflow")
# The least time for one figure: of a read or a write, and of iterating, by whether it is remote.
ACCESS_SECONDS = 0.1
ITERATION_SECONDS = {False: 0.15, True: 0.45}
VARIABLES = {
    "STOKER_CACHE_SIZE": "0",
    # Freed memory is used again, so that the peers are spared page faults as Stoker's pool is.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
}


class Part:
    def __init__(self, name: str, options: Options, scratch: str) -> None:
        self._name = name
        self._options = options
        self._scratch = scratch
        self._remote = name.startswith("remote")
        # A remote round takes minutes, and its delays vary little.
        self._rounds = 1 if self._remote and not options.full else options.rounds
        self._share = 1 / data.QUICK_SHARE if options.quick else 1

    def measure(self) -> Result:
        if self._name == "png":
            return self._each_dataset("compression:measure", cores=len(self._options.cores))
        if self._name.endswith("iteration"):
            return self._iteration(self._remote)
        seconds = ACCESS_SECONDS * self._share
        return self._each_dataset("access:measure", remote=self._remote, seconds=seconds)

    def _iteration(self, remote: bool) -> Result:
        choosing = {"remote": remote, "seconds": ACCESS_SECONDS * self._share / 2}
        stores = {
            name: self._call("iteration:choose_stores", dataset=name, **choosing)
            for name in DATASETS
        }
        if failed := [each for each in stores.values() if "error" in each]:
            return {"stores": {}, "frameworks": dict.fromkeys(FRAMEWORKS, failed[0])}
        timing = {
            "rounds": self._rounds,
            "seconds": ITERATION_SECONDS[remote] * self._share,
        }
        frameworks = {
            name: self._call(
                "iteration:measure", framework=name, stores=stores, remote=remote, **timing
            )
            for name in FRAMEWORKS
        }
        chosen = {
            name: {size: f"{each['peer']}, {each['layout']}" for size, each in own["peers"].items()}
            for name, own in stores.items()
        }
        return {"stores": chosen, "frameworks": frameworks}

    def _each_dataset(self, target: str, **arguments: Any) -> Result:
        rounds = self._rounds
        return {n: self._call(target, dataset=n, rounds=rounds, **arguments) for n in DATASETS}

    def _call(self, target: str, **arguments: Any) -> Result:
        arguments["scratch"] = self._scratch
        return process.call(f"bench.store.{target}", arguments, self._options.cores, VARIABLES)


def run(options: Options) -> None:
    chosen = [part for part in PARTS if part in (options.parts or PARTS)]
    remote = any(part.startswith("remote") for part in chosen)
    servers = cloud_store.loopback_servers()
    if remote:
        servers.program("minio")  # Installing it needs the network.
    isolation.enter()
    servers.hide_real_clouds()
    options.prepared.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=options.prepared) as scratch, ExitStack() as stack:
        photos = options.dataset().photos
        datasets = data.save(Path(scratch), options.fashion, photos, options.quick)
        if remote:
            stack.enter_context(cloud_store.serve_s3(Path(scratch, "server"), DELAY_SECONDS))
        results: Result = {"datasets": datasets, "delay_seconds": DELAY_SECONDS, "parts": {}}
        for part in chosen:
            start = time.monotonic()
            results["parts"][part] = Part(part, options, scratch).measure()
            report.progress(f"{part}: {time.monotonic() - start:.0f} s")
    report.publish("store", options, results, page.parts(results, options.quick))
