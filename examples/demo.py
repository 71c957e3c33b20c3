"""Loads photos with the usual ImageNet training recipe, prints the rate, and draws one batch."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

import stoker
from stoker import transforms as T

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
BATCH_SIZE = 64
SECONDS = 3
COLUMNS, ROWS, GAP = 8, 4, 4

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


def make_loader(data: stoker.Dataset) -> stoker.Loader:
    recipe = [
        T.RandomResizedCrop(224),
        T.RandomHorizontalFlip(),
        T.ToTensor(),
        T.Normalize(MEAN, DEVIATION),
    ]
    return stoker.Loader(
        data, BATCH_SIZE, fields=("image",), transform=T.Compose(recipe), shuffle=True
    )


def measure_rate(loader: stoker.Loader) -> float:
    """Images a second, over as many epochs as fit."""
    count = 0
    start = time.perf_counter()
    while True:
        for (images,) in loader:
            count += len(images)
            if (elapsed := time.perf_counter() - start) >= SECONDS:
                return count / elapsed


def draw(images: np.ndarray) -> Image.Image:
    """Undoes the normalisation, and lays the batch's first images out in a grid."""
    levels = (images[: COLUMNS * ROWS].transpose(0, 2, 3, 1) * DEVIATION + MEAN) * 255
    step = images.shape[-1] + GAP
    columns, rows = min(len(levels), COLUMNS), -(-len(levels) // COLUMNS)
    sheet = Image.new("RGB", (columns * step + GAP, rows * step + GAP), "white")
    for index, pixels in enumerate(levels.round().astype(np.uint8)):
        row, column = divmod(index, COLUMNS)
        sheet.paste(Image.fromarray(pixels), (GAP + column * step, GAP + row * step))
    return sheet


def show(data: stoker.Dataset, out: Path) -> None:
    with make_loader(data) as loader:
        print(loader.explain())
        (images,) = next(iter(loader))
        rate = measure_rate(loader)
        print(f"\n{rate:,.0f} images/s on {loader.threads} threads, as {images.dtype} batches")
    draw(images).save(out)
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
