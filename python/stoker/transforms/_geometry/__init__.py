"""Warps, quarter turns and shuffles."""

from stoker.transforms._geometry._affine import Affine
from stoker.transforms._geometry._distortion import (
    GridDistortion,
    OpticalDistortion,
    ThinPlateSpline,
)
from stoker.transforms._geometry._rearrange import (
    D4,
    RandomGridShuffle,
    RandomRotate90,
    SquareSymmetry,
    Transpose,
)
from stoker.transforms._geometry._torchvision import (
    ElasticTransform,
    RandomAffine,
    RandomPerspective,
    RandomRotation,
)

__all__ = [
    "D4",
    "Affine",
    "ElasticTransform",
    "GridDistortion",
    "OpticalDistortion",
    "RandomAffine",
    "RandomGridShuffle",
    "RandomPerspective",
    "RandomRotate90",
    "RandomRotation",
    "SquareSymmetry",
    "ThinPlateSpline",
    "Transpose",
]
