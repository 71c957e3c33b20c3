"""Noise, and things laid over the image."""

from stoker.transforms._effect.erasing import CoarseDropout, PixelDropout, RandomErasing
from stoker.transforms._effect.light import Illumination, PlasmaBrightnessContrast, PlasmaShadow
from stoker.transforms._effect.noise import GaussianNoise, SaltAndPepper
from stoker.transforms._effect.rain import RandomRain

__all__ = [
    "CoarseDropout",
    "GaussianNoise",
    "Illumination",
    "PixelDropout",
    "PlasmaBrightnessContrast",
    "PlasmaShadow",
    "RandomErasing",
    "RandomRain",
    "SaltAndPepper",
]
