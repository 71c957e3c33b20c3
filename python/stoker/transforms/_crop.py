"""Cropping and padding."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, Literal

from stoker._arguments import as_sequence, one_of, plain, whole
from stoker._fill import Fill, FillArgument
from stoker._program import Program
from stoker.transforms._base import LONGEST_SIDE, Transform, height_and_width
from stoker.transforms._counterparts import COUNTERPARTS, stands_for_torchvision

PaddingMode = Literal["constant", "edge", "reflect", "symmetric"]

# In the order of pad_mode in transform/step.h.
PADDING_MODES = ("constant", "edge", "reflect", "symmetric")
# Less may well be meant, for images of a few pixels.
_LEAST_DOUBTFUL_PADDING = 16


def _four_sides(padding: int | Sequence[int]) -> tuple[int, ...]:
    sides = [whole("padding", side, -LONGEST_SIDE, LONGEST_SIDE) for side in as_sequence(padding)]
    if len(sides) not in (1, 2, 4):
        raise ValueError(f"padding must be 1, 2 or 4 numbers, not {padding!r}")
    return tuple(sides * (4 // len(sides)))


def _warn_of_a_width(size: object, padding: object) -> None:
    """Albumentations' RandomCrop takes a height and a width in these two places."""
    height, width = plain(size), plain(padding)
    if not isinstance(height, int) or not isinstance(width, int):
        return
    if width >= max(height / 2, _LEAST_DOUBTFUL_PADDING):
        warnings.warn(
            f"RandomCrop({height}, {width}) pads each side by {width} pixels; for a height and a "
            f"width write RandomCrop(({height}, {width})), and for that padding "
            f"padding=({width}, {width})",
            stacklevel=3,
        )


class _Padding(Transform):
    def __init__(
        self, padding: int | Sequence[int], fill: FillArgument, padding_mode: PaddingMode
    ) -> None:
        self.padding = _four_sides(padding)
        self.fill = Fill(fill)
        self.padding_mode = one_of("padding_mode", padding_mode, PADDING_MODES)

    def _padding_arguments(self) -> tuple[float, ...]:
        return *_four_sides(self.padding), PADDING_MODES.index(self.padding_mode)


@stands_for_torchvision("padding", "fill", "padding_mode")
class Pad(_Padding):
    """By one number, (sides, top and bottom) or (left, top, right, bottom). Negative ones crop."""

    def __init__(
        self,
        padding: int | Sequence[int],
        fill: FillArgument = 0,
        padding_mode: PaddingMode = "constant",
    ) -> None:
        super().__init__(padding, fill, padding_mode)

    def _emit(self, program: Program) -> None:
        program.add_move("pad", *self._padding_arguments(), fill=self.fill, size="kept")


class RandomCrop(_Padding):
    """A part of this size at a random place, after any padding."""

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: FillArgument = 0,
        padding_mode: PaddingMode = "constant",
    ) -> None:
        self.size = height_and_width(size)
        self.pad_if_needed = bool(pad_if_needed)
        super().__init__(0 if padding is None else padding, fill, padding_mode)
        _warn_of_a_width(size, padding)

    def _emit(self, program: Program) -> None:
        program.add_move(
            "random_crop",
            *self.size,
            self.pad_if_needed,
            *self._padding_arguments(),
            fill=self.fill,
            size="fixed",
        )


@stands_for_torchvision("size")
class CenterCrop(Transform):
    """The middle part of this size; a smaller image is padded with zeros."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = height_and_width(size)

    def _emit(self, program: Program) -> None:
        program.add_move("center_crop", *self.size, size="fixed")


def _translate_random_crop(given: Any) -> RandomCrop:
    padding = given.padding
    if padding is not None and ".v2." in type(given).__module__:
        left, right, top, bottom = padding
        padding = left, top, right, bottom
    return RandomCrop(given.size, padding, given.pad_if_needed, given.fill, given.padding_mode)


COUNTERPARTS["RandomCrop"] = _translate_random_crop
