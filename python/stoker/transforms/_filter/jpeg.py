"""The artefacts of compression."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence
from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._filter.window import whole_range


@stands_for_torchvision("quality")
class JPEG(Transform):
    """Encodes and decodes a uint8 image, at a `quality` from 1 to 100 or one drawn from a range."""

    def __init__(self, quality: int | Sequence[int]) -> None:
        ends = as_sequence(quality)
        self.quality = whole_range("quality", ends * 2 if len(ends) == 1 else ends, 1, 100)

    def _emit(self, program: Program) -> None:
        program.add("jpeg_round_trip", *self.quality)
