"""Arithmetic for libraries that leave it to their users."""

import math
import random
from collections.abc import Sequence

from bench.job import SIZE


def random_start(side: int) -> int:
    """Where a crop begins along one side: before the photo, if that is too small."""
    return random.randint(*sorted((0, side - SIZE)))


def inverse_affine(
    shear: Sequence[float], angle: float = 0, scale: float = 1, shift: Sequence[float] = (0, 0)
) -> list[float]:
    """Two rows that take a crop's output pixels to their sources. Angles are in degrees."""
    shear_x, shear_y = (math.tan(math.radians(each)) for each in shear)
    cosine, sine = math.cos(math.radians(angle)) / scale, math.sin(math.radians(angle)) / scale
    xx, xy = cosine - shear_x * sine, sine + shear_x * cosine
    yx, yy = shear_y * xx - sine, shear_y * xy + cosine
    centre = SIZE / 2
    x, y = centre + shift[0], centre + shift[1]
    return [xx, xy, centre - xx * x - xy * y, yx, yy, centre - yx * x - yy * y]
