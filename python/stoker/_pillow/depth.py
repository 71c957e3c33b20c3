"""Images of floats, or of integers that are signed or 32 bits wide."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import UndecodableError

_WHITE = 255


def as_float(values: NDArray[Any]) -> NDArray[np.float32]:
    """The core has no signed or 32-bit integers, and float32 holds them exactly up to 2**24."""
    floats = values.astype(np.float32, copy=False)
    if values.dtype.kind != "f" and not np.array_equal(floats, values):
        raise UndecodableError("the image has 32-bit integers that float32 cannot hold exactly")
    return floats


def as_levels(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Such a file does not say which value is white. Pillow takes 255, and so do we."""
    low, high = values.min(), values.max()
    if not (low >= 0 and high <= _WHITE) or (values.dtype.kind == "f" and 0 < high < 2):
        warnings.warn(
            "an image of floats or wide integers was cut to whole levels from 0 to 255, as Pillow "
            'does, which loses its picture; mode="unchanged" keeps its values',
            stacklevel=1,
        )
    levels: NDArray[np.uint8] = np.clip(np.nan_to_num(values / 1), 0, _WHITE).astype(np.uint8)
    return levels
