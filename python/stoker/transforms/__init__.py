"""Transforms with torchvision v2's names, arguments and random distributions, run natively."""

from stoker.transforms._base import Transform
from stoker.transforms._compose import Compose
from stoker.transforms._crop import CenterCrop, Pad, RandomCrop
from stoker.transforms._flip import RandomHorizontalFlip, RandomVerticalFlip
from stoker.transforms._python import PIL, Lambda
from stoker.transforms._resize import InterpolationMode, RandomResizedCrop, Resize
from stoker.transforms._tensor import Normalize, ToDtype, ToImage, ToTensor

__all__ = [
    "PIL",
    "CenterCrop",
    "Compose",
    "InterpolationMode",
    "Lambda",
    "Normalize",
    "Pad",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomResizedCrop",
    "RandomVerticalFlip",
    "Resize",
    "ToDtype",
    "ToImage",
    "ToTensor",
    "Transform",
]
