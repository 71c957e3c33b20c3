"""The figures of the recipes suite."""

import math
from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.chart import COLOURS, STYLE
from bench.recipes.paths import BASELINE, FIRST, LATER, PATHS
from bench.recipes.summary import NOT_MEASURED, Summary

# A shade from -1 to 1, or none, and a label.
Tile = tuple[float | None, str]

BAR_COLOURS = {FIRST: COLOURS["Stoker, first epoch"], LATER: COLOURS["Stoker, later epochs"]}
# The heat map's colours are strongest at this ratio and at its inverse.
STRONGEST_RATIO = 10
DARK_SHADE = 0.6
WORDS = {"unsupported": "unsupported", "failed": "FAILED", NOT_MEASURED: NOT_MEASURED}


def draw(summary: Summary, label: str, folder: Path, name: str) -> dict[str, str]:
    """Writes those that have anything to show, and returns their files' names by kind."""
    means = {path: mean for path in summary.paths if (mean := summary.mean_ratio(path))}
    plans: dict[str, tuple[int, float, Callable[[Axes], str]]] = {
        "mean": (len(means), 0.32, lambda axes: _means(axes, means, len(summary.common))),
        "heat": (len(summary.recipes), 0.2, lambda axes: _heat_map(axes, summary)),
        "wins": (len(summary.paths), 0.4, lambda axes: _wins(axes, summary)),
    }
    folder.mkdir(parents=True, exist_ok=True)
    drawn = {}
    for kind, (rows, inches_a_row, plot) in plans.items():
        file = folder / f"{name}-{kind}.svg"
        file.unlink(missing_ok=True)
        if not rows:
            continue
        with matplotlib.rc_context(STYLE):
            figure = Figure(figsize=(9, 1.3 + inches_a_row * rows), layout="constrained")
            figure.suptitle(f"{plot(figure.subplots())}\n{label}", fontsize=10)
            figure.savefig(file, metadata={"Date": None, "Creator": None})
        drawn[kind] = file.name
    return drawn


def _means(axes: Axes, means: dict[str, float], recipes: int) -> str:
    paths = sorted(means, key=means.__getitem__)
    colours = [BAR_COLOURS.get(path, COLOURS["peer, same work"]) for path in paths]
    titles = [PATHS[path].title for path in paths]
    bars = axes.barh(titles, [means[path] for path in paths], color=colours)
    axes.bar_label(bars, fmt="{:.2f}x", padding=3)
    axes.margins(x=0.1, y=0.02)
    axes.tick_params(length=0, labelbottom=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    return f"Mean ratio to {PATHS[BASELINE].title} over the {recipes} common recipes"


def _heat_map(axes: Axes, summary: Summary) -> str:
    def tile(recipe: str, path: str) -> Tile:
        outcome, ratio = summary.outcome(path, recipe), summary.ratio(path, recipe)
        if outcome.rate is None:
            return None, WORDS[outcome.status]
        return math.log(ratio, STRONGEST_RATIO) if ratio else None, f"{outcome.rate:,.0f}"

    tiles = [[tile(recipe, path) for path in summary.paths] for recipe in summary.recipes]
    _grid(axes, tiles, summary.recipes, summary.paths)
    return f"Images a second: red is faster than {PATHS[BASELINE].title}, and blue slower"


def _wins(axes: Axes, summary: Summary) -> str:
    def tile(path: str, other: str) -> Tile:
        won, shared = summary.wins(path, other)
        if path == other or not shared:
            return None, ""
        return 0.8 * (2 * won / shared - 1), f"{won} of {shared}"

    tiles = [[tile(path, other) for other in summary.paths] for path in summary.paths]
    _grid(axes, tiles, [PATHS[path].title for path in summary.paths], summary.paths)
    return "Recipes on which the row is faster than the column, of those that both run"


def _grid(axes: Axes, tiles: list[list[Tile]], rows: list[str], paths: list[str]) -> None:
    shades = [[math.nan if shade is None else shade for shade, _ in row] for row in tiles]
    # An embedded picture would be blurred by some viewers of SVG.
    edges = ([index - 0.5 for index in range(len(side) + 1)] for side in (paths, rows))
    axes.pcolormesh(*edges, shades, cmap="RdBu_r", vmin=-1, vmax=1)
    axes.invert_yaxis()
    for y, row in enumerate(tiles):
        for x, (shade, text) in enumerate(row):
            colour = "grey" if shade is None else "white" if abs(shade) > DARK_SHADE else "black"
            axes.text(x, y, text, color=colour, ha="center", va="center", fontsize=8)
    titles = [PATHS[path].title.replace(", ", ",\n") for path in paths]
    axes.set_xticks(range(len(paths)), titles, fontsize=8)
    axes.set_yticks(range(len(rows)), rows, fontsize=8)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
