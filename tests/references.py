"""Checks that every family of transforms needs."""

import runpy
from collections import Counter

import numpy as np
from numpy.testing import assert_array_equal

import stoker
from loading import load_images
from samples import REPOSITORY
from stoker import transforms as T

# With Pillow's number for each.
FILTERS = {"nearest": 0, "bilinear": 2, "bicubic": 3}
_SHEETS = runpy.run_path(str(REPOSITORY / "examples" / "gallery.py"))["SHEETS"]
EXAMPLES = [each for sheet in _SHEETS.values() for each in sheet]


def ramp(height, width):
    """Each pixel holds its own x and y, and a 1."""
    y, x = np.mgrid[:height, :width]
    return np.dstack([x, y, np.ones_like(x)]).astype(np.float32)


def draws_of(transform, image, count):
    """`count` results for one HWC image, each with its own random parameters."""
    return load_images(np.broadcast_to(image, (count, *image.shape)), transform, threads=1)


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
        gap = np.subtract(*(np.searchsorted(each, both, "right") / len(each) for each in (a, b)))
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


def name_of(transform):
    return type(transform).__name__


def run(transform, image, seed=0):
    return transform(image, seed, channels_first=False)


def fixed(**values):
    """Ranges that leave nothing to draw."""
    return {name: (value, value) for name, value in values.items()}


def tally(images):
    return Counter(np.asarray(image).tobytes() for image in images)


def assert_same_outcomes(ours, theirs):
    """Each distinct image must be as frequent in one list as in the other, to 4.5 sigma."""
    ours, theirs = tally(ours), tally(theirs)
    for outcome in ours | theirs:
        counts = ours[outcome], theirs[outcome]
        assert abs(counts[0] - counts[1]) <= 4.5 * sum(counts) ** 0.5, counts
    assert (ours - theirs).total() < 1.5 * (len(theirs) * theirs.total()) ** 0.5


def greatest_gap(ours, theirs):
    """The furthest that a distinct image on either side is from all of those on the other."""
    ours, theirs = (
        np.array(list({image.tobytes(): image.ravel() for image in side}.values()), np.float32)
        for side in (ours, theirs)
    )
    gaps = np.array([abs(theirs - image).max(1) for image in ours])
    return max(gaps.min(0).max(), gaps.min(1).max())


def places(transform, height, width, count):
    """What each of many draws makes of an image whose pixels hold their own row and column."""
    grid = np.stack(np.mgrid[:height, :width], 2).astype(np.uint16)
    return draws_of(transform, grid, count)
