"""The counterpart to what `weights.transforms()` gives for torchvision's classifiers."""

from __future__ import annotations

from typing import Any

from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._crop import CenterCrop
from stoker.transforms._resize import Resize
from stoker.transforms._tensor import Normalize, ToTensor


class ImageClassification(Transform):
    def __init__(self, given: Any) -> None:
        self.steps = [
            Resize(given.resize_size, given.interpolation),
            CenterCrop(given.crop_size),
            ToTensor(),
            Normalize(given.mean, given.std),
        ]

    def _emit(self, program: Program) -> None:
        for step in self.steps:
            step._emit(program)
