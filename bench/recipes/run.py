"""Measures the cells that a run lacks."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from bench import report
from bench.nursery import Nursery
from bench.process import Result
from bench.recipes import gpu
from bench.recipes.catalogue import Recipe
from bench.recipes.cell import Settings
from bench.recipes.paths import PATHS
from bench.recipes.store import Store

Measure = Callable[[str, Recipe, int], Result]

# A cell that is slower than this has hung.
START_SECONDS = 120
WORKER_SECONDS_AN_IMAGE = 2


def missing(
    store: Store, paths: list[str], recipes: list[Recipe], seeds: list[int]
) -> list[tuple[str, Recipe, int]]:
    """A recipe's paths run next to each other, so that a machine's drift cancels in ratios."""
    return [
        (path, recipe, seed)
        for round_number, seed in enumerate(seeds)
        for number, recipe in enumerate(recipes)
        for path in report.rotated(paths, round_number + number)
        if not store.has(path, recipe.name, seed)
    ]


def fill(
    store: Store, cells: list[tuple[str, Recipe, int]], measure: Measure, machine: dict[str, Any]
) -> None:
    for number, (path, recipe, seed) in enumerate(cells, 1):
        result = measure(path, recipe, seed)
        if "error" in result:
            result = {"status": "failed", "reason": result["error"]}
        now = datetime.now(UTC).isoformat(timespec="seconds")
        names = {"path": path, "recipe": recipe.name, "seed": seed}
        store.add(names | result | {"measured": now, "machine": machine})
        place = f"{number}/{len(cells)} {recipe.name}, {PATHS[path].title}, seed {seed}"
        report.progress(f"{place}: {_outcome(result)}")


def measurer(
    stack: contextlib.ExitStack,
    settings: Settings,
    folder: str,
    cores: list[int],
    device: dict[str, str] | None,
) -> Measure:
    """Measures each cell in a new process. The stack owns the processes that fork those."""
    seconds = START_SECONDS + WORKER_SECONDS_AN_IMAGE * settings.images // settings.workers

    @functools.cache
    def nursery(module: str) -> Nursery:
        # Any path needs torch for a GPU, and importing it takes longer than a cell.
        return stack.enter_context(Nursery(module, cores, *["torch"] * bool(device)))

    def measure(path: str, recipe: Recipe, seed: int) -> Result:
        entry = PATHS[path]
        arguments = {
            "module": entry.module,
            "variant": entry.variant,
            "recipe": asdict(recipe),
            "seed": seed,
            "settings": asdict(settings),
            "folder": folder,
        }
        with gpu.sampling_memory(device) as memory:
            result = nursery(entry.module).call("bench.recipes.cell:measure", arguments, seconds)
        return result | memory

    return measure


def _outcome(result: Result) -> str:
    if result["status"] == "ok":
        return f"{result['images_per_second']:,.0f} images/s"
    return f"{result['status']}: {result['reason']}"
