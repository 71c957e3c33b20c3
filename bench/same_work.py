"""Decides whether a loader does a recipe's work, by comparing its probes with the baseline's."""

import io
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from PIL import Image

from bench import probes, process
from bench.job import Job
from bench.loaders import BASELINE, LOADERS
from bench.prepare import Prepared
from bench.sources import Photo, Source

PROBE_BATCH = 16
LARGE = (2000, 1500)
SIZES_SAMPLED = 101

# Each is several standard errors of the random recipes at the numbers of images below.
WINDOW_TOLERANCE = 0.08
FLIP_TOLERANCE = 0.25
NOISE_TOLERANCE = 0.15
LEVEL_TOLERANCE = 4


def typical_size(photos: list[Photo]) -> probes.Size:
    """The size of the median photo, reduced to where probing stays quick."""
    sample = photos[:: max(len(photos) // SIZES_SAMPLED, 1)]
    sizes = [Image.open(io.BytesIO(photo.read())).size for photo in sample]
    width, height = sorted(sizes, key=lambda size: size[0] * size[1])[len(sizes) // 2]
    shrink = min(max(LARGE) / max(width, height), 1)
    return round(width * shrink), round(height * shrink)


def check(
    loaders: list[str], recipes: list[str], size: probes.Size, cores: list[int]
) -> dict[str, dict[str, Any]]:
    """By loader and recipe: `same_work`, `reason` and `observed`, or `error`."""
    with tempfile.TemporaryDirectory(prefix="stoker-bench-") as scratch:
        sets = _probe_sets(Path(scratch), size)
        observed = {name: _observe(name, recipes, sets, cores) for name in {BASELINE, *loaders}}
    return {
        name: {
            recipe: judge(observed[name][recipe], observed[BASELINE][recipe]) for recipe in recipes
        }
        for name in loaders
    }


def judge(seen: dict[str, Any], expected: dict[str, Any]) -> dict[str, Any]:
    if "error" in seen:
        return seen
    if "error" in expected:
        return {"same_work": False, "reason": "unchecked, as the baseline did not run"}
    differences = _differences(seen, expected)
    reason = "; ".join(differences)
    # This spares it work on a few photos only, which is too little to leave it out of the ratios.
    if not differences and _darker(seen, expected, "large_brightness"):
        reason = "decodes photos much larger than the median at a reduced scale"
    return {"same_work": not differences, "reason": reason, "observed": seen}


def _differences(seen: dict[str, float], expected: dict[str, float]) -> list[str]:
    def differs(name: str, tolerance: float) -> bool:
        return abs(seen[name] - expected[name]) > tolerance

    other_window = differs("width", WINDOW_TOLERANCE) or differs("height", WINDOW_TOLERANCE)
    scaled = _darker(seen, expected, "brightness")
    findings = {
        f"keeps {seen['width']:.0%} by {seen['height']:.0%} of a photo where the recipe keeps "
        f"{expected['width']:.0%} by {expected['height']:.0%}": other_window,
        "places its crops differently": differs("wander", WINDOW_TOLERANCE),
        f"flips {seen['flipped']:.0%} of the images": differs("flipped", FLIP_TOLERANCE),
        "serves the same pixels every epoch": seen["repeats"] > expected["repeats"],
        "normalises differently": differs("blue", LEVEL_TOLERANCE),
        "decodes JPEG at a reduced scale": scaled,
        "resizes without antialiasing": seen["noise"] > expected["noise"] * (1 + NOISE_TOLERANCE),
    }
    return [finding for finding, found in findings.items() if found]


def _darker(seen: dict[str, float], expected: dict[str, float], name: str) -> bool:
    return seen[name] < expected[name] - LEVEL_TOLERANCE


def _probe_sets(scratch: Path, size: probes.Size) -> dict[str, Prepared]:
    contents = {
        "ramp": (probes.ramp(size), 128),
        "noise": (probes.noise(size), 128),
        "clipping": (probes.clipping(size), 32),
        "large_clipping": (probes.clipping(LARGE), PROBE_BATCH),
    }
    sets = {}
    for name, (encoded, images) in contents.items():
        path = scratch / f"{name}.jpg"
        path.write_bytes(encoded)
        sets[name] = Prepared(Source([Photo(path, name)], {}), images, scratch, quiet=True)
    return sets


def _observe(
    loader: str, recipes: list[str], sets: dict[str, Prepared], cores: list[int]
) -> dict[str, Any]:
    entry = LOADERS[loader]
    job = Job(loader, "", [], 0, 1, 1, PROBE_BATCH, nhwc=entry.nhwc)
    jobs = {
        name: asdict(replace(job, paths=data.paths(entry.layout), images=data.images))
        for name, data in sets.items()
    }
    arguments = {"recipes": recipes, "jobs": jobs}
    result = process.call("bench.probes:observe", arguments, cores)
    return dict.fromkeys(recipes, result) if "error" in result else dict(result["recipes"])
