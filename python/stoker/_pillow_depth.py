"""Grey images of more than 8 bits, which Pillow's convert() would clip."""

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
    """8 bits from integers or floats whose file does not say which value is white."""
    low, high = values.min(), values.max()
    floats = values.dtype.kind == "f"
    if floats and low >= 0 and high <= 1:
        return _from_fractions(values)
    # Floats that overshoot 1 a little would all be truncated to black.
    if low >= 0 and high <= _WHITE and (high >= 2 or not floats):
        return values.astype(np.uint8)
    warnings.warn(
        "an image of floats or wide integers does not fit 8 bits, so its own range was stretched "
        'from black to white; mode="unchanged" keeps its values',
        stacklevel=1,
    )
    return _stretched(values.astype(np.float64))


def _stretched(values: NDArray[np.float64]) -> NDArray[np.uint8]:
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    fractions = np.nan_to_num((values - low) / (high - low or 1), nan=0, posinf=1, neginf=0)
    return _from_fractions(fractions)


def _from_fractions(fractions: NDArray[Any]) -> NDArray[np.uint8]:
    levels: NDArray[np.uint8] = np.rint(fractions * _WHITE).astype(np.uint8)
    return levels
