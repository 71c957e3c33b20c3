"""The 57 augmentation recipes of "RGB Input Pipelines", on Stoker and that paper's seven paths."""

import contextlib
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import psutil

from bench import machine, report
from bench.job import BenchError
from bench.options import Options
from bench.recipes import catalogue, coverage, figures, gpu, identity, page, paths
from bench.recipes.cell import Settings, whole_turns
from bench.recipes.run import fill, measurer, missing
from bench.recipes.store import Store, require_one_machine
from bench.recipes.summary import Summary

SEEDS = [137, 138, 139]
QUICK_BATCHES = 6


def run(options: Options) -> None:
    name = options.name or ("recipes-quick" if options.quick else "recipes")
    # Says which cells the page is made of, so that it can be made again after the code changes.
    manifest = options.cells / f"{name}.json"
    if not options.report_only:
        _measure(options, manifest)
    if not manifest.exists():
        raise BenchError(f"{options.cells} holds no run called {name}")
    _report(options, name, json.loads(manifest.read_text()))


def _measure(options: Options, manifest: Path) -> None:
    known = catalogue.recipes(options.catalogue)
    recipes = catalogue.select(known, options.recipes)
    device = gpu.find(options.cores)
    settings = _settings(options, "cuda" if device else "cpu")
    possible = paths.available(settings.device)
    if impossible := [path for path in options.paths or () if path not in possible]:
        raise BenchError(f"{impossible[0]} runs only {'without' if device else 'with'} a GPU")
    data = replace(options, images=settings.images).dataset()
    if others := [photo for photo in data.photos if photo.suffix != ".jpg"]:
        raise BenchError(f"the recipes take only JPEG files, and the data has {others[0].suffix}")
    given = identity.inputs(data.photos, known)
    described = {
        "command": options.command,
        "machine": _machine(options.cores, device),
        "settings": asdict(settings),
        "seeds": list(dict.fromkeys(options.seeds or (SEEDS[:1] if options.quick else SEEDS))),
        "recipes": [recipe.name for recipe in known],
        "common": [recipe.name for recipe in known if recipe.common],
        "distinct_photos": len(data.photos),
        "page_cache_warm": data.warm("folder"),
        "identities": {path: identity.describe(path, settings, given) for path in possible},
    }
    store = Store(options.cells, described["identities"])
    require_one_machine([described["machine"], *(each["machine"] for each in store.records())])
    manifest.parent.mkdir(parents=True, exist_ok=True)
    manifest.write_text(json.dumps(described, indent=1))
    chosen = [path for path in possible if path in (options.paths or possible)]
    with contextlib.ExitStack() as stack:
        measure = measurer(stack, settings, data.paths("folder")[0], options.cores, device)
        cells = missing(store, chosen, recipes, described["seeds"])
        fill(store, cells, measure, described["machine"])


def _settings(options: Options, device: str) -> Settings:
    workers = len(options.cores)
    batches = options.batches or (QUICK_BATCHES if options.quick else page.PAPER_BATCHES)
    return Settings(whole_turns(batches, workers), workers, device, options.quick)


def _machine(cores: list[int], device: dict[str, str] | None) -> dict[str, Any]:
    host = machine.describe(cores)
    del host["versions"]
    gigabytes = round(psutil.virtual_memory().total / 2**30)
    return host | {"memory_gib": gigabytes, "gpu": device and device["name"]}


def _report(options: Options, name: str, described: dict[str, Any]) -> None:
    records = Store(options.cells, described["identities"]).records()
    require_one_machine([described["machine"], *(record["machine"] for record in records)])
    summary = Summary(
        records,
        list(described["identities"]),
        described["recipes"],
        described["common"],
        described["seeds"],
    )
    if not summary.records:
        raise BenchError(f"the run called {name} has no cells yet")
    claims = coverage.claims(catalogue.census(options.catalogue))
    drawn = figures.draw(summary, page.label(described), options.out, name)
    document = described | summary.document() | {"coverage": coverage.counts(claims)}
    parts = page.parts(described, summary, drawn, coverage.parts(claims))
    report.write(options.out, name, document, parts)
