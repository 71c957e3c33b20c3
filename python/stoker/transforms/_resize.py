"""Resizing, always antialiased and with Pillow's pixels."""

from __future__ import annotations

import enum
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from stoker._arguments import number, one_of, whole
from stoker._recipe import Program
from stoker.transforms._base import LONGEST_SIDE, Transform, as_sequence, height_and_width


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"
    BOX = "box"
    HAMMING = "hamming"

    def __repr__(self) -> str:
        return repr(self.value)


# In the order of `interpolation` in transform/plan.h, and of Pillow's numbers.
_NATIVE = ("nearest", "bilinear", "bicubic", "lanczos", "box", "hamming")
_PILLOW = dict(enumerate(("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")))


def interpolation_of(given: Any) -> InterpolationMode:
    """Takes ours, torchvision's, Pillow's or a name."""
    name = getattr(given, "value", given)
    names = [mode.value for mode in InterpolationMode]
    return InterpolationMode(one_of("interpolation", _PILLOW.get(name, name), names))


def _filter_number(mode: InterpolationMode) -> int:
    return _NATIVE.index(mode.value.removesuffix("-exact"))


def _warn_unless_antialiased(antialias: bool | None) -> None:
    if antialias is False:
        warnings.warn(
            "antialias=False is ignored, as torchvision ignores it for Pillow images", stacklevel=3
        )


def _bounds(name: str, given: Sequence[float], least: float) -> tuple[float, float]:
    values = [number(name, value, least) for value in as_sequence(given)]
    if len(values) != 2 or values[0] > values[1]:
        raise ValueError(f"{name} must be (least, most), not {given!r}")
    return values[0], values[1]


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
        _warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        program.geometric = True
        chosen = _filter_number(self.interpolation)
        if self.size is not None and len(self.size) == 2:
            program.add("resize", *self.size, chosen)
            program.size = "fixed"
        else:
            shorter = self.size[0] if self.size else 0
            program.add("resize_shorter", shorter, self.max_size or 0, chosen)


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
        self.scale = _bounds("scale", scale, 0)
        self.ratio = _bounds("ratio", ratio, sys.float_info.min)
        self.interpolation = interpolation_of(interpolation)
        _warn_unless_antialiased(antialias)

    def _emit(self, program: Program) -> None:
        chosen = _filter_number(self.interpolation)
        program.add("random_resized_crop", *self.size, *self.scale, *self.ratio, chosen)
        program.geometric = True
        program.size = "fixed"
