"""Hugging Face's Parquet and Arrow files, beside tar shards and beside `datasets`."""

import importlib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from bench import process, report, timing
from bench.job import BATCH_SIZE, BenchError, Job
from bench.options import Options
from bench.prepare import Prepared
from bench.process import Result
from bench.report import MEGABYTE, cell

TARGET = 0.85
SMALL_SHARE = 4
EPOCHS = ("first", "later")
REFERENCE, PEER = "Stoker, tar shards", "datasets and DataLoader"
# Each one's loader and layout.
ROWS = {REFERENCE: ("stoker", "shards"), "Stoker, Parquet": ("stoker", "parquet")}
LARGE_ROWS = {**ROWS, "Stoker, Parquet with Snappy and dictionaries": ("stoker", "snappy")}
SMALL_ROWS = {**ROWS, "Stoker, Arrow": ("stoker", "arrow"), PEER: ("hugging_face", "arrow")}
HEADER = (
    "loader",
    *(f"{epoch} epoch, {what}" for epoch in EPOCHS for what in ("images/s", "CPU µs", "over tar")),
    "peak MB",
    "target met",
)


def measure(**job: Any) -> Result:
    """In a process of its own. Every loader's libraries are imported before the clock starts."""
    importlib.import_module("pyarrow.parquet")
    result = timing.measure(**job)
    return dict(zip(EPOCHS, result["epochs"], strict=True))


def run(options: Options) -> None:
    large = options.dataset()
    small = large.part(max(large.images // SMALL_SHARE, 1))
    try:
        sets = [_compare(small, SMALL_ROWS, options), _compare(large, LARGE_ROWS, options)]
    except ModuleNotFoundError as error:
        raise BenchError(f"this suite writes its files with `datasets`: {error}") from None
    report.publish("tables", options, {"sets": sets}, _parts(sets))


def _compare(data: Prepared, rows: dict[str, tuple[str, str]], options: Options) -> Result:
    rounds: dict[str, list[Result]] = {name: [] for name in rows}
    for turn in range(options.rounds):
        report.progress(f"{data.images:,} images, round {turn + 1}")
        for name in report.rotated([each for each in rows if each != PEER or not turn], turn):
            loader, layout = rows[name]
            data.warm(layout)
            paths, threads = data.paths(layout), len(options.cores)
            job = Job(loader, "train", paths, data.images, threads, len(EPOCHS))
            rounds[name].append(process.call(f"{__name__}:measure", asdict(job), options.cores))
    loaders = {name: report.medians(results) for name, results in rounds.items()}
    process.require(loaders[REFERENCE])
    return {"images": data.images, "bytes": data.size("parquet"), "loaders": loaders}


def _cells(name: str, row: Result, reference: Result) -> list[str]:
    cells, ratios = [name], []
    for epoch in EPOCHS:
        rate, cpu = row[epoch]["images_per_second"], row[epoch]["cpu_microseconds_per_image"]
        ratios.append(rate / reference[epoch]["images_per_second"])
        cells += [cell(rate), cell(cpu), cell(ratios[-1], 2, "x")]
    verdict = "" if name in (REFERENCE, PEER) else "yes" if min(ratios) >= TARGET else "no"
    return [*cells, cell(row["peak_bytes_without_files"] / MEGABYTE), verdict]


def _parts(sets: list[Result]) -> Iterator[str]:
    yield "# Parquet and Arrow"
    yield f"The train recipe. The target is {TARGET:.0%} of the rate from tar, in each epoch."
    for each in sets:
        loaders = each["loaders"]
        ran = {name: row for name, row in loaders.items() if "error" not in row}
        yield f"## {each['images']:,} images, {each['bytes'] / 2**30:.2f} GiB"
        yield report.table(HEADER, (_cells(*row, ran[REFERENCE]) for row in ran.items()))
        yield report.failures(loaders)
    yield "## Method"
    yield report.bullets(
        [
            f"Shuffled batches of {BATCH_SIZE} from the page cache, in a fresh process with an "
            "empty Stoker cache. The first epoch includes opening and indexing the files.",
            "Stoker keeps Parquet data of up to 1 GiB in memory, and reads larger data anew in "
            "each epoch. Peak memory leaves out mapped files.",
            "Parquet is written by `to_parquet` in row groups of 100, and with Snappy and "
            "dictionaries by pyarrow's defaults. Arrow is written by `save_to_disk`.",
            "`datasets` runs in one round. It maps the Arrow files, so the conversion that "
            "`load_dataset` makes of Parquet is not counted. torchvision.io decodes in one "
            "persistent worker a core, and batches are normalised whole.",
        ]
    )
