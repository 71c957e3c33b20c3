"""Clips of video, beside a DataLoader with torchcodec or decord."""

from pathlib import Path

from bench import process, report
from bench.job import BenchError
from bench.options import SHARED_DATA, Options
from bench.process import Result
from bench.video.data import FORMS, prepare

ORIGINAL = SHARED_DATA / "formats" / "video" / "bbb_800x640_768kbps_30fps_avc_pyramid_3b.mp4"
# With "scaled", the library scales each frame as it converts it, which gives other pixels.
SIDES = {
    "train": ("Stoker", "torchcodec", "decord"),
    "resize": ("Stoker", "torchcodec,scaled", "decord,scaled"),
}

_METHOD = """\
Clips a second: 16 frames from a random start, to 224x224, in batches of 8, in a second epoch.
*Train* is `RandomResizedCrop`, a flip and `Normalize`, to float32. *Resize* only scales, and stays
uint8; there the peers let FFmpeg scale while it converts the colours, and Stoker resizes as Pillow
does. The peers run in a DataLoader with a persistent worker for each core and one FFmpeg thread in
each; torchcodec seeks approximately, which is its faster way."""


def _measure(options: Options, folders: dict[str, Path], recipe: str) -> dict[str, Result]:
    rounds: dict[str, dict[str, list[Result]]] = {form: {} for form in folders}
    for turn in range(options.rounds):
        for form, folder in folders.items():
            report.progress(f"{recipe}, round {turn + 1}: {form}")
            for name in report.rotated(SIDES[recipe], turn):
                job = {"folder": str(folder), "stride": FORMS[form].stride, "recipe": recipe}
                result = process.call(
                    "bench.video.loaders:measure", {"name": name, **job}, options.cores
                )
                rounds[form].setdefault(name.partition(",")[0], []).append(result)
    return {
        form: {name: report.medians(results) for name, results in sides.items()}
        for form, sides in rounds.items()
    }


def _line(form: str, row: Result) -> list[str]:
    process.require(row["Stoker"])
    ours, *theirs = (row[name].get("images_per_second") for name in SIDES["train"])
    best = max(filter(None, theirs), default=None)
    title = f"{form}, {FORMS[form].frames} frames, stride {FORMS[form].stride}"
    rates = (report.cell(rate, 1) for rate in (ours, *theirs))
    return [title, *rates, report.cell(best and ours / best, 2, "x")]


def run(options: Options) -> None:
    original = Path(options.data or ORIGINAL)
    if not original.is_file():
        raise BenchError("name a short video with --data (or `make bench DATA=...`)")
    folders = {name: prepare(original, form, options.prepared) for name, form in FORMS.items()}
    results = {recipe: _measure(options, folders, recipe) for recipe in options.recipes or SIDES}
    source = "a given video" if options.data else "Big Buck Bunny (Blender Foundation, CC BY 3.0)"
    parts = ["# Video", _METHOD, f"The videos are cut from {source}."]
    for recipe, rows in results.items():
        header = (recipe, *SIDES["train"], "over the faster")
        parts.append(report.table(header, (_line(*each) for each in rows.items())))
        parts.append(report.failures({name: row[name] for row in rows.values() for name in row}))
    report.publish("video", options, results, parts)
