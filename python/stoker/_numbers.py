"""Arrays from lists of numbers."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EXACT_IN_FLOATS = 2**53


def exact_array(given: Any) -> NDArray[Any]:
    return unrounded(np.asarray(given), given)


def unrounded(array: NDArray[Any], given: Any) -> NDArray[Any]:
    """Takes what NumPy made of a list, which for [1, 2**63 + 1] is floats. That comes as uint64
    instead, and a list that no type of numbers can hold comes as objects."""
    promoted = isinstance(given, list | tuple) and array.dtype == np.float64
    if not promoted or not (np.abs(array) >= _EXACT_IN_FLOATS).any():
        return array
    items = np.array(given, object)
    integers = [int(item) for item in items.flat if isinstance(item, Integral)]
    if len(integers) < items.size:
        return array if all(float(each) == each for each in integers) else items
    return np.array(integers, np.uint64).reshape(items.shape) if min(integers) >= 0 else items
