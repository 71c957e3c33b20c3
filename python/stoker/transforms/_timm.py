"""Counterparts to timm's crops, resizes, conversions and erasing."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from stoker._arguments import as_sequence, bounds, number, one_of, whole
from stoker._fill import Fill
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform, height_and_width
from stoker.transforms._counterparts import Maker
from stoker.transforms._crop import PADDING_MODES, Pad
from stoker.transforms._interpolation import InterpolationMode, filter_number, interpolation_of
from stoker.transforms._resize import RandomResizedCrop
from stoker.transforms._tensor import MaybeToTensor, ToImage

_MOST_RECTANGLES = 32
_POSITIVE = sys.float_info.min


def filters_of(given: Any) -> list[InterpolationMode]:
    """timm's "random" is a sequence to choose from."""
    filters = [interpolation_of(each) for each in as_sequence(given)]
    whole("the number of interpolations", len(filters), 1)
    return filters


def choose_evenly(program: Program, emit: Callable[[Any], None], options: list[Any]) -> None:
    if len(options) == 1:
        emit(options[0])
    else:
        program.one_of([1] * len(options), [functools.partial(emit, each) for each in options])


class RandomResizedCropAndInterpolation(Transform):
    def __init__(self, given: Any) -> None:
        crop = RandomResizedCrop(given.size, given.scale, given.ratio)
        self.size, self.scale, self.ratio = crop.size, crop.scale, crop.ratio
        self.interpolation = filters_of(given.interpolation)

    def _emit(self, program: Program) -> None:
        def crop(mode: InterpolationMode) -> None:
            RandomResizedCrop(self.size, self.scale, self.ratio, mode)._emit(program)

        choose_evenly(program, crop, self.interpolation)
        program.form = replace(program.form, size="fixed")


class ResizeKeepRatio(Transform):
    def __init__(self, given: Any) -> None:
        self.size = height_and_width(given.size)
        self.longest = number("longest", given.longest, 0, 1)
        self.interpolation = filters_of(given.interpolation)
        self.random_scale_prob = number("random_scale_prob", given.random_scale_prob, 0, 1)
        self.random_aspect_prob = number("random_aspect_prob", given.random_aspect_prob, 0, 1)
        self._chances = (
            bool(given.random_scale_area),
            self.random_scale_prob,
            *bounds("random_scale_range", given.random_scale_range, _POSITIVE),
            self.random_aspect_prob,
            *bounds("random_aspect_range", given.random_aspect_range, _POSITIVE),
        )

    def _emit(self, program: Program) -> None:
        varies = self.random_scale_prob or self.random_aspect_prob

        def resize(mode: InterpolationMode) -> None:
            arguments = *self.size, self.longest, filter_number(mode), *self._chances
            program.add_move("keep_ratio", *arguments, size="varied" if varies else "kept")

        choose_evenly(program, resize, self.interpolation)


class CenterCropOrPad(Transform):
    _is_random = False

    def __init__(self, given: Any) -> None:
        self.size = height_and_width(given.size)
        self.fill = Fill(given.fill)
        self.padding_mode = one_of("padding_mode", given.padding_mode, PADDING_MODES)

    def _emit(self, program: Program) -> None:
        arguments = *self.size, self._is_random, PADDING_MODES.index(self.padding_mode)
        program.add_move("crop_or_pad", *arguments, fill=self.fill, size="fixed")


class RandomCropOrPad(CenterCropOrPad):
    _is_random = True


class RandomErasing(Sometimes):
    """Its rectangles share the area that one would have."""

    def __init__(self, given: Any) -> None:
        super().__init__(given.probability)
        self.scale = bounds("the area", (given.min_area, given.max_area), 0, 1)
        self.ratio = bounds("the aspect", [*map(math.exp, given.log_aspect_ratio)], _POSITIVE)
        self.min_count = whole("min_count", given.min_count, 0, _MOST_RECTANGLES)
        self.max_count = whole("max_count", given.max_count, self.min_count, _MOST_RECTANGLES)
        self.mode = "pixel" if given.per_pixel else "rand" if given.rand_color else "const"

    def _emit_applied(self, program: Program) -> None:
        def erase(count: int) -> None:
            for _ in range(count):
                rectangle = *(share / count for share in self.scale), *self.ratio
                if self.mode == "rand":
                    program.add("erase_with_colour", *rectangle)
                else:
                    program.add("erase", *rectangle, self.mode == "pixel", 0)

        choose_evenly(program, erase, list(range(self.min_count, self.max_count + 1)))


TIMM_COUNTERPARTS: dict[str, Maker] = {
    "RandomResizedCropAndInterpolation": RandomResizedCropAndInterpolation,
    "ResizeKeepRatio": ResizeKeepRatio,
    "CenterCropOrPad": CenterCropOrPad,
    "RandomCropOrPad": RandomCropOrPad,
    "RandomErasing": RandomErasing,
    "TrimBorder": lambda given: Pad(-whole("border_size", given.border_size)),
    "MaybeToTensor": lambda given: MaybeToTensor(),
    "MaybePILToTensor": lambda given: ToImage(),
    "ToNumpy": lambda given: ToImage(),
}
