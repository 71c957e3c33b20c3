"""Measures the rate on your own data, in a first and in later epochs, and says what limits it.

PyTorch's DataLoader then does the same work, if it is installed. Each of these, and the timing of
the transform's steps, lasts about --seconds, however large the data is.
"""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from stoker._cli import limits, rival
from stoker._cli.console import progress
from stoker._cli.options import add_data_arguments, add_threads, open_data, positive, seconds
from stoker._cli.recipes import add_transform, blaming, load_transform
from stoker._cli.report import Report
from stoker._cli.stored import named_columns
from stoker._cli.targets import add_targets, given_targets
from stoker._cli.text import counted, table
from stoker._cli.timing import Run, time_loader
from stoker._cli.workload import ENDLESS, Workload
from stoker._cpus import available_cpus
from stoker._video.clip import Clip
from stoker._video.field import video_names

EXAMPLES = """\
  stoker bench photos/train
  stoker bench 'shards/train-{000..146}.tar' --transform augment.py:train --batch-size 256
  stoker bench s3://bucket/train --field image --field txt --seconds 20 --json
"""

_CACHE_VARIABLE = "STOKER_CACHE_DIR"
_EPOCHS = {"first_epoch": "first epoch", "later_epochs": "later epochs"}
_KINDS = {
    "storage": "storage",
    "decoding": "decoding",
    "transform": "transforms",
    "python": "Python",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_transform(parser)
    add_targets(parser)
    add_threads(parser)
    add = parser.add_argument
    add("--field", action="append", help="to load; may be repeated (default: image and label)")
    add("--batch-size", type=positive, metavar="COUNT", help="default: 64, or 8 clips")
    add("--frames", type=positive, default=16, metavar="COUNT", help="of a clip (default: 16)")
    add("--stride", type=positive, default=4, metavar="COUNT", help="of a clip (default: 4)")
    add("--seconds", type=seconds, default=5.0, help="for each measurement (default: 5)")
    add("--no-torch", action="store_true", help="leave PyTorch's DataLoader out")


def _workload(arguments: argparse.Namespace) -> Workload:
    recipe = arguments.transform or "train"
    transform = load_transform(recipe, arguments.size)
    data = open_data(arguments)
    source, targets = data._source, given_targets(arguments)
    pictures = [names[0] for each, names in named_columns(source).items() if each.kind == "image"]
    videos = video_names(source)
    main = (pictures or videos)[:1]
    usual = [*main, *(["label"] if "label" in source.default_fields else [])]
    fields = arguments.field or (usual if main else source.default_fields)
    clip = None
    if not set(videos).isdisjoint(fields):
        clip = Clip(arguments.frames, stride=arguments.stride, start="random")
    elif arguments.transform is None and all(
        name in source.identity or source.column(name).kind != "image" for name in fields
    ):
        recipe, transform = "none", None
    targets = {name: source.targets[name] for name in fields if name in source.targets} | targets
    return Workload(
        data,
        tuple(dict.fromkeys([*fields, *targets])),
        targets,
        recipe,
        arguments.size,
        transform,
        min(arguments.batch_size or (8 if clip else 64), len(data)),
        arguments.threads or available_cpus(),
        clip,
    )


@contextmanager
def _empty_cache() -> Iterator[None]:
    """Makes the first epoch a first one each time, and evicts nothing of the user's."""
    before = os.environ.get(_CACHE_VARIABLE)
    with tempfile.TemporaryDirectory(prefix="stoker-bench-", ignore_cleanup_errors=True) as folder:
        os.environ[_CACHE_VARIABLE] = folder
        try:
            yield
        finally:
            del os.environ[_CACHE_VARIABLE]
            os.environ.update({} if before is None else {_CACHE_VARIABLE: before})


def _describe(
    work: Workload, run: Run, rate: float | None, steps: limits.Profile
) -> dict[str, Any]:
    return {
        "samples_per_second": rate and round(rate, 1),
        "samples": run.samples,
        "seconds": round(run.arrivals[-1], 3) if run.arrivals else None,
        "first_batch_seconds": round(run.arrivals[0], 3) if run.arrivals else None,
        "limit": limits.diagnose(work, run, steps),
    }


def _measure(work: Workload, seconds: float, with_torch: bool) -> dict[str, Any]:
    with progress("First epoch", seconds, "s") as advance:
        first = time_loader(work.loader(), seconds, False, advance)
    later = None
    if first.samples:
        work = replace(work, data=work.data.subset(first.seen()))
        with progress("Later epochs", seconds, "s") as advance:
            later = time_loader(work.loader(ENDLESS), seconds, True, advance)
        limits.discount_fresh_memory(first, later)
    steps = limits.profile(work, seconds, (later or first).steady_rate() or 0)
    skipped = rival.obstacle(work) if with_torch else "left out by --no-torch"
    if skipped or not first.samples:
        torch = {"skipped": skipped or "no batch came in time"}
    else:
        with progress("PyTorch", seconds, "s") as advance:
            torch = rival.compare(work, seconds, advance)
    return {
        "first_epoch": _describe(work, first, first.overall_rate(), steps),
        "later_epochs": later and _describe(work, later, later.steady_rate(), steps),
        "torch": torch,
        "steps": [
            {"name": step.name, "microseconds": round(1e6 * (step.native + step.python))}
            for step in steps.steps
        ],
    }


def run(arguments: argparse.Namespace) -> Report:
    work = _workload(arguments)
    with _empty_cache(), blaming(work.recipe):
        measured = _measure(work, arguments.seconds, not arguments.no_torch)
    document = {
        "samples": len(work.data),
        "fields": list(work.fields),
        "transform": work.recipe,
        "batch_size": work.batch_size,
        "threads": work.threads,
        **measured,
    }
    return Report(document, list(_lines(document)))


def _rate_rows(document: dict[str, Any]) -> Iterator[list[str]]:
    yield ["", "samples/s", *_KINDS.values()]
    for name, title in _EPOCHS.items():
        if epoch := document[name]:
            rate = epoch["samples_per_second"]
            shares = (f"{epoch['limit']['shares'][kind]:.0%}" for kind in _KINDS)
            yield [title, f"{rate:,.0f}" if rate else "no batch in time", *shares]
    if rate := document["torch"].get("samples_per_second"):
        yield ["PyTorch", f"{rate:,.0f}"]


def _limit_lines(document: dict[str, Any]) -> Iterator[str]:
    verdicts: dict[tuple[str, str], list[str]] = {}
    for name, title in _EPOCHS.items():
        if limit := document[name] and document[name]["limit"]:
            what = _KINDS[limit["kind"]] + (f", above all {limit['step']}" if limit["step"] else "")
            verdicts.setdefault((what, limit["cure"]), []).append(title)
    for (what, cure), titles in verdicts.items():
        yield f"limit of {' and '.join(titles)}: {what}"
        yield f"  cure: {cure}"


def _lines(document: dict[str, Any]) -> Iterator[str]:
    first, torch = document["first_epoch"], document["torch"]
    yield (
        f"{counted(document['samples'], 'sample')} of {', '.join(document['fields'])} under "
        f"{document['transform']}, in batches of {document['batch_size']:,} on "
        f"{counted(document['threads'], 'thread')}"
    )
    yield from ("", *table(_rate_rows(document)), "", *_limit_lines(document), "")
    if steps := [f"{step['name']} {step['microseconds']:,}" for step in document["steps"]]:
        yield f"microseconds a sample: {', '.join(steps)}"
    if first["samples"]:
        yield f"first batch: after {first['first_batch_seconds']:.2f} s, counted in the first rate"
    if "skipped" in torch:
        yield f"PyTorch: not measured: {torch['skipped']}"
    else:
        yield f"PyTorch: a DataLoader with {counted(torch['workers'], 'worker')}, {torch['setup']}"
    if 0 < first["samples"] < document["samples"]:
        yield (
            f"Later epochs repeated the {first['samples']:,} samples that the first reached. If "
            "the data outgrows memory or the cache, storage stays as slow as in the first."
        )
