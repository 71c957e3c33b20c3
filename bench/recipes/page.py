"""The Markdown of the recipes suite."""

import statistics
from collections.abc import Iterator
from typing import Any

from bench.job import SIZE
from bench.recipes import identity
from bench.recipes.cell import Settings
from bench.recipes.paths import BASELINE, PATHS
from bench.recipes.summary import NOT_MEASURED, Summary
from bench.report import MEGABYTE, bullets, cell, table

PAPER_BATCHES = 32

DECODING = (
    "Decoding: Stoker and DALI make pixels only for the part of a photo that the crop keeps. "
    "Stoker still reads each JPEG to its end in a first epoch."
)
DIFFERENCES = (
    "Resizing: Stoker, Pillow, torchvision and DALI antialias, which reads every source pixel. "
    "AlbumentationsX and Kornia do not.",
    "Elastic: torchvision and Kornia smooth noise drawn at every pixel, and Stoker noise drawn "
    "about a sigma apart, to the same variance and correlation. AlbumentationsX takes no alpha or "
    "sigma, and runs with its default 7x7 control points.",
    "ThinPlateSpline: Stoker evaluates the spline on a lattice and interpolates between its nodes.",
    "Perspective: Stoker, torchvision and Kornia move the corners inwards, which leaves about a "
    "tenth of the output as fill. AlbumentationsX enlarges a part of the image.",
    "Affine: torchvision and Kornia draw the shift up to its limit, where the others fix it.",
    "Colour: each library has its own formulas for brightness, contrast, saturation, hue and "
    "sharpness.",
    "LinearIllumination and UnsharpMask: Stoker follows Albumentations 2.0.8, and changes the "
    "pixels less than AlbumentationsX does with the same arguments.",
    "Blurs: Pillow's Gaussian blur and unsharp mask take a radius, not a kernel size.",
    "Kornia's rain, snow, plasma, illumination, fisheye and thin-plate spline are its own "
    "effects of those names, as DALI's CLAHE has one fixed limit.",
)


def label(run: dict[str, Any]) -> str:
    """Stands under the title of each figure, which may be shown without its page."""
    settings = Settings(**run["settings"])
    mode = "quick mode, " if settings.quick else ""
    seeds = _count(len(run["seeds"]), "seed")
    place = run["machine"]["gpu"] or "no GPU"
    window = _count(settings.batches, "batch", "es")
    return f"({mode}{window}, {seeds}, {_count(settings.workers, 'core')}, {place})"


def parts(
    run: dict[str, Any], summary: Summary, figures: dict[str, str], coverage: list[str]
) -> Iterator[str]:
    def figure(kind: str, text: str) -> str:
        return f"![{text}]({figures[kind]})" if kind in figures else ""

    yield f"# Augmentation recipes{', quick mode' * run['settings']['quick']}"
    yield " ".join(_scope(run, summary))
    yield bullets(_leads(summary))
    yield f"## The {len(summary.common)} common recipes"
    yield figure("mean", "Mean ratios")
    yield _overview(summary)
    yield "## By recipe"
    yield figure("heat", "Rates by recipe")
    yield _rates(summary)
    yield bullets(_failures(summary))
    yield "## Pairwise wins"
    yield figure("wins", "Pairwise wins")
    yield _wins(summary)
    yield from coverage
    yield "## Method"
    yield bullets(_method(run))
    yield bullets(f"**{PATHS[path].title}.** {PATHS[path].setup}" for path in summary.paths)
    yield "## Where the work differs"
    yield bullets([DECODING, *DIFFERENCES])
    yield "## Cells"
    yield _provenance(run, summary)
    host = run["machine"]
    yield (
        f"The last run was `{run['command']}`. CPU: {host['cpu']}. Cores: {host['cores']}. "
        f"{host['system']}."
    )


def _count(number: int, noun: str, ending: str = "s") -> str:
    return f"{number:,} {noun}{ending * (number != 1)}"


def _scope(run: dict[str, Any], summary: Summary) -> Iterator[str]:
    settings = Settings(**run["settings"])
    yield (
        'The method of "RGB Input Pipelines: Throughput, GPU Memory, and Transformation Coverage" '
        f"(arXiv:2609.06635), on {len(summary.recipes)} of its {len(run['recipes'])} recipes: "
        f"JPEG files to float16 batches of {settings.batch_size}x3x{SIZE}x{SIZE}."
    )
    window = f"{_count(settings.batches, 'batch', 'es')} and {_count(len(run['seeds']), 'seed')}"
    if settings.quick:
        yield (
            f"**This is the quick mode**, with {window} where the paper has {PAPER_BATCHES} and "
            "3, so small differences are noise."
        )
    else:
        yield f"The window is {window}."
    if settings.device == "cpu":
        yield (
            "PyTorch finds no GPU, so batches stay on the CPU. **The GPU paths of torchvision, "
            "Kornia and DALI, the transfers to CUDA and the sampling of GPU memory have not run.** "
            "The paper's fastest path is DALI on a GPU, which its CPU operators do not stand for."
        )


def _leads(summary: Summary) -> Iterator[str]:
    for path in summary.subjects:
        if not (leads := summary.leads(path)):
            continue
        closest = min(leads, key=leads.__getitem__)
        ahead = sum(lead > 1 for lead in leads.values())
        yield (
            f"{PATHS[path].title}: faster than every peer measured on {ahead} of "
            f"{len(summary.recipes)} recipes. Its ratio to a recipe's fastest peer has a median of "
            f"{statistics.median(leads.values()):.2f}x, and is least on {closest}, at "
            f"{leads[closest]:.2f}x."
        )


def _overview(summary: Summary) -> str:
    statuses = ("ok", "unsupported", "failed", NOT_MEASURED)
    header = ["path", f"mean ratio to {PATHS[BASELINE].title}", "range", "recipes run"]
    header += [*statuses[1:], "median spread of seeds", "peak GPU MB, median and most"]
    rows = []
    for path in summary.paths:
        mean, ratios = summary.mean_ratio(path), summary.common_ratios(path)
        means = [f"none: {len(ratios)} of {len(summary.common)} have a ratio", ""]
        if mean:
            means = [cell(mean, 2, "x"), f"{min(ratios):.2f} to {max(ratios):.2f}"]
        counts = [str(summary.count(path, status)) for status in statuses]
        rows.append([PATHS[path].title, *means, *counts, *_spread_and_memory(summary, path)])
    return table(header, rows)


def _spread_and_memory(summary: Summary, path: str) -> list[str]:
    outcomes = [summary.outcome(path, recipe) for recipe in summary.recipes]
    spreads = [each.spread for each in outcomes if each.spread]
    peaks = [each.peak_gpu_bytes / MEGABYTE for each in outcomes if each.peak_gpu_bytes]
    return [
        f"{statistics.median(spreads):.0%}" if spreads else "n/a",
        f"{cell(statistics.median(peaks))} and {cell(max(peaks))}" if peaks else "n/a",
    ]


def _rates(summary: Summary) -> str:
    def entry(path: str, recipe: str) -> str:
        outcome = summary.outcome(path, recipe)
        return cell(outcome.rate) if outcome.rate else outcome.status

    rows = (
        [recipe + " (common)" * (recipe in summary.common)]
        + [entry(path, recipe) for path in summary.paths]
        for recipe in summary.recipes
    )
    return table(["images/s", *(PATHS[path].title for path in summary.paths)], rows)


def _failures(summary: Summary) -> Iterator[str]:
    for path in summary.paths:
        recipes_by_reason: dict[str, list[str]] = {}
        for recipe in summary.recipes:
            if (outcome := summary.outcome(path, recipe)).status == "failed":
                recipes_by_reason.setdefault(outcome.reason, []).append(recipe)
        for reason, recipes in recipes_by_reason.items():
            yield f"{PATHS[path].title} failed on {', '.join(recipes)}: {reason}."
    errors = {record.get("gpu_memory_error") for record in summary.records} - {None}
    yield from (f"GPU memory could not be sampled: {error}." for error in sorted(errors))


def _wins(summary: Summary) -> str:
    def entry(path: str, other: str) -> str:
        return "" if path == other else "{} of {}".format(*summary.wins(path, other))

    titles = [PATHS[path].title for path in summary.paths]
    rows = (
        [PATHS[path].title, *(entry(path, other) for other in summary.paths)]
        for path in summary.paths
    )
    return table(["faster than", *titles], rows)


def _method(run: dict[str, Any]) -> Iterator[str]:
    settings = Settings(**run["settings"])
    cache = "is warm" if run["page_cache_warm"] else "cannot hold the data"
    yield (
        f"A cell is one path, recipe and seed ({', '.join(map(str, run['seeds']))}), in a new "
        f"process on the same cores. Every path gets the same {settings.timed_images:,} files in "
        f"the same order, made from {run['distinct_photos']:,} photos. Each repeat of a photo is a "
        f"file with its own bytes and its own entry points. The page cache {cache}."
    )
    yield (
        "A warm-up on other files starts the workers, and is drained. The clock then starts with "
        "nothing prefetched and stops at the last batch, so filling the pipeline is paid for. "
        "The paper's clock starts with the queues filling, so its rates do not compare with these."
    )
    yield (
        "The window is rounded up to give each DataLoader worker the same number of batches. "
        "Each batch's shape, dtype, device and layout are checked, and on the CPU each of its "
        "pages is read."
    )
    yield (
        "Peers other than DALI run in a DataLoader with one persistent worker a core and "
        "single-threaded libraries. Workers write straight into the shared batch. All use one "
        "torch normalisation, in the worker or, if there is one, on the GPU."
    )
    if settings.device == "cuda":
        yield (
            "GPU memory is the most that NVML shows in use on the device, sampled every 50 ms, "
            "less what was in use before the cell. Workers deliver in bursts, and the GPU's work "
            "on the last burst overlaps nothing; more `--batches` make that share smaller."
        )
    yield (
        "A rate is the median over the seeds, and a mean ratio the arithmetic mean of the "
        "recipes' ratios. A path that lacks a rate for any common recipe gets no mean. "
        '"Unsupported" means that the benchmark has no operation of that library for the recipe.'
    )


def _provenance(run: dict[str, Any], summary: Summary) -> str:
    rows = []
    for path in summary.paths:
        described = run["identities"][path]
        times = sorted(each["measured"] for each in summary.records if each["path"] == path)
        first, last = (time[:16].replace("T", " ") for time in (times[0], times[-1]))
        versions = ", ".join(f"{name} {number}" for name, number in described["versions"].items())
        hashed = f"`{identity.hash_of(described)}`"
        rows.append([PATHS[path].title, hashed, str(len(times)), f"{first} to {last}", versions])
    return table(("path", "identity", "cells", "measured, UTC", "versions"), rows)
