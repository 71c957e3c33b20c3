"""Other kinds of JPEG, made from the photos."""

import io
import itertools
import random
from collections.abc import Callable, Iterator
from pathlib import Path

from PIL import Image, ImageOps

from bench import prepare, sources
from bench.sources import Photo, Source

Writer = Callable[[list[Photo], Path], None]

LARGE_SIZE = (4000, 3000)
# Smaller than most photos, so that a tile is not enlarged and keeps its detail.
TILE_SIZE = (400, 300)
MOSAICS = 8
THUMBNAIL_SIZE = (32, 32)


def derive(write: Writer, photos: list[Photo], images: int, root: Path) -> Source:
    target = root / f"{prepare.fingerprint(photos)}-{write.__name__}"
    return sources.find(str(prepare.cached(target, lambda folder: write(photos, folder))), images)


def quality_75(photos: list[Photo], folder: Path) -> None:
    for number, image in enumerate(_decoded(photos)):
        image.save(folder / f"photo_{number}.jpg", quality=75, subsampling="4:2:0")


def thumbnails(photos: list[Photo], folder: Path) -> None:
    for number, image in enumerate(_decoded(photos)):
        thumbnail = ImageOps.fit(image, THUMBNAIL_SIZE)
        thumbnail.save(folder / f"photo_{number}.jpg", quality=75, subsampling="4:2:0")


def mosaics(photos: list[Photo], folder: Path) -> None:
    """Twelve megapixels of real detail, saved as a phone would."""
    corners = list(itertools.product(*map(range, (0, 0), LARGE_SIZE, TILE_SIZE)))
    tiles = [ImageOps.fit(image, TILE_SIZE) for image in _decoded(photos[: 2 * len(corners)])]
    generator = random.Random(0)
    for number in range(MOSAICS):
        mosaic = Image.new("RGB", LARGE_SIZE)
        for corner in corners:
            mosaic.paste(generator.choice(tiles), corner)
        mosaic.save(folder / f"photo_{number}.jpg", quality=90, subsampling="4:2:0")


def _decoded(photos: list[Photo]) -> Iterator[Image.Image]:
    return (Image.open(io.BytesIO(photo.read())).convert("RGB") for photo in photos)
