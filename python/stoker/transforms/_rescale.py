"""Resizing that keeps the aspect ratio."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from stoker._arguments import as_sequence, bounds, one_of, whole
from stoker._fill import Fill, FillArgument, FillsMasks
from stoker._program import Program
from stoker.transforms._base import LONGEST_SIDE, Sometimes, Transform, height_and_width
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._interpolation import (
    InterpolationMode,
    filter_number,
    interpolation_of,
    opencv_interpolation_of,
    warn_unless_antialiased,
)

# The least and most share of the spare room that lies to the left, and then above.
_POSITIONS = {
    "center": (0.5, 0.5, 0.5, 0.5),
    "top_left": (0, 0, 0, 0),
    "top_right": (1, 1, 0, 0),
    "bottom_left": (0, 0, 1, 1),
    "bottom_right": (1, 1, 1, 1),
    "random": (0, 1, 0, 1),
}


def _sides(name: str, given: int | Sequence[int]) -> list[int]:
    sides = [whole(name, side, 1, LONGEST_SIDE) for side in as_sequence(given)]
    if not sides:
        raise ValueError(f"{name} must hold a number, unlike {given!r}")
    return sides


@stands_for_torchvision("min_size", "max_size", "interpolation")
class RandomResize(Transform):
    """So that the shorter side is from `min_size` up to, but not including, `max_size`."""

    def __init__(
        self,
        min_size: int,
        max_size: int,
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.min_size = whole("min_size", min_size, 1, LONGEST_SIDE)
        self.max_size = whole("max_size", max_size, self.min_size + 1, LONGEST_SIDE)
        self.interpolation = interpolation_of(interpolation)
        warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        chosen = filter_number(self.interpolation)
        program.add_move("random_resize", self.min_size, self.max_size, chosen, size="varied")


@stands_for_torchvision("min_size", "max_size", "interpolation")
class RandomShortestSize(Transform):
    """So that the shorter side is one of `min_size`, unless the longer would pass `max_size`."""

    def __init__(
        self,
        min_size: int | Sequence[int],
        max_size: int | None = None,
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.min_size = _sides("min_size", min_size)
        self.max_size = None if max_size is None else whole("max_size", max_size, 1, LONGEST_SIDE)
        self.interpolation = interpolation_of(interpolation)
        warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        arguments = filter_number(self.interpolation), self.max_size or 0, *self.min_size
        varied = len(set(self.min_size)) > 1
        program.add_move("shortest_size", *arguments, size="varied" if varied else "kept")


@stands_for_torchvision("target_size", "scale_range", "interpolation")
class ScaleJitter(Transform):
    """To the size that fits `target_size`, times a random factor. As in torchvision, the first
    number of `target_size` bounds the width."""

    def __init__(
        self,
        target_size: Sequence[int],
        scale_range: Sequence[float] = (0.1, 2.0),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.target_size = height_and_width(target_size)
        self.scale_range = bounds("scale_range", scale_range, sys.float_info.min)
        self.interpolation = interpolation_of(interpolation)
        warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        arguments = *self.target_size[::-1], *self.scale_range, filter_number(self.interpolation)
        program.add_move("scale_jitter", *arguments, size="varied")


class _MaxSize(Sometimes):
    _longest: bool

    def __init__(
        self,
        max_size: int | Sequence[int],
        *,
        interpolation: Any = InterpolationMode.BILINEAR,
        p: float = 1.0,
    ) -> None:
        self.max_size = _sides("max_size", max_size)
        self.interpolation = opencv_interpolation_of(interpolation)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        arguments = filter_number(self.interpolation), self._longest, *self.max_size
        varied = len(set(self.max_size)) > 1
        program.add_move("resize_side", *arguments, size="varied" if varied else "kept")


class LongestMaxSize(_MaxSize):
    """So that the longer side is `max_size`, or one of several drawn at random."""

    _longest = True


class SmallestMaxSize(_MaxSize):
    """So that the shorter side is `max_size`, or one of several drawn at random."""

    _longest = False


class LetterBox(Transform, FillsMasks):
    """As large as fits `size`, and padded to that size: by default with a grey of 114 in 255."""

    def __init__(
        self,
        size: int | Sequence[int],
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: FillArgument = None,
        fill_mask: float = 0,
        position: str = "center",
    ) -> None:
        self.size = height_and_width(size)
        self.interpolation = opencv_interpolation_of(interpolation)
        self.fill = Fill(fill, fill_mask)
        self._grey = fill is None
        self.position = one_of("position", position, _POSITIONS)

    def _emit(self, program: Program) -> None:
        arguments = *self.size, filter_number(self.interpolation), *_POSITIONS[self.position]
        program.add_move("letterbox", *arguments, self._grey, fill=self.fill, size="fixed")
