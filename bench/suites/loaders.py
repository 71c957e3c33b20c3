"""Stoker beside other loaders."""

from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any

from bench import chart, process, report, same_work, timing
from bench.job import BATCH_SIZE, DEFAULT_RECIPES, RANDAUGMENT, RECIPES, BenchError, Job
from bench.loaders import BASELINE, LOADERS, ON_EVERY_RECIPE, SUBJECT
from bench.options import Options
from bench.prepare import Prepared
from bench.process import Result
from bench.suites import loaders_page

# By recipe, then by loader.
Rows = dict[str, dict[str, Result]]
Rounds = dict[str, dict[str, list[Result]]]


def run(options: Options) -> None:
    options = _with_recipes(options)
    data = options.dataset()
    if unknown := set(options.loaders or ()) - set(LOADERS):
        raise BenchError(f"{', '.join(unknown)} runs only in the cloud suite")
    names = [name for name in LOADERS if name in (options.loaders or LOADERS)]
    checks = _check(names, options, data)
    rounds, warm = _run_rounds(options, data, checks)
    rows = {recipe: _rows(recipe, rounds[recipe], checks) for recipe in options.recipes}
    results = {
        "images": data.images,
        "distinct_photos": len(data.photos),
        "batch_size": BATCH_SIZE,
        "page_cache_warm": warm,
        "setups": {name: LOADERS[name].setup for name in names},
        "recipes": rows,
    }
    chart.draw(rows, len(options.cores), options.out / f"{options.name}.svg")
    report.publish("loaders", options, results, loaders_page.parts(results))


def _with_recipes(options: Options) -> Options:
    """Settles the recipes, and the loaders and the page that go with them."""
    named = options.recipes or DEFAULT_RECIPES
    if unknown := [recipe for recipe in named if recipe not in RECIPES]:
        raise BenchError(f"no recipe is called {unknown[0]}; there are {', '.join(RECIPES)}")
    recipes = [recipe for recipe in RECIPES if recipe in named]
    if RANDAUGMENT not in recipes:
        return replace(options, recipes=recipes, name=options.name or "loaders")
    loaders = options.loaders or [SUBJECT, BASELINE]
    if len(recipes) > 1 or not set(loaders) <= {SUBJECT, BASELINE}:
        raise BenchError(f"{RANDAUGMENT} runs by itself, for the loaders {SUBJECT} and {BASELINE}")
    return replace(options, recipes=recipes, loaders=loaders, name=options.name or RANDAUGMENT)


def _check(names: list[str], options: Options, data: Prepared) -> Rows:
    if options.recipes == [RANDAUGMENT]:
        # Its random colours and warps would hide what the probes look for.
        return {name: {RANDAUGMENT: {"same_work": True, "reason": ""}} for name in names}
    report.progress("checking what work each loader does")
    size = same_work.typical_size(data.photos)
    return same_work.check(names, options.recipes, size, options.cores)


def _run_rounds(options: Options, data: Prepared, checks: Rows) -> tuple[Rounds, bool]:
    rounds: Rounds = {recipe: defaultdict(list) for recipe in options.recipes}
    running = (name for recipe in rounds for name in _contenders(recipe, options, checks))
    layouts = {LOADERS[name].layout for name in running}
    warm = True
    for turn in range(options.rounds):
        for layout in layouts:
            warm &= data.warm(layout)
        for recipe in options.recipes:
            for name in report.rotated(_contenders(recipe, options, checks), turn):
                result = _measure(name, recipe, options, data)
                rounds[recipe][name].append(result)
                outcome = result.get("error") or f"{_rate(result, 'later'):,.0f} images/s"
                report.progress(f"round {turn + 1}, {recipe}, {LOADERS[name].title}: {outcome}")
    return rounds, warm


def _contenders(recipe: str, options: Options, checks: Rows) -> list[str]:
    names = [name for name in checks if "error" not in checks[name][recipe]]
    if options.full or options.loaders or recipe == "train":
        return names
    return [name for name in names if name in ON_EVERY_RECIPE]


def _measure(name: str, recipe: str, options: Options, data: Prepared) -> Result:
    threads = len(options.cores)
    # A peer keeps nothing between epochs, so the steady stretch of one can stand for the next.
    has_steady = timing.steady_batches(data.images, threads, BATCH_SIZE) is not None
    epochs = 1 if has_steady and name != SUBJECT and not options.full else 2
    entry = LOADERS[name]
    job = Job(name, recipe, data.paths(entry.layout), data.images, threads, epochs, nhwc=entry.nhwc)
    result = process.call("bench.timing:measure", asdict(job), options.cores)
    if "error" in result:
        return result
    return {
        "first": result["epochs"][0],
        "later": result["epochs"][1] if epochs == 2 else result["steady"],
        "epochs": epochs,
        "peak_bytes": result["peak_bytes"],
        "peak_bytes_without_files": result["peak_bytes_without_files"],
    }


def _rows(recipe: str, rounds: dict[str, list[Result]], checks: Rows) -> dict[str, Result]:
    rows = {name: dict(checks[name][recipe]) for name in checks}
    for name, results in rounds.items():
        rows[name] |= report.medians(results) | {"each_round": results}
    for epoch in ("first", "later"):
        _add_ratios(rows, epoch)
    return rows


def _add_ratios(rows: dict[str, Result], epoch: str) -> None:
    timed = {name: row for name, row in rows.items() if epoch in row}
    fastest = _fastest_peer(timed, epoch)
    for row in timed.values():
        if BASELINE in timed:
            row[epoch]["over_baseline"] = _rate(row, epoch) / _rate(timed[BASELINE], epoch)
        if fastest:
            row[epoch]["over_fastest_peer"] = _rate(row, epoch) / _rate(timed[fastest], epoch)
            row[epoch]["fastest_peer"] = fastest


def _fastest_peer(rows: dict[str, Result], epoch: str) -> str | None:
    """The fastest of the peers that do the same work."""
    peers = [
        name
        for name, row in rows.items()
        if name != SUBJECT and epoch in row and row.get("same_work")
    ]
    return max(peers, key=lambda name: _rate(rows[name], epoch), default=None)


def _rate(row: dict[str, Any], epoch: str) -> float:
    return float(row[epoch]["images_per_second"])
