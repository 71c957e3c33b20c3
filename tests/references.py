"""Checks that every family of transforms needs."""

import numpy as np
from numpy.testing import assert_array_equal

import stoker
from stoker import transforms as T


def draws_of(transform, image, count, seed=0):
    """`count` results for one HWC image, each with its own random parameters."""
    data = stoker.open({"image": np.broadcast_to(image, (count, *image.shape))})
    options = {"fields": ("image",), "transform": transform, "seed": seed, "threads": 1}
    with stoker.Loader(data, count, **options) as loader:
        return next(iter(loader))[0]


def runs_natively(transform):
    data = stoker.open({"image": np.zeros((1, 8, 8, 3), np.uint8)})
    return "Python" not in stoker.Loader(data, 1, transform=transform).explain()


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test on each column, at a level of 1 in 10,000."""
    ours, theirs = (np.array(rows, float).reshape(len(rows), -1) for rows in (ours, theirs))
    limit = 2.23 * (1 / len(ours) + 1 / len(theirs)) ** 0.5
    for column, (a, b) in enumerate(zip(ours.T, theirs.T, strict=True)):
        a, b = np.sort(a.round(3)), np.sort(b.round(3))
        both = np.concatenate([a, b])
        gap = np.searchsorted(a, both, "right") / len(a) - np.searchsorted(b, both, "right") / len(
            b
        )
        assert abs(gap).max() < limit, f"column {column}: means {a.mean()} and {b.mean()}"


def assert_parts_equal_the_whole(transform, image, seeds=8):
    """A crop after a transform narrows its work, which must not change a pixel."""
    for seed in range(seeds):
        whole = transform(image, seed, channels_first=False)
        height, width = whole.shape[:2]
        rng = np.random.default_rng(seed)
        (top, bottom), (left, right) = (
            np.sort(rng.choice(side + 1, 2, replace=False)).tolist() for side in (height, width)
        )
        crop = T.Pad((-left, -top, right - width, bottom - height))
        part = T.Compose([transform, crop])(image, seed, channels_first=False)
        assert_array_equal(part, whole[top:bottom, left:right])
