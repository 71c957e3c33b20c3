"""The Markdown of the loaders suite."""

from collections.abc import Iterator
from typing import Any

from bench.job import RANDAUGMENT, RECIPES
from bench.loaders import BASELINE, LOADERS, SUBJECT
from bench.process import Result
from bench.report import MEGABYTE, bullets, cell, table

EPOCHS = {"first": "first epoch", "later": "later epochs"}
HEADER = (
    "loader",
    "same work",
    "images/s, first epoch",
    "images/s, later epochs",
    "CPU µs an image, first",
    "CPU µs an image, later",
    "first batch, s",
    "peak MB",
    "peak MB without mapped files",
)


def parts(results: dict[str, Any]) -> Iterator[str]:
    yield "# Stoker beside other loaders"
    yield _ratios(results["recipes"])
    for recipe, rows in results["recipes"].items():
        yield f"## {recipe}: {RECIPES[recipe]}"
        yield table(HEADER, (_row(name, row) for name, row in rows.items() if "first" in row))
        yield bullets(_remarks(rows))
    yield "## Method"
    yield bullets(_method(results))
    yield bullets(f"**{LOADERS[name].title}.** {text}" for name, text in results["setups"].items())


def _ratios(recipes: dict[str, dict[str, Result]]) -> str:
    lines = [
        _ratio_row(f"{recipe}, {title}", rows[SUBJECT][epoch])
        for recipe, rows in recipes.items()
        for epoch, title in EPOCHS.items()
        if epoch in rows.get(SUBJECT, {})
    ]
    baseline = f"over {LOADERS[BASELINE].title}"
    header = ("Stoker", "images/s", baseline, "over the fastest peer doing the same work", "peer")
    return table(header, lines) if lines else ""


def _ratio_row(title: str, figures: Result) -> list[str]:
    peer = figures.get("fastest_peer")
    return [
        title,
        cell(figures["images_per_second"]),
        cell(figures.get("over_baseline"), 2, "x"),
        cell(figures.get("over_fastest_peer"), 2, "x"),
        LOADERS[peer].title if peer else "n/a",
    ]


def _row(name: str, row: Result) -> list[str]:
    mark = "†" if row["epochs"] == 1 else ""
    return [
        LOADERS[name].title,
        "yes" if row["same_work"] else "no",
        cell(row["first"]["images_per_second"]),
        cell(row["later"]["images_per_second"]) + mark,
        cell(row["first"]["cpu_microseconds_per_image"]),
        cell(row["later"]["cpu_microseconds_per_image"]) + mark,
        cell(row["first"]["first_batch_seconds"], 2),
        cell(row["peak_bytes"] / MEGABYTE),
        cell(row["peak_bytes_without_files"] / MEGABYTE),
    ]


def _remarks(rows: dict[str, Result]) -> Iterator[str]:
    untimed = []
    for name, row in rows.items():
        title = LOADERS[name].title
        if "error" in row:
            yield f"{title} does not run: {row['error']}."
        elif "first" not in row:
            untimed.append(title)
        elif row["reason"]:
            yield f"{title}: {row['reason']}."
    if untimed:
        yield f"Timed on this recipe only with `--full`: {'; '.join(untimed)}."


def _method(results: dict[str, Any]) -> Iterator[str]:
    cache = "is warm" if results["page_cache_warm"] else "cannot hold the data"
    yield (
        f"An epoch is {results['images']:,} shuffled images from {results['distinct_photos']:,} "
        f"photos, normalised, in float32 NCHW batches of {results['batch_size']}. Each repeat of "
        f"a photo is a file with its own bytes. The page cache {cache}."
    )
    yield (
        "Each run is a new process on the same cores, with Stoker's cache empty. The first epoch "
        "and the first batch include making the loader, but not imports. The clock never stops, "
        "and every batch is checked and has each of its pages read."
    )
    yield (
        "Before the clock starts, up to a gigabyte of free memory is written and released: in a "
        "virtual machine the first touch of a long-idle page is slow, whichever loader makes it."
    )
    rows = (row for recipe in results["recipes"].values() for row in recipe.values())
    if any(row.get("epochs") == 1 for row in rows):
        yield (
            "† The steady middle of the peer's first epoch, without the start-up and the tail "
            "that a real epoch has. `--full` times a second epoch instead."
        )
    yield (
        "CPU time and memory cover the whole process tree. Memory is sampled PSS, with imported "
        "libraries; it misses shared memory that is queued but mapped by no process."
    )
    if RANDAUGMENT in results["recipes"]:
        yield "Both loaders get the same transforms and arguments; their output is not probed."
        return
    yield (
        "Same work is judged from output: each loader runs over made-up photos that reveal its "
        "crops, flips, normalisation, antialiasing, scaled decoding and repeated epochs, and is "
        f"compared with {LOADERS[BASELINE].title}."
    )
