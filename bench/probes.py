"""Made-up photos that show, from a loader's output alone, what the loader did to them."""

import importlib
import io
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bench.job import MEAN, SIZE, STD, BenchError, Job

Size = tuple[int, int]
Levels = NDArray[np.float32]

RAMP_BLUE = 128
QUANTISER = 4
OVERSHOOT = 4


def ramp(size: Size) -> bytes:
    """Red gives a pixel's column and green its row, so a crop says where it came from."""
    red, green = np.meshgrid(np.linspace(0, 255, size[0]), np.linspace(0, 255, size[1]))
    pixels = np.dstack([red, green, np.full_like(red, RAMP_BLUE)])
    return _encode(pixels, quality=98)


def noise(size: Size) -> bytes:
    """The more pixels a resize averages, the less of this noise is left."""
    grey = np.random.default_rng(0).integers(64, 192, (size[1], size[0]))
    return _encode(np.dstack([grey] * 3), quality=90)


def clipping(size: Size) -> bytes:
    """A dark chequerboard whose dark squares decode to far below zero.

    A full decode clips them before any averaging, which brightens the picture. A scaled decode
    averages first, so the picture stays dark.
    """
    rows, columns = np.indices((size[1], size[0]))
    grey = 2 + 60 * ((rows + columns) % 2)
    encoded = _encode(np.dstack([grey] * 3), qtables=[[QUANTISER] * 64])
    # No pixels encode to such values, so the AC quantisers are raised afterwards.
    raised = bytes([QUANTISER] + [QUANTISER * OVERSHOOT] * 63)
    return encoded.replace(bytes([QUANTISER] * 64), raised, 1)


def _encode(pixels: NDArray[Any], **options: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels.round().astype(np.uint8)).save(file, "JPEG", subsampling=0, **options)
    return file.getvalue()


def observe(recipes: list[str], jobs: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Runs one loader over each probe, in the loader's process; returns figures by recipe."""
    observed: dict[str, Any] = {}
    for recipe in recipes:
        by_probe = {name: replace(Job(**job), recipe=recipe) for name, job in jobs.items()}
        try:
            observed[recipe] = _observe_recipe(by_probe)
        except BenchError as error:
            observed[recipe] = {"error": str(error)}
    return {"recipes": observed}


def _observe_recipe(jobs: dict[str, Job]) -> dict[str, float]:
    first, second = _levels(replace(jobs["ramp"], epochs=2))
    windows = [_windows(first), _windows(second)]
    left, right, top, bottom = np.concatenate(windows, axis=1)
    return {
        "width": float(np.abs(right - left).mean()),
        "height": float(np.abs(bottom - top).mean()),
        "wander": float((left + right).std() / 2),
        "flipped": float((right < left).mean()),
        "repeats": float(np.array_equal(np.sort(windows[0]), np.sort(windows[1]))),
        "blue": float(np.median(first[:, 2])),
        "noise": float(_levels(jobs["noise"])[0].std(axis=(2, 3)).mean()),
        "brightness": float(_levels(jobs["clipping"])[0].mean()),
        "large_brightness": float(_levels(jobs["large_clipping"])[0].mean()),
    }


def _windows(levels: Levels) -> Levels:
    """The left, right, top and bottom of each crop of the ramp, as shares of the photo."""
    red, green = levels[:, 0], levels[:, 1]
    edges = [red[:, :, 0], red[:, :, SIZE - 1], green[:, 0], green[:, SIZE - 1]]
    return np.stack([edge.mean(axis=1) for edge in edges]) / 255


def _levels(job: Job) -> list[Levels]:
    """Each epoch's images, with the normalisation undone."""
    epochs = importlib.import_module(f"bench.loaders.{job.loader}").build(job)
    scale = 255 * np.array(STD, np.float32).reshape(3, 1, 1)
    offset = 255 * np.array(MEAN, np.float32).reshape(3, 1, 1)
    axes = (0, 3, 1, 2) if job.nhwc else (0, 1, 2, 3)
    return [
        np.concatenate([np.asarray(each).transpose(axes) * scale + offset for each, _ in epochs()])
        for _ in range(job.epochs)
    ]
