"""Clips of video, beside a DataLoader with torchcodec or decord."""

from pathlib import Path

from bench import process, report
from bench.job import BenchError
from bench.options import SHARED_DATA, Options
from bench.process import Result
from bench.video.data import FORMS, prepare

ORIGINAL = SHARED_DATA / "formats" / "video" / "bbb_800x640_768kbps_30fps_avc_pyramid_3b.mp4"
SIDES = ("Stoker", "torchcodec", "decord")
RECIPES = ("train", "resize")

_METHOD = """\
Clips a second: 16 frames from a random start, to 224x224, in batches of 8, over an epoch that
follows two untimed batches. *Train* is `RandomResizedCrop`, a flip and `Normalize`, to float32.
*Resize* only scales, and stays uint8;
there the peers let FFmpeg scale while it converts the colours, and Stoker resizes as Pillow
does. The peers run in a DataLoader with a persistent worker for each core and one FFmpeg thread in
each; torchcodec seeks approximately, which is its faster way."""


def _measure(options: Options, form: str, folder: Path, recipes: list[str]) -> Result:
    job = {"folder": str(folder), "stride": FORMS[form].stride, "recipes": recipes}
    rounds: dict[str, list[Result]] = {name: [] for name in SIDES}
    for turn in range(options.rounds):
        report.progress(f"{form}, round {turn + 1}")
        for name in report.rotated(SIDES, turn):
            arguments = {"name": name, **job}
            rounds[name].append(
                process.call("bench.video.loaders:measure", arguments, options.cores)
            )
    return {name: report.medians(results) for name, results in rounds.items()}


def _line(form: str, row: Result, recipe: str) -> list[str]:
    process.require(row["Stoker"])
    ours, *theirs = (row[name].get(recipe, {}).get("images_per_second") for name in SIDES)
    best = max(filter(None, theirs), default=None)
    title = f"{form}, {FORMS[form].frames} frames, stride {FORMS[form].stride}"
    rates = (report.cell(rate, 1) for rate in (ours, *theirs))
    return [title, *rates, report.cell(best and ours / best, 2, "x")]


def run(options: Options) -> None:
    original = Path(options.data or ORIGINAL)
    if not original.is_file():
        raise BenchError("name a short video with --data (or `make bench DATA=...`)")
    folders = {name: prepare(original, form, options.prepared) for name, form in FORMS.items()}
    recipes = options.recipes or list(RECIPES)
    results = {form: _measure(options, form, folder, recipes) for form, folder in folders.items()}
    source = "a given video" if options.data else "Big Buck Bunny (Blender Foundation, CC BY 3.0)"
    parts = ["# Video", _METHOD, f"The videos are cut from {source}."]
    for recipe in recipes:
        lines = (_line(form, row, recipe) for form, row in results.items())
        parts.append(report.table((recipe, *SIDES, "over the faster"), lines))
    parts += (report.failures(row) for row in results.values())
    report.publish("video", options, results, parts)
