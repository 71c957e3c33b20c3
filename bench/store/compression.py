"""Encoding PNG, beside Pillow."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, features

from bench.process import Result
from bench.store import data as datasets
from bench.store.contest import Stopwatch, contest
from bench.store.data import Array
from bench.store.sides import SUBJECT

ENCODED_BYTES = 6 << 20
PILLOW, PILLOW_FASTEST = "Pillow", "Pillow, `compress_level=1`"
ALL_THREADS = "Stoker, all cores, as the store does"

Encoder = Callable[[Array], list[bytes]]


def _pillow(image: Array, **options: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG", **options)
    return file.getvalue()


def _encoders(cores: int) -> dict[str, Encoder]:
    import stoker
    from stoker._encode import encode_images

    return {
        SUBJECT: lambda images: [stoker.encode(image, "png") for image in images],
        ALL_THREADS: lambda images: encode_images(images, "png", cores),
        PILLOW: lambda images: [_pillow(image) for image in images],
        PILLOW_FASTEST: lambda images: [_pillow(image, compress_level=1) for image in images],
    }


def measure(scratch: str, dataset: str, rounds: int, cores: int) -> Result:
    data = datasets.load(scratch, dataset)
    rows = slice(0, min(ENCODED_BYTES // data.images[0].nbytes, data.batch))
    images, encoders = data.images[rows], _encoders(cores)

    def encode(side: str, _: str) -> Result:
        encoders[side](images[:1])
        watch = Stopwatch()
        with watch:
            files = encoders[side](images)
        watch.samples = len(files)
        decoded = np.stack([np.asarray(Image.open(io.BytesIO(file))) for file in files])
        data.check(side, rows, (decoded, data.labels[rows]))
        return watch.rates() | {"bytes": sum(map(len, files)) / len(files)}

    return {
        "images": len(images),
        "zlib_ng": features.version("zlib_ng"),
        "sides": contest(dict.fromkeys(encoders, ("default",)), encode, rounds),
    }
