"""Transforms that make each pixel from its neighbours."""

from stoker.transforms._filter.blur import Blur, Defocus, GaussianBlur, MedianBlur, MotionBlur
from stoker.transforms._filter.jpeg import JPEG
from stoker.transforms._filter.sharpen import (
    Emboss,
    Enhance,
    RandomAdjustSharpness,
    Sharpen,
    UnsharpMask,
)

__all__ = [
    "JPEG",
    "Blur",
    "Defocus",
    "Emboss",
    "Enhance",
    "GaussianBlur",
    "MedianBlur",
    "MotionBlur",
    "RandomAdjustSharpness",
    "Sharpen",
    "UnsharpMask",
]
