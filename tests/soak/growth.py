"""Ten times the work may cost ten times the CPU and the memory, and no more."""

import functools
import json
import shutil
import time
from pathlib import Path

import numpy as np
from PIL import Image

import stoker
from samples import encode, picture, pillow_decode, pillow_resize
from soak.corpus import KINDS, TINY, Corpus
from soak.endurance import Usage
from soak.scenario import MEBIBYTE, in_child, scenario, status_bytes, use_cache
from stoker import transforms as T

FACTOR = 10
# Caches favour the smaller run, and clocks are noisy. A quadratic cost would show as 100.
MOST_GROWTH = 20
# Smaller costs are noise, and count as this much.
LEAST_COSTS = (0.01, 2 * MEBIBYTE)


def cost_of(action, cache):
    """The CPU's seconds and the peak of further memory, with an empty cache."""

    def measure():
        shutil.rmtree(use_cache(cache), ignore_errors=True)
        Usage.now()
        Path("/proc/self/clear_refs").write_text("5")  # which forgets the peak
        start, before = time.process_time(), status_bytes("VmRSS")
        action()
        return json.dumps([time.process_time() - start, status_bytes("VmHWM") - before])

    return np.maximum(json.loads(in_child(measure, 300)), LEAST_COSTS)


def check_growth(run, makers):
    """Each maker takes a folder and a factor, and gives the work."""
    ratios = {}
    for name, make in makers.items():
        usual, larger = (make(run.folder / name / str(each), each) for each in (1, FACTOR))
        usual()  # for the imports
        costs = [cost_of(each, run.folder / "cache") for each in (usual, larger)]
        ratios[name] = costs[1] / costs[0]
        print(name, costs)
        assert max(ratios[name]) < MOST_GROWTH, f"{name} grew by {ratios[name]}"
        shutil.rmtree(run.folder / name)
    worst = (max(ratios, key=lambda name, at=at: ratios[name][at]) for at in range(2))
    return "at most " + " and ".join(
        f"{ratios[name][at]:.1f} times the {what} ({name})"
        for at, (what, name) in enumerate(zip(("CPU", "memory"), worst, strict=True))
    )


def epoch_of(kind, count, per_file, folder, factor):
    corpus = Corpus.write(kind, folder, count * factor, TINY, per_file or count * factor)
    return functools.partial(corpus.check_epoch, batch_size=64)


@scenario
def more_samples(run):
    """From 5,000 samples in one file to 50,000, opening and an epoch grow with the work."""
    counts = {kind: run.scaled(50 if kind == "video" else 5000, 10) for kind in KINDS}
    makers = {kind: functools.partial(epoch_of, kind, counts[kind], None) for kind in KINDS}
    return check_growth(run, makers)


@scenario
def more_shards(run):
    """So they do from 200 files of two samples to 2,000."""
    kinds = ("tar", "gzip", "remote", "parquet", "arrow", "zarr")
    count = run.scaled(400, 10)
    return check_growth(run, {kind: functools.partial(epoch_of, kind, count, 2) for kind in kinds})


def resizing(format, options, pixels, folder, factor):
    folder.mkdir(parents=True)
    side = round((pixels * factor) ** 0.5)
    enlarged = Image.fromarray(picture(300, 300)).resize((side, side))
    file = encode(np.asarray(enlarged), format, **options)
    expected = pillow_resize(pillow_decode(file), 224, 224)

    def work():
        # With two threads, the peak would depend on how their work happens to overlap.
        data, resize = stoker.open({"image": [file] * 4}), T.Resize((224, 224))
        with stoker.Loader(data, 2, fields=("image",), transform=resize, threads=1) as loader:
            assert all((images == expected).all() for (images,) in loader)

    return work


@scenario
def more_pixels(run):
    """So do decoding and resizing, from one megapixel to ten."""
    formats = {
        "JPEG": ("JPEG", {}),
        "progressive JPEG": ("JPEG", {"progressive": True}),
        "PNG": ("PNG", {"compress_level": 1}),
        "WebP": ("WEBP", {"method": 0}),
        "TIFF": ("TIFF", {}),
    }
    pixels = run.scaled(10**6, 10**5)
    makers = {name: functools.partial(resizing, *each, pixels) for name, each in formats.items()}
    return check_growth(run, makers)
