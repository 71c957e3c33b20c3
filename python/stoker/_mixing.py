"""Mixes each of a batch's images and labels with the one before it."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._pixels import ALL_DTYPES

_MIX = struct.Struct("?ddd")


class Mix(NamedTuple):
    """A stoker_mix."""

    cut: bool
    share: float
    across: float = 0
    down: float = 0


def pack(mixes: Sequence[Mix]) -> bytes:
    return b"".join(_MIX.pack(*mix) for mix in mixes)


def sides_of(image: NDArray[Any], channels_first: bool) -> tuple[int, int]:
    height, width = image.shape[-2:] if channels_first else image.shape[-3:-1]
    return height, width


def mix_images(
    images: NDArray[Any],
    channels_first: bool,
    dtype: str,
    mixes: Sequence[Mix],
    run: Callable[[NDArray[Any], int, bool, bytes], None] = _core.mix,
) -> NDArray[Any]:
    """Works in place, if the memory is dense. With 3 axes the images have one channel, and with
    more than 4 they are clips."""
    if images.ndim == 3:
        return mix_images(images[..., None], False, dtype, mixes, run)[..., 0]
    if channels_first and (interleaved := np.moveaxis(images, -3, -1)).flags.c_contiguous:
        mix_images(interleaved, False, dtype, mixes, run)
        return images
    images = np.ascontiguousarray(images)
    clips = images.view(f"u{images.itemsize}").reshape(len(images), -1, *images.shape[-3:])
    run(clips, ALL_DTYPES.index(dtype), channels_first, pack(mixes))
    return images


def _check_numbers(labels: NDArray[Any], classes: int | None) -> int:
    if classes is None:
        raise ValueError("labels that are class numbers can only be mixed with num_classes=")
    outside = labels[(labels < 0) | (labels >= classes)]
    if len(outside):
        raise ValueError(f"the label {outside[0]} is not one of num_classes={classes}, from 0")
    return classes


def _blend(labels: NDArray[np.float32], shares: Sequence[float]) -> NDArray[np.float32]:
    for share in shares:
        labels = np.roll(labels, 1, 0) * np.float32(1 - share) + labels * np.float32(share)
    return labels


def mix_labels(
    labels: NDArray[Any], classes: int | None, mixes: Sequence[Mix], sides: tuple[int, int]
) -> NDArray[np.float32]:
    """Takes class numbers, or a row of weights for each image, and gives such rows."""
    shares = [_core.mix_share(pack([mix]), *sides) for mix in mixes]
    if labels.ndim == 2 and labels.dtype.kind in "biuf":
        if classes not in (None, labels.shape[1]):
            raise ValueError(f"num_classes is {classes}, but a label has {labels.shape[1]} weights")
        return _blend(labels.astype(np.float32), shares)
    if labels.ndim != 1 or labels.dtype.kind not in "iu":
        raise ValueError(
            "labels must be class numbers, or a row of weights for each image, to be mixed; "
            f"these are {labels.dtype.name} of the shape {labels.shape}"
        )
    # With thousands of classes, only writing the few weights that are not 0 is quick enough.
    rows = np.zeros((len(labels), _check_numbers(labels, classes)), np.float32)
    weights = _blend(np.eye(len(shares) + 1, 1, dtype=np.float32), shares)
    for distance, weight in enumerate(weights[:, 0]):
        rows[np.arange(len(labels)), np.roll(labels, distance)] += weight
    return rows
