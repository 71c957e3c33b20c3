"""The two datasets, as arrays that every side can store."""

import gzip
import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from bench.job import SIZE, BenchError
from bench.sources import Photo

Array = NDArray[Any]
Rows = slice | Array
Pair = tuple[Array, Array]  # images and labels

FASHION, PHOTOS = "Fashion-MNIST", "photos"
DATASETS = (FASHION, PHOTOS)
# Hub's batches of 7,000 are tenths of Fashion-MNIST.
BATCHES = 10
PHOTO_COUNT = 700
QUICK_SHARE = 10
IMAGES_HEADER, LABELS_HEADER = 16, 8


@dataclass(frozen=True)
class Data:
    name: str
    images: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def batch(self) -> int:
        return len(self) // BATCHES

    def slices(self, size: int) -> list[slice]:
        return [slice(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def check(self, side: str, rows: Rows, got: Pair) -> None:
        if not all(map(np.array_equal, got, (self.images[rows], self.labels[rows]))):
            raise BenchError(f"what {side} read of {self.name} differs from the source")


def load(scratch: str, name: str) -> Data:
    with np.load(Path(scratch, f"{name}.npz")) as arrays:
        return Data(name, arrays["images"], arrays["labels"])


def save(scratch: Path, fashion: Path, photos: list[Photo], quick: bool) -> dict[str, Any]:
    """Leaves both datasets for `load`, and describes them."""
    share = QUICK_SHARE if quick else 1
    made = {FASHION: _fashion(fashion, share), PHOTOS: _crops(photos, PHOTO_COUNT // share)}
    for name, (images, labels) in made.items():
        np.savez(scratch / f"{name}.npz", images=images, labels=labels.astype(np.int64))
    return {name: {"shape": pair[0].shape, "bytes": pair[0].nbytes} for name, pair in made.items()}


def _fashion(folder: Path, share: int) -> Pair:
    def read(kind: str, header: int) -> Array:
        files = [folder / f"{part}-{kind}-ubyte.gz" for part in ("train", "t10k")]
        if not all(file.exists() for file in files):
            raise BenchError(
                f"{folder} lacks Fashion-MNIST's four gzipped files; install Debian's "
                "dataset-fashion-mnist, or name their folder with --fashion"
            )
        return np.frombuffer(b"".join(gzip.decompress(f.read_bytes())[header:] for f in files), "B")

    labels = read("labels-idx1", LABELS_HEADER)
    count = len(labels) // share // BATCHES * BATCHES
    return read("images-idx3", IMAGES_HEADER).reshape(-1, 28, 28)[:count], labels[:count]


def _crops(photos: list[Photo], count: int) -> Pair:
    """A photo that is used again is cropped elsewhere, so that no two samples are equal."""
    rng = np.random.default_rng(0)
    images = np.empty((count, SIZE, SIZE, 3), np.uint8)
    for number, photo in enumerate(photos[:count]):
        picture = Image.open(io.BytesIO(photo.read())).convert("RGB")
        pixels = np.asarray(ImageOps.fit(picture, (SIZE * 3 // 2,) * 2, Image.Resampling.BILINEAR))
        for sample in range(number, count, len(photos)):
            top, left = rng.integers(SIZE // 2, size=2)
            images[sample] = pixels[top : top + SIZE, left : left + SIZE]
    return images, np.arange(count) % len(photos)
