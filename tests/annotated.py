"""Runs a transform on an image with targets, and checks that they stay together."""

import numpy as np

import stoker
from loading import first_batch
from stoker import transforms as T

KINDS = {"mask": "mask", "boxes": "boxes", "keypoints": "keypoints", "labels": "labels"}


def transformed(transform, draws=1, seed=0, targets=None, **sample):
    """`draws` dicts of the sample's fields, each with its own random parameters."""
    data = stoker.open({name: [value] * draws for name, value in sample.items()})
    declared = {name: kind for name, kind in KINDS.items() if name in sample} | (targets or {})
    options = {"fields": tuple(sample), "transform": transform, "targets": declared, "seed": seed}
    batch = first_batch(data, draws, threads=1, **options)
    return [dict(zip(sample, values, strict=True)) for values in zip(*batch, strict=True)]


def scene(height=96, width=128):
    """Three rectangles, whose red level is 60 times their label, with a keypoint at each middle."""
    shares = np.array([[0.1, 0.15, 0.35, 0.45], [0.5, 0.1, 0.9, 0.4], [0.3, 0.6, 0.65, 0.9]])
    boxes = np.round(shares * [width, height, width, height]).astype(int)
    mask = np.zeros((height, width), np.uint8)
    for label, (left, top, right, bottom) in enumerate(boxes, 1):
        mask[top:bottom, left:right] = label
    middles = (boxes[:, :2] + boxes[:, 2:] - 1) / 2
    return {
        "image": np.dstack([mask * 60, np.full_like(mask, 90), np.full_like(mask, 200)]),
        "mask": mask,
        "boxes": boxes.astype(np.float32),
        "labels": np.array([1, 2, 3]),
        "keypoints": np.column_stack([middles, [2, 2, 2]]),
    }


def assert_targets_follow(transform, draws=20, slack=1.0, tight=True):
    """Each pixel of the mask must lie in its box, and show its colour in the image; each keypoint
    must lie on its rectangle. `tight` boxes are the mask's bounds, to `slack` pixels."""
    for result in transformed(T.Compose([transform]), draws, **scene()):
        mask, image = result["mask"], result["image"]
        assert mask.shape == image.shape[:2]
        assert set(np.unique(mask)) <= {0, 1, 2, 3}
        boxes = dict(zip(result["labels"].tolist(), result["boxes"], strict=True))
        for label in (1, 2, 3):
            rows, columns = np.nonzero(mask == label)
            if len(rows) < 50:
                continue
            assert abs(np.median(image[rows, columns, 0]) - 60 * label) < 30
            bounds = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            outwards = (boxes[label] - bounds) * [-1, -1, 1, 1]
            assert outwards.min() >= -slack, (boxes[label], bounds)
            assert not tight or outwards.max() <= slack, (boxes[label], bounds)
            x, y, seen = result["keypoints"][label - 1]
            assert not seen or np.hypot(columns - x, rows - y).min() <= 1 + slack
