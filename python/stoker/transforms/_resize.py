"""Resizing, always antialiased and with Pillow's pixels."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from stoker._arguments import as_sequence, bounds, whole
from stoker._program import Program
from stoker.transforms._base import LONGEST_SIDE, Transform, height_and_width
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._interpolation import (
    InterpolationMode,
    filter_number,
    interpolation_of,
    warn_unless_antialiased,
)


@stands_for_torchvision("size", "interpolation", "max_size")
class Resize(Transform):
    """To (height, width); or, given one number, so that the shorter side has that length."""

    def __init__(
        self,
        size: int | Sequence[int] | None,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        self.size = None if size is None else height_and_width(size)[: len(as_sequence(size))]
        self.interpolation = interpolation_of(interpolation)
        self.max_size = max_size
        if max_size is not None or self.size is None:
            if self.size is not None and len(self.size) == 2:
                raise ValueError(f"max_size needs size to be one number, not {size!r}")
            whole("max_size", max_size, self.size[0] + 1 if self.size else 1, LONGEST_SIDE)
        warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        chosen = filter_number(self.interpolation)
        if self.size is not None and len(self.size) == 2:
            program.add_move("resize", *self.size, chosen, size="fixed")
        else:
            shorter = self.size[0] if self.size else 0
            program.add_move("resize_shorter", shorter, self.max_size or 0, chosen, size="kept")


@stands_for_torchvision("size", "scale", "ratio", "interpolation")
class RandomResizedCrop(Transform):
    """A random part, by its share of the area and its ratio of width to height, resized."""

    def __init__(
        self,
        size: int | Sequence[int],
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.size = height_and_width(size)
        self.scale = bounds("scale", scale, 0)
        self.ratio = bounds("ratio", ratio, sys.float_info.min)
        self.interpolation = interpolation_of(interpolation)
        warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        chosen = filter_number(self.interpolation)
        program.add_move(
            "random_resized_crop", *self.size, *self.scale, *self.ratio, chosen, size="fixed"
        )
