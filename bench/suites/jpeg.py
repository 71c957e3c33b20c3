"""Stoker's own JPEG decoder against its libjpeg-turbo path, and the opt-ins."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from bench import process, report, variants
from bench.job import BATCH_SIZE, Job
from bench.options import Options
from bench.prepare import Prepared
from bench.process import Result
from bench.report import cell

PHOTOS = "photos as they are"
LARGE = "12 megapixels"
# A large photo takes about as long as this many ordinary ones.
LARGE_COST = 40
LARGE_BATCH = 16
EPOCHS = ("first", "later")


@dataclass(frozen=True)
class Mode:
    variables: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)
    only_on: str | None = None


OWN = "own decoder"
LIBJPEG = "libjpeg-turbo"
MODES = {
    OWN: Mode(),
    LIBJPEG: Mode(variables={"STOKER_JPEG": "libjpeg"}),
    "draft=True": Mode(options={"draft": True}, only_on=LARGE),
    'cache="4GB"': Mode(options={"cache": "4GB"}, only_on=PHOTOS),
}

# By set of photos, then by mode.
Rows = dict[str, dict[str, Result]]


def run(options: Options) -> None:
    sets = _sets(options)
    rows = {name: _measure_set(name, data, options) for name, data in sets.items()}
    sizes = {name: data.images for name, data in sets.items()}
    flat = {f"{name}, {mode}": row for name, modes in rows.items() for mode, row in modes.items()}
    parts = [
        "# JPEG decoding",
        f"Stoker on the train recipe. An epoch is {sizes[PHOTOS]:,} images at batch {BATCH_SIZE}, "
        f"or {sizes[LARGE]:,} mosaics of the photos at batch {LARGE_BATCH} for {LARGE}. "
        "`STOKER_JPEG=libjpeg` selects libjpeg-turbo.",
        _comparison(rows, [OWN], LIBJPEG),
        "## Opt-ins",
        _comparison(rows, [name for name, mode in MODES.items() if mode.only_on], OWN),
        "## Time per stage",
        _stage_table({title: row for title, row in flat.items() if "error" not in row}),
        report.failures(flat),
    ]
    report.publish("jpeg", options, {"images": sizes, "sets": rows}, parts)


def _sets(options: Options) -> dict[str, Prepared]:
    data = options.dataset()

    def derived(write: variants.Writer, images: int) -> Prepared:
        source = variants.derive(write, data.photos, images, options.prepared)
        return Prepared(source, images, options.prepared)

    return {
        PHOTOS: data,
        "4:2:0, quality 75": derived(variants.quality_75, data.images),
        LARGE: derived(variants.mosaics, max(data.images // LARGE_COST, LARGE_BATCH)),
        "32x32 thumbnails": derived(variants.thumbnails, data.images),
    }


def _measure_set(name: str, data: Prepared, options: Options) -> dict[str, Result]:
    rounds: dict[str, list[Result]] = {
        title: [] for title, mode in MODES.items() if mode.only_on in (None, name)
    }
    batch_size = LARGE_BATCH if name == LARGE else BATCH_SIZE
    for turn in range(options.rounds):
        report.progress(f"{name}, round {turn + 1}")
        data.warm("any")
        for title in report.rotated(list(rounds), turn):
            rounds[title].append(_measure(MODES[title], data, batch_size, options.cores))
    return {title: report.medians(each) | {"each_round": each} for title, each in rounds.items()}


def _measure(mode: Mode, data: Prepared, batch_size: int, cores: list[int]) -> Result:
    paths = data.paths("any")
    job = Job("stoker", "train", paths, data.images, len(cores), 2, batch_size, mode.options)
    result = process.call("bench.timing:measure", asdict(job), cores, mode.variables)
    if "error" in result:
        return result
    epochs = zip(EPOCHS, result["epochs"], _stage_microseconds(result["stats"]), strict=True)
    figures = {name: rates | {"stage_microseconds": stages} for name, rates, stages in epochs}
    return figures | {"peak_bytes": result["peak_bytes"]}


def _stage_microseconds(snapshots: list[Result]) -> Iterator[dict[str, float]]:
    """Each epoch's time an image by stage, from the running totals at the epochs' ends."""
    before: Result = {"samples": 0, "worker_seconds": {}}
    for after in snapshots:
        samples = after["samples"] - before["samples"]
        yield {
            stage: (seconds - before["worker_seconds"].get(stage, 0)) / samples * 1e6
            for stage, seconds in after["worker_seconds"].items()
        }
        before = after


def _comparison(rows: Rows, modes: list[str], reference: str) -> str:
    lines = []
    for name, by_mode in rows.items():
        for mode in filter(by_mode.__contains__, modes):
            line = [f"{name}, {mode}"]
            for epoch in EPOCHS:
                rate, other = _rate(by_mode[mode], epoch), _rate(by_mode[reference], epoch)
                line += [cell(rate), cell(other), cell(rate and other and rate / other, 2, "x")]
            lines.append(line)
    header = ("first epoch", reference, "ratio", "later epochs", reference, "ratio")
    return report.table(("images/s", *header), lines)


def _rate(row: Result, epoch: str) -> float | None:
    return None if "error" in row else float(row[epoch]["images_per_second"])


def _stage_table(rows: dict[str, Result]) -> str:
    times = {
        f"{title}, {epoch}": row[epoch]["stage_microseconds"]
        for title, row in rows.items()
        for epoch in EPOCHS
    }
    stages = list(dict.fromkeys(stage for each in times.values() for stage in each))
    lines = (
        [title, *(cell(each.get(stage)) for stage in stages), cell(sum(each.values()))]
        for title, each in times.items()
    )
    return report.table(("µs an image", *stages, "total"), lines)
