"""Shards of JPEGs that are large enough for entry points, and an epoch's account of them."""

import functools
import os
import tempfile

import stoker
from samples import photos, pillow_decode, write_shard
from stoker import transforms as T


@functools.cache
def jpegs():
    return photos(12, 100, 130, quality=92)


def shard_of(path, numbers):
    samples = {f"{n:02}": {"jpg": jpegs()[n], "cls": b"%d" % n} for n in numbers}
    return write_shard(path, samples)


def three_shards(folder):
    folder.mkdir(exist_ok=True)
    return [shard_of(folder / f"{n}.tar", range(4 * n, 4 * n + 4)) for n in range(3)]


def forget():
    """Moves to an empty cache, as on another machine."""
    os.environ["STOKER_CACHE_DIR"] = tempfile.mkdtemp(dir=os.environ["STOKER_CACHE_DIR"])


def epoch(data, **options):
    """Checks every key, label and crop. Gives the labels, and how many JPEGs were surveyed."""
    crop = T.Compose([T.Pad((-50, -40, 0, 0)), T.CenterCrop(32)])
    labels = []
    fields = ("image", "label", "key")
    with stoker.Loader(data, 5, fields=fields, transform=crop, threads=2, **options) as loader:
        for batch in loader:
            for image, label, key in zip(*batch, strict=True):
                whole = pillow_decode(jpegs()[label])[40:, 50:]
                top, left = (round((side - 32) / 2) for side in whole.shape[:2])
                assert (image == whole[top : top + 32, left : left + 32]).all()
                assert int(key) == label
                labels.append(int(label))
        return labels, loader.stats()["surveyed"]
