"""Warps, quarter turns and shuffles."""

from stoker.transforms._geometry._torchvision import RandomAffine, RandomRotation

__all__ = ["RandomAffine", "RandomRotation"]
