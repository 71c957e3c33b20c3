"""Each transform alone, on one thread, beside its counterpart in AlbumentationsX."""

import functools
import io
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from bench import child, nursery, process, report
from bench.job import MEAN, SIZE, STD, BenchError
from bench.options import Options
from bench.process import Result
from bench.recipes import catalogue
from bench.recipes.page import DIFFERENCES

Maker = Callable[[], Any]
Call = Callable[[int], Any]

LIBRARIES = ("Stoker", "AlbumentationsX")
# A round takes turns between the libraries this often, and a turn lasts about this long.
TURNS = 6
SECONDS_A_TURN = 0.015
CALLS_A_CLOCK = 4
SMALLER = 160
NOT_COUNTERPARTS = {"Compose", "Lambda", "RandomOrder"}
# This recipe's size would leave a 224-pixel photo as it is.
RESIZED = {"Resize": {"target_size": SMALLER}}


def _from_recipes(folder: Path) -> Iterator[tuple[str, Maker, Maker]]:
    from bench.recipes.pipelines import albumentationsx, stoker

    for recipe in catalogue.recipes(folder):
        if recipe.name != "RandomCrop224":
            parameters = recipe.parameters | RESIZED.get(recipe.name, {})
            stage = catalogue.Recipe(recipe.name, [recipe.name], parameters)
            tables = (stoker.STAGES, albumentationsx.STAGES)
            yield recipe.name, *(functools.partial(_only, stage, table) for table in tables)


def _only(stage: catalogue.Recipe, table: catalogue.Stages) -> Any:
    return stage.make(table)[stage.name]


def _others() -> Iterator[tuple[str, Maker, Maker | None]]:
    """The transforms of images that no recipe has."""
    import albumentations as A

    from stoker import transforms as T

    yield "RandomCrop", lambda: T.RandomCrop(SMALLER), lambda: A.RandomCrop(SMALLER, SMALLER)
    yield "CenterCrop", lambda: T.CenterCrop(SMALLER), lambda: A.CenterCrop(SMALLER, SMALLER)
    yield "LetterBox", lambda: T.LetterBox((SMALLER, SIZE)), lambda: A.LetterBox((SMALLER, SIZE))
    yield (
        "Normalize",
        lambda: T.Compose([T.ToTensor(), T.Normalize(MEAN, STD)]),
        lambda: A.Normalize(MEAN, STD),
    )
    yield (
        "RandomAffine",
        lambda: T.RandomAffine(25, scale=(1, 1.5), interpolation="bilinear"),
        lambda: A.Affine(scale=(1, 1.5), rotate=(-25, 25), p=1),
    )
    yield (
        "Rotate, bilinear",
        lambda: T.RandomRotation(45, "bilinear"),
        lambda: A.Rotate((-45, 45), p=1),
    )
    yield (
        "RandomBrightnessContrast",
        lambda: T.RandomBrightnessContrast(p=1),
        lambda: A.RandomBrightnessContrast(brightness_by_max=True, p=1),
    )
    yield (
        "HueSaturationValue",
        lambda: T.HueSaturationValue(p=1),
        lambda: A.HueSaturationValue(p=1),
    )
    yield "RandomGrayscale", lambda: T.RandomGrayscale(p=1), lambda: A.ToGray(p=1)
    yield "RandomAdjustSharpness", lambda: T.RandomAdjustSharpness(2, p=1), lambda: A.Sharpen(p=1)
    yield "RandomZoomOut", lambda: T.RandomZoomOut(p=1), None
    yield "RandomResize", lambda: T.RandomResize(SMALLER, 2 * SMALLER), None
    yield "RandomShortestSize", lambda: T.RandomShortestSize([SMALLER, 2 * SMALLER]), None
    yield "ScaleJitter", lambda: T.ScaleJitter((SIZE, SIZE)), None
    for policy in ("RandAugment", "TrivialAugmentWide", "AutoAugment", "AugMix"):
        yield policy, getattr(T, policy), None


def _namesakes(timed: set[str]) -> Iterator[tuple[str, Maker, Maker]]:
    """Whatever else the two libraries have under one name, with the default arguments."""
    import albumentations as A

    from stoker import transforms as T

    for name, kind in vars(T).items():
        ours = isinstance(kind, type) and issubclass(kind, T.Transform)
        if ours and name not in timed | NOT_COUNTERPARTS and hasattr(A, name):
            yield name, functools.partial(kind, p=1), functools.partial(getattr(A, name), p=1)


def measure(photo: str, folder: str) -> Result:
    """One round, in a process of its own."""
    whole = Image.open(io.BytesIO(bytes.fromhex(photo))).convert("RGB")
    image = np.array(ImageOps.fit(whole, (SIZE, SIZE)))
    rows = {}
    timed = set()

    def entries() -> Iterator[tuple[str, Maker, Maker | None]]:
        yield from _from_recipes(Path(folder))
        yield from _others()
        yield from _namesakes(timed | set(rows))

    for name, ours, theirs in entries():
        try:
            transform = ours()
            timed.add(type(transform).__name__)
            calls = [functools.partial(transform, image)]
            calls += [_albumentations_call(theirs(), image)] if theirs else []
            rows[name] = dict(zip(LIBRARIES, _mean_microseconds(calls), strict=False))
        except Exception as error:
            rows[name] = {"error": process.without_paths(child.reason(error))}
    return {"transforms": rows}


def _albumentations_call(transform: Any, image: Any) -> Call:
    from bench.recipes.pipelines.albumentationsx import unmirrored

    transform.set_random_seed(0)
    # A view is only a promise of the work.
    return lambda seed: np.ascontiguousarray(unmirrored(transform(image=image)["image"]))


def _mean_microseconds(calls: list[Call]) -> list[float]:
    """A turn gives a mean, as a call's cost depends on its draws; the median drops bad turns."""
    for call in calls:
        call(0)
    turns: list[list[float]] = [[] for _ in calls]
    seeds = itertools.count()
    for _ in range(TURNS):
        for call, means in zip(calls, turns, strict=True):
            start, count = time.thread_time(), 0
            while (seconds := time.thread_time() - start) < SECONDS_A_TURN:
                for _ in range(CALLS_A_CLOCK):
                    call(next(seeds))
                count += CALLS_A_CLOCK
            means.append(seconds / count * 1e6)
    return [statistics.median(means) for means in turns]


def run(options: Options) -> None:
    arguments = {
        "photo": options.dataset().photos[0].read().hex(),
        "folder": str(options.catalogue.resolve()),
    }
    rounds = [
        process.call(f"{__name__}:measure", arguments, options.cores[:1], nursery.ONE_THREAD)
        for _ in range(options.rounds)
    ]
    if "error" in (merged := report.medians(rounds)):
        raise BenchError(f"the transforms cannot be timed: {merged['error']}")
    rows = merged["transforms"]
    timed = {name: row for name, row in rows.items() if "error" not in row}
    parts = [
        "# Transforms alone",
        f"CPU time of a call from Python on a {SIZE}x{SIZE} uint8 photo, on one thread, with the "
        "libraries taking turns. A row named after a recipe of `python -m bench recipes` has that "
        f"recipe's arguments; Resize and the crops give {SMALLER} pixels a side. A view that "
        "AlbumentationsX returns is copied. Stoker's Normalize also makes the image CHW.",
        _verdict(rows),
        report.table(
            ("transform", *(f"{library}, µs" for library in LIBRARIES), "Stoker's speed"),
            (_row(name, row) for name, row in timed.items()),
        ),
        report.failures(rows),
        "## Where the work differs",
        report.bullets(DIFFERENCES),
    ]
    report.publish("transforms", options, {"transforms": rows}, parts)


def _speed(row: Result) -> float | None:
    ours, theirs = (row.get(library) for library in LIBRARIES)
    return theirs / ours if ours and theirs else None


def _verdict(rows: dict[str, Result]) -> str:
    speeds = {name: speed for name, row in rows.items() if (speed := _speed(row))}
    slower = [name for name, speed in speeds.items() if speed <= 1]
    text = f"Stoker is faster on {len(speeds) - len(slower)} of {len(speeds)} with a counterpart."
    if slower:
        text += f" It is slower on {', '.join(slower)}."
    if failed := sum("error" in row for row in rows.values()):
        text += f" Another {failed} could not be timed."
    return text


def _row(name: str, row: Result) -> list[str]:
    times = [report.cell(row.get(library)) for library in LIBRARIES]
    return [name, *times, report.cell(_speed(row), 2, "x")]
