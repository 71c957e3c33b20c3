"""Transforms that change colours and levels, and move no pixel."""

from stoker.transforms._colour._channels import (
    RGB,
    ChannelDropout,
    ConvertColor,
    Grayscale,
    RandomChannelPermutation,
    RandomGrayscale,
    ToSepia,
)
from stoker.transforms._colour._jitter import (
    ColorJitter,
    HueSaturationValue,
    RandomBrightnessContrast,
    RandomPhotometricDistort,
    RandomSnow,
    RGBShift,
)
from stoker.transforms._colour._levels import (
    CLAHE,
    RandomAutocontrast,
    RandomEqualize,
    RandomGamma,
    RandomInvert,
    RandomPosterize,
    RandomSolarize,
    RandomToneCurve,
)
from stoker.transforms._colour._planckian import PlanckianJitter

__all__ = [
    "CLAHE",
    "RGB",
    "ChannelDropout",
    "ColorJitter",
    "ConvertColor",
    "Grayscale",
    "HueSaturationValue",
    "PlanckianJitter",
    "RGBShift",
    "RandomAutocontrast",
    "RandomBrightnessContrast",
    "RandomChannelPermutation",
    "RandomEqualize",
    "RandomGamma",
    "RandomGrayscale",
    "RandomInvert",
    "RandomPhotometricDistort",
    "RandomPosterize",
    "RandomSnow",
    "RandomSolarize",
    "RandomToneCurve",
    "ToSepia",
]
