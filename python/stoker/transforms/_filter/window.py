"""Checks of the arguments that filters share."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, whole

# As in transform/filter/lines.h.
LARGEST_WINDOW = 255


def odd_side(name: str, given: object, least: int = 1) -> int:
    side = whole(name, given, least, LARGEST_WINDOW)
    if side % 2 == 0:
        raise ValueError(f"{name} must be odd, not {side}")
    return side


def whole_range(name: str, given: object, least: int, most: int) -> tuple[int, int]:
    """(low, high), where one number is the high end and `least` the low."""
    values = [whole(name, value, least, most) for value in as_sequence(given)]
    low, high = bounds(name, [least, *values] if len(values) == 1 else values)
    return int(low), int(high)


def from_zero(name: str, given: object, most: float = math.inf) -> tuple[float, float]:
    """(low, high), where one number is the high end and 0 the low."""
    values = as_sequence(given)
    return bounds(name, [0, *values] if len(values) == 1 else given, 0, most)


def blur_sides(blur_limit: int | Sequence[int]) -> tuple[int, int]:
    """As Albumentations does, raises each end to an odd number of at least 3."""
    given = whole_range("blur_limit", blur_limit, 0, LARGEST_WINDOW)
    low, high = (max(side | 1, 3) for side in given)
    if not set(as_sequence(blur_limit)) <= {low, high}:
        message = f"blur_limit={blur_limit!r} is taken as {low, high}: sizes are odd, from 3 on"
        warnings.warn(message, stacklevel=3)
    return low, high
