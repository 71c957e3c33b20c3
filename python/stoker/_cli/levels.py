"""From a model's input back to pixels that can be looked at."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._program import Program

# Noise and sharpening may overshoot black and white by this share.
_OVERSHOOT = 0.5
_MOST_COLOURS = 4


def _interleaved(image: NDArray[Any], program: Program) -> NDArray[Any]:
    channels_first = program.form.channels_first
    if channels_first is None:
        channels_first = image.shape[0] <= _MOST_COLOURS < image.shape[2]
    return image.transpose(1, 2, 0) if channels_first else image


def _unnormalized(image: NDArray[Any], program: Program) -> NDArray[np.float32]:
    floats: NDArray[np.float32] = image.astype(np.float32)
    for operation in reversed(program.operations):
        if operation.name == "normalize":
            mean, deviation = operation.arguments.astype(np.float32).reshape(2, -1)
            if len(mean) in (1, image.shape[2]):
                floats = floats * deviation + mean
    return np.nan_to_num(floats, posinf=0, neginf=0)


def _black_and_white(images: Sequence[NDArray[Any]]) -> tuple[float, float]:
    """Floats of neither usual range, as after a user's own normalisation, are stretched."""
    ranges = np.array([np.percentile(image, (1, 99)) for image in images])
    least, most = float(ranges[:, 0].min()), float(ranges[:, 1].max())
    if least >= -_OVERSHOOT and most <= 1 + _OVERSHOOT:
        return 0, 1
    if least >= 0 and 255 * _OVERSHOOT < most <= 255:
        return 0, 255
    return least, max(most, least + 1e-6)


def viewable(images: Sequence[NDArray[Any]], program: Program) -> list[NDArray[np.uint8]]:
    """As HWC and RGB, all on one scale. The program is the one that made them."""
    images = [_interleaved(image, program) for image in images]
    if all(image.dtype.kind == "u" for image in images):
        levels = [image / np.float32(np.iinfo(image.dtype).max) for image in images]
    else:
        images = [_unnormalized(image, program) for image in images]
        black, white = _black_and_white(images)
        levels = [(image - black) / (white - black) for image in images]
    colours = (each[..., :3] if each.shape[2] >= 3 else each[..., [0] * 3] for each in levels)
    return [(each.clip(0, 1) * 255).round().astype(np.uint8) for each in colours]
