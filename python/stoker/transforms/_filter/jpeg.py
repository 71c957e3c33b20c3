"""The artefacts of compression."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import doubled_if_one
from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._filter.window import whole_range


@stands_for_torchvision("quality")
class JPEG(Transform):
    """Encodes and decodes a uint8 image, at a `quality` from 1 to 100 or one drawn from a range."""

    def __init__(self, quality: int | Sequence[int]) -> None:
        self.quality = whole_range("quality", doubled_if_one(quality), 1, 100)

    def _emit(self, program: Program) -> None:
        program.add("jpeg_round_trip", *self.quality)
