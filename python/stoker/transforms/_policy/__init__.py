"""Policies that pick operations at random, and transforms that mix the images of a batch."""

from stoker.transforms._policy.augment import (
    AugMix,
    AutoAugment,
    AutoAugmentPolicy,
    RandAugment,
    TrivialAugmentWide,
)
from stoker.transforms._policy.mixing import CutMix, MixUp

__all__ = [
    "AugMix",
    "AutoAugment",
    "AutoAugmentPolicy",
    "CutMix",
    "MixUp",
    "RandAugment",
    "TrivialAugmentWide",
]
