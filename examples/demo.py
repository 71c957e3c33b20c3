"""Loads photos with the usual ImageNet training recipe, prints the rate, and draws one batch.

It is made of parts of `stoker bench` and `stoker preview`.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

from PIL import Image

import stoker
from stoker._cli.levels import viewable
from stoker._cli.recipes import DEFAULT_SIZE, make_recipe
from stoker._cli.sheet import Tile, draw_sheet
from stoker._cli.timing import Run

BATCH_SIZE = 64
SECONDS = 3
SHOWN = 30

SAMPLES = (
    "astronaut.png",
    "chelsea.png",
    "coffee.png",
    "hubble_deep_field.jpg",
    "ihc.png",
    "motorcycle_left.png",
    "retina.jpg",
    "rocket.jpg",
)
REPEATS = 256


def open_samples(source: Path, folder: Path) -> stoker.Dataset:
    """Saves scikit-image's photos as ImageNet's are stored: JPEGs of 500 pixels at most."""
    paths = [str(folder / f"{Path(name).stem}.jpg") for name in SAMPLES]
    for name, path in zip(SAMPLES, paths, strict=True):
        photo = Image.open(source / name).convert("RGB")
        photo.thumbnail((500, 500))
        photo.save(path, quality=90)
    print(f"{len(paths)} of scikit-image's photos as 500-pixel JPEGs, each listed {REPEATS} times")
    return stoker.open({"image": paths * REPEATS})


def show(data: stoker.Dataset, out: Path) -> None:
    with stoker.Loader(
        data,
        BATCH_SIZE,
        fields=("image", "index"),
        transform=make_recipe("train"),
        shuffle=True,
    ) as loader:
        print(loader.explain())
        images, _ = next(iter(loader))
        run = Run()
        run.take(itertools.chain.from_iterable(itertools.repeat(loader)), SECONDS)
        rate = run.steady_rate()
        print(f"\n{rate:,.0f} images/s on {loader.threads} threads, as {images.dtype} batches")
    tiles = [Tile(pixels) for pixels in viewable(images[:SHOWN], loader._programs[0])]
    draw_sheet(tiles, DEFAULT_SIZE).save(out)
    print(f"The start of one augmented batch is in {out}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--data", help="an image folder, or tar shards as a path or pattern")
    source.add_argument("--samples", type=Path, help="the folder skimage/data of scikit-image")
    parser.add_argument("--out", type=Path, default=Path("demo.png"), help="the picture to write")
    arguments = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            if arguments.samples:
                show(open_samples(arguments.samples, Path(folder)), arguments.out)
            else:
                show(stoker.open(arguments.data), arguments.out)
    except (OSError, ValueError, stoker.BadSampleError) as error:
        sys.exit(f"demo: {error}")


if __name__ == "__main__":
    main()
