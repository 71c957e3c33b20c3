"""Small stores with several shards, and the same samples as a dict of columns."""

import numpy as np

import stoker
from loading import epoch
from samples import photos

CLASSES = ["ant", "bee", "cat"]
SCHEMA = {
    "image": stoker.Image(),
    "label": stoker.ClassLabel(CLASSES),
    "caption": stoker.Text(),
    "embedding": stoker.Tensor((300,), "float32"),
}
SHARD_BYTES = 10_000


def rows_of_photos(count):
    return {
        "image": photos(count),
        "label": np.arange(count) % 3,
        "caption": [f"\ufeffphoto {row}" for row in range(count)],
        "embedding": np.random.default_rng(0).random((count, 300), np.float32),
    }


def rows_of_pixels(count, shape=(28, 28), first=0):
    images = np.random.default_rng(first).integers(0, 256, (count, *shape), np.uint8)
    return {"image": images, "label": np.arange(first, first + count) % 3}


def schema_of(rows, classes=CLASSES):
    schema = {name: stoker.Tensor(each.shape[1:], each.dtype) for name, each in rows.items()}
    return schema | {"label": stoker.ClassLabel(classes)}


def write_store(url, rows, schema=None, **options):
    with stoker.create(url, schema or schema_of(rows), fsync=False, **options) as store:
        store.append(rows)
    return url


def assert_same_epoch(data, expected, **options):
    np.testing.assert_equal(epoch(data, **options), epoch(expected, **options))


def flip_byte(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.unlink()
    path.write_bytes(data)
