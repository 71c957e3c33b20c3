"""The adapters beside the native loader, and the drop-in beside torch's where it needs Python."""

import statistics
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from bench import process, report
from bench.job import BATCH_SIZE, Job
from bench.options import Options
from bench.prepare import Prepared
from bench.process import Result
from bench.report import cell

TURNS_A_ROUND = 2
TARGET = 0.9
SMALL_BATCH = 64
HEADER = ("loader", "images/s", "CPU µs an image", "rate over the first", "range", "target met")


@dataclass(frozen=True)
class Contest:
    title: str
    # The slow ones take only a part of an epoch.
    share: float = 1
    batch_size: int = BATCH_SIZE
    reads_photos: bool = True


CONTESTS = {
    "drop_in": Contest("The drop-in on an ImageFolder with torchvision's transforms"),
    "outputs": Contest("JAX and TensorFlow, in NHWC"),
    "map_style": Contest("A map-style dataset that holds the GIL", 0.5, SMALL_BATCH, False),
    "iterable": Contest("An iterable dataset that holds the GIL", 0.5, SMALL_BATCH, False),
    "python_step": Contest("An ImageFolder with one step that runs in Python", 0.1, SMALL_BATCH),
}


def run(options: Options) -> None:
    data = options.dataset()
    results = {name: _hold(name, contest, options, data) for name, contest in CONTESTS.items()}
    report.publish("adapters", options, {"contests": results}, _parts(results))


def _hold(name: str, contest: Contest, options: Options, whole: Prepared) -> Result:
    report.progress(contest.title)
    images, paths = max(round(whole.images * contest.share), 1), []
    if contest.reads_photos:
        data = whole if contest.share == 1 else whole.part(images)
        data.warm("folder")
        paths = data.paths("folder")
    job = Job("stoker", "train", paths, images, len(options.cores), batch_size=contest.batch_size)
    arguments = {"contest": name, "job": asdict(job), "turns": TURNS_A_ROUND * options.rounds}
    result = process.call("bench.contests:measure", arguments, options.cores)
    if "error" in result:
        return result
    reference = next(iter(result["epochs"].values()))
    rows = {loader: _row(epochs, reference) for loader, epochs in result["epochs"].items()}
    return {"images": images, "batch_size": contest.batch_size, "loaders": rows}


def _row(epochs: list[Result], reference: list[Result]) -> Result:
    ratios = [
        ours["images_per_second"] / theirs["images_per_second"]
        for ours, theirs in zip(epochs, reference, strict=True)
    ]
    figures = {"ratio": statistics.median(ratios), "ratios": ratios, "each_turn": epochs}
    return report.medians(epochs) | figures


def _cells(loaders: dict[str, Result]) -> Iterator[list[str]]:
    for place, (name, row) in enumerate(loaders.items()):
        rates = [name, cell(row["images_per_second"]), cell(row["cpu_microseconds_per_image"])]
        spread = f"{min(row['ratios']):.2f} to {max(row['ratios']):.2f}"
        verdict = [cell(row["ratio"], 2, "x"), spread, "yes" if row["ratio"] >= TARGET else "no"]
        yield rates + verdict if place else rates


def _parts(results: dict[str, Any]) -> Iterator[str]:
    yield "# Adapters"
    yield f"Each loader's target is {TARGET:.0%} of the rate of the first in its table."
    for name, result in results.items():
        yield f"## {CONTESTS[name].title}"
        if "error" in result:
            yield f"It does not run: {result['error']}."
            continue
        yield f"{result['images']:,} images an epoch, in batches of {result['batch_size']}."
        yield report.table(HEADER, _cells(result["loaders"]))
    yield "## Method"
    yield report.bullets(
        [
            "The loaders of a table share one process. After an epoch each that is not timed, they "
            f"take turns at whole epochs, {TURNS_A_ROUND} each in a round. The ratio is the median "
            "over the turns.",
            "Photos come from one class folder, through the train recipe to float32. Every batch "
            "is checked and has each of its pages read. JAX and TensorFlow are on the CPU.",
            "Each DataLoader has `num_workers` equal to the cores, and otherwise its defaults. CPU "
            "time covers the whole process tree.",
        ]
    )
