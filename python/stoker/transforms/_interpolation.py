"""The filters, by every library's name for them."""

from __future__ import annotations

import enum
import warnings
from typing import Any

from stoker._arguments import one_of, plain


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"
    BOX = "box"
    HAMMING = "hamming"

    def __repr__(self) -> str:
        return repr(self.value)


# In the order of `interpolation` in transform/step.h, of Pillow's numbers and of OpenCV's.
_NATIVE = ("nearest", "bilinear", "bicubic", "lanczos", "box", "hamming")
_PILLOW = dict(enumerate(("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")))
_OPENCV = dict(
    enumerate(("nearest", "bilinear", "bicubic", "box", "lanczos", "bilinear", "nearest"))
)


def interpolation_of(given: Any) -> InterpolationMode:
    """Takes ours, torchvision's, Pillow's or a name."""
    name = getattr(given, "value", given)
    names = [mode.value for mode in InterpolationMode]
    return InterpolationMode(one_of("interpolation", _PILLOW.get(name, name), names))


def opencv_interpolation_of(given: Any) -> InterpolationMode:
    """For a transform with Albumentations' name, where a plain integer is OpenCV's constant."""
    given = plain(given)
    return interpolation_of(_OPENCV.get(given, given) if type(given) is int else given)


def filter_number(mode: InterpolationMode) -> int:
    return _NATIVE.index(mode.value.removesuffix("-exact"))


def warn_unless_antialiased(antialias: bool | None) -> None:
    if antialias is False:
        warnings.warn(
            "antialias=False is ignored, as torchvision ignores it for Pillow images", stacklevel=3
        )
