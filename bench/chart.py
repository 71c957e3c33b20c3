"""The chart of the loaders suite."""

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.loaders import LOADERS, SUBJECT
from bench.process import Result

COLOURS = {
    "Stoker, later epochs": "#d9480f",
    "Stoker, first epoch": "#ffa94d",
    "peer, same work": "#5c677d",
    "peer, different work": "#ced4da",
}
# Text stays text, and a fixed salt keeps the file's identifiers the same from run to run.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "stoker", "font.size": 10}
INCHES_A_BAR = 0.28

Bar = tuple[float, str, str]  # Rate, label and kind.


def draw(recipes: dict[str, dict[str, Result]], cores: int, path: Path) -> None:
    panels = {recipe: bars for recipe, rows in recipes.items() if (bars := _bars(rows))}
    if not panels:
        path.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    heights = [len(bars) for bars in panels.values()]
    with matplotlib.rc_context(STYLE):
        inches = INCHES_A_BAR * sum(heights) + 0.4 * len(panels) + 0.9
        figure = Figure(figsize=(8, inches), layout="constrained")
        grid = figure.subplots(len(panels), sharex=True, squeeze=False, height_ratios=heights)
        for axes, (recipe, bars) in zip(grid[:, 0], panels.items(), strict=True):
            _draw_panel(axes, recipe, bars)
        grid[-1, 0].set_xlabel(f"images a second on {cores} core{'s' * (cores > 1)}")
        kinds = {kind for bars in panels.values() for _, _, kind in bars}
        legend = [Patch(color=COLOURS[kind], label=kind) for kind in COLOURS if kind in kinds]
        figure.legend(handles=legend, loc="outside lower center", ncols=4, frameon=False)
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def _bars(rows: dict[str, Result]) -> list[Bar]:
    bars = []
    for name, row in rows.items():
        if "later" not in row:
            continue
        rate = row["later"]["images_per_second"]
        if name == SUBJECT:
            first = row["first"]["images_per_second"]
            bars.append((rate, "Stoker", "Stoker, later epochs"))
            bars.append((first, "Stoker, first epoch", "Stoker, first epoch"))
        else:
            kind = "peer, same work" if row["same_work"] else "peer, different work"
            bars.append((rate, LOADERS[name].title, kind))
    return sorted(bars)


def _draw_panel(axes: Axes, recipe: str, bars: list[Bar]) -> None:
    rates, labels, kinds = zip(*bars, strict=True)
    drawn = axes.barh(labels, rates, color=[COLOURS[kind] for kind in kinds])
    axes.bar_label(drawn, fmt="{:,.0f}", padding=3)
    axes.set_title(recipe, loc="left", fontweight="bold")
    axes.margins(x=0.1, y=0.02)
    axes.tick_params(length=0, labelbottom=False)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
