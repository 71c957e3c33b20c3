"""Reading from an S3 server through a delay, beside WebDataset and LitData."""

import importlib
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from bench import cloud_store, memory, process, report, timing
from bench.cloud_store import BUCKET, Store
from bench.job import BATCH_SIZE, RECIPES, BenchError, Job
from bench.options import Options
from bench.process import Result
from bench.report import MEGABYTE, cell

DELAY_SECONDS = 0.05
RANKS = 4
RECIPE = "train"
TRAVERSE = f"{__name__}:traverse"
MEASURE = f"{__name__}:measure"
# Enough for a loader's batches, its read-ahead and the pages of its disk cache.
WARMED_BYTES = 3 << 30
DATA_REQUESTS = r"\.(tar|bin)$"


@dataclass(frozen=True)
class Entry:
    loader: str
    form: str
    setup: str
    from_nginx: bool = False


SUBJECT = "Stoker, stored index"
ENTRIES = {
    SUBJECT: Entry(
        "stoker",
        "indexed",
        "Default settings, after `stoker index`. The local shards have the same index, so both "
        "first epochs have entry points.",
    ),
    "Stoker, stored index, nginx": Entry(
        "stoker",
        "indexed",
        "The same over HTTP from nginx, which takes far less of the cores than MinIO.",
        from_nginx=True,
    ),
    "Stoker, no index": Entry(
        "stoker", "shards", "Default settings. Opening scans every shard, on each machine."
    ),
    "WebDataset": Entry(
        "webdataset",
        "shards",
        "Unsigned HTTP through its curl reader, with its shard cache, shards split by rank and a "
        "shuffle buffer of 1,000.",
    ),
    "LitData": Entry(
        "litdata",
        "chunks",
        "Its own format, converted beforehand with the pictures' bytes unchanged: chunks of 32 MB, "
        "four of them fetched ahead by each worker, and `batch_decode=1`.",
    ),
}


def measure(**fields: Any) -> Result:
    """A remote epoch touches more memory than `timing` warms, and a local one does not."""
    importlib.import_module(f"bench.loaders.{fields['loader']}")
    if "://" in fields["paths"][0]:
        memory.warm_free_pages(WARMED_BYTES)
    return timing.measure(**fields)


def traverse(**fields: Any) -> Result:
    """An untimed epoch, for its traffic. The peers fetch the same bytes without decoding them."""
    job = Job(**fields)
    module = importlib.import_module(f"bench.loaders.{job.loader}")
    loader = module.make_loader(job) if job.loader == "stoker" else module.make_loader(job, len)
    return {"images": sum(len(labels) for _, labels in loader)}


class Contestant:
    def __init__(self, entry: Entry, store: Store, cores: list[int]) -> None:
        self._entry = entry
        self._store = store
        self._served = store.web if entry.from_nginx else store.s3
        self._cores = cores
        self._files = store.files(entry.form)
        self._bytes = sum(path.stat().st_size for path in self._files)

    def measure(self, with_traffic: bool) -> Result:
        with_traffic &= not self._entry.from_nginx
        _read_into_page_cache(self._files)
        with self._new_cache() as cache:
            result = {"local": self._time(self._job(), cache)}
        with self._new_cache() as cache:
            result["remote"] = self._time(self._job(self._served.proxy), cache)
            if with_traffic:
                self._call(TRAVERSE, self._job(self._served.proxy), cache)
                result["second_epoch_data_bytes"] = self._served.proxy.bytes(DATA_REQUESTS)
                result["second_epoch_bytes"] = self._served.proxy.bytes()
        if with_traffic:
            result["ranks"] = self._ranks()
        return result

    def _time(self, job: Job, cache: str) -> Result:
        before = self._served.cpu_seconds()
        timed = self._call(MEASURE, job, cache)
        return {
            **timed["epochs"][0],
            "server_microseconds_per_image": (self._served.cpu_seconds() - before)
            / job.images
            * 1e6,
            "requests": len(self._served.proxy.log),
            "fetched_over_stored": self._served.proxy.bytes() / self._bytes,
            "peak_bytes": timed["peak_bytes_without_files"],
        }

    def _ranks(self) -> Result:
        with ThreadPoolExecutor(RANKS) as pool:
            counts, fetched = zip(*pool.map(self._rank, range(RANKS)), strict=True)
        if sum(counts) != self._store.images:
            raise BenchError(f"its ranks held {sum(counts)} images, not {self._store.images}")
        return {str(rank): size / (self._bytes / RANKS) for rank, size in enumerate(fetched)}

    def _rank(self, rank: int) -> tuple[int, int]:
        """Its images and bytes. It has a cache to itself, as on a machine of its own."""
        launcher = dict.fromkeys(("RANK", "GLOBAL_RANK"), str(rank))
        launcher |= dict.fromkeys(("WORLD_SIZE", "NNODES"), str(RANKS))
        with self._new_cache() as cache, self._served.another_proxy() as proxy:
            job = self._job(proxy)
            if job.loader == "stoker":
                job = replace(job, options={"rank": rank, "world_size": RANKS})
            result = self._call(TRAVERSE, job, cache, AWS_ENDPOINT_URL=proxy.endpoint, **launcher)
            return result["images"], proxy.bytes()

    def _job(self, proxy: Any = None) -> Job:
        """On local files, unless through a proxy."""
        loader, form = self._entry.loader, self._entry.form
        folder = f"s3://{BUCKET}/{form}" if proxy else str(self._files[0].parent)
        paths = [f"{folder}/"]
        if loader == "webdataset" or self._entry.from_nginx:
            path = form if self._entry.from_nginx else f"{BUCKET}/{form}"
            folder = f"{proxy.endpoint}/{path}" if proxy else folder
            paths = [f"{folder}/{path.name}" for path in self._files]
        return Job(loader, RECIPE, paths, self._store.images, len(self._cores))

    def _call(self, target: str, job: Job, cache: str, **variables: str) -> Result:
        if job.loader != "stoker" and "://" in job.paths[0]:
            job = replace(job, options={"cache_dir": cache})
        self._served.proxy.reset()
        variables["STOKER_CACHE_DIR"] = cache
        result = process.call(target, asdict(job), self._cores, variables)
        if "error" in result:
            raise BenchError(result["error"])
        return result

    def _new_cache(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(dir=self._store.scratch)


def _read_into_page_cache(files: list[Path]) -> None:
    with open(os.devnull, "wb") as sink:
        for path in files:
            with path.open("rb") as file:
                os.sendfile(sink.fileno(), file.fileno(), 0, path.stat().st_size)


def run(options: Options) -> None:
    chosen = options.loaders or [entry.loader for entry in ENTRIES.values()]
    rounds: dict[str, list[Result]] = {n: [] for n, e in ENTRIES.items() if e.loader in chosen}
    with cloud_store.serve(options, DELAY_SECONDS) as store:
        for turn in range(options.rounds):
            # A peer's round takes a minute, so a default run repeats only the subject's.
            names = [name for name in rounds if name == SUBJECT or options.full or turn == 0]
            for name in report.rotated(names, turn):
                report.progress(f"round {turn + 1}: {name}")
                try:
                    result = Contestant(ENTRIES[name], store, options.cores).measure(turn == 0)
                except BenchError as error:
                    result = {"error": process.without_paths(str(error))}
                rounds[name].append(result)
        stored = sum(path.stat().st_size for path in store.files("shards"))
    rows = {name: report.medians(each) for name, each in rounds.items()}
    results = {"images": store.images, "bytes": stored, "delay_seconds": DELAY_SECONDS}
    parts = _page(rows, store.images, stored, options.full)
    report.publish("cloud", options, results | {"medians": rows, "each_round": rounds}, parts)


def _page(rows: dict[str, Result], images: int, stored: int, full: bool) -> list[str]:
    working = {name: row for name, row in rows.items() if "error" not in row}
    counted = [(name, row) for name, row in working.items() if "ranks" in row]
    rates = ["local, images/s", "remote, images/s", "of local", "first batch, s"]
    rates += ["CPU, µs an image: local", "remote", "server and proxy"]
    traffic = ["requests", "fetched, of stored", f"most by one of {RANKS} ranks, of its share"]
    traffic += ["second epoch: data, MB", "all else, MB"]
    return [
        "# Remote data",
        f"{images:,} images ({stored / MEGABYTE:,.0f} MB) on MinIO, behind a proxy that adds "
        f"{DELAY_SECONDS * 1000:.0f} ms to each request, all on loopback. {RECIPES[RECIPE]}, "
        f"shuffled, to normalised float32 batches of {BATCH_SIZE}.",
        "## The first epoch",
        report.table(["loader", *rates], [[name, *_rates(row)] for name, row in working.items()]),
        "The clock starts before the data is opened, with an empty cache. Nothing consumes the "
        "batches, so the cores set the rate, and the server and the proxy run on them too.",
        "## Traffic",
        report.table(["loader", *traffic], [[name, *_traffic(row)] for name, row in counted]),
        "Bytes are counted at the proxy, with listings and indexes. Each rank has a cache of its "
        "own. The second epoch is a new process with the cache that the first left.",
        report.failures(rows),
        "## Method",
        report.bullets(f"{name}: {ENTRIES[name].setup}" for name in rows),
        "Both peers decode with torchvision.io in one worker a core. Traffic is measured once"
        + ("." if full else f', and so is every row but "{SUBJECT}"; `--full` repeats them all.'),
    ]


def _rates(row: Result) -> list[str]:
    local, remote = row["local"], row["remote"]
    return [
        cell(local["images_per_second"]),
        cell(remote["images_per_second"]),
        cell(100 * remote["images_per_second"] / local["images_per_second"], unit="%"),
        cell(remote["first_batch_seconds"], 2),
        cell(local["cpu_microseconds_per_image"]),
        cell(remote["cpu_microseconds_per_image"]),
        cell(remote["server_microseconds_per_image"]),
    ]


def _traffic(row: Result) -> list[str]:
    data = row["second_epoch_data_bytes"]
    return [
        cell(row["remote"]["requests"]),
        cell(row["remote"]["fetched_over_stored"], 2),
        cell(max(row["ranks"].values()), 2),
        cell(data / MEGABYTE, 2),
        cell((row["second_epoch_bytes"] - data) / MEGABYTE, 2),
    ]
