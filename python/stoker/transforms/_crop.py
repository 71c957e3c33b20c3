"""Cropping and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from stoker._arguments import number, one_of, whole
from stoker._recipe import Program
from stoker.transforms._base import LONGEST_SIDE, Transform, as_sequence, height_and_width

PaddingMode = Literal["constant", "edge", "reflect", "symmetric"]
Fill = float | Sequence[float] | None

# In the order of pad_mode in transform/plan.h.
_PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


class _Padding(Transform):
    def __init__(self, padding: int | Sequence[int], fill: Fill, padding_mode: PaddingMode) -> None:
        sides = [
            whole("padding", side, -LONGEST_SIDE, LONGEST_SIDE) for side in as_sequence(padding)
        ]
        if len(sides) not in (1, 2, 4):
            raise ValueError(f"padding must be 1, 2 or 4 numbers, not {padding!r}")
        self.padding = tuple(sides * (4 // len(sides)))
        self.fill = tuple(
            number("fill", level) for level in as_sequence(0 if fill is None else fill)
        )
        if not self.fill:
            raise ValueError(f"fill must be one number, or one a channel, not {fill!r}")
        self.padding_mode = one_of("padding_mode", padding_mode, _PADDING_MODES)

    def _padding_arguments(self) -> tuple[float, ...]:
        return *self.padding, _PADDING_MODES.index(self.padding_mode), *self.fill


class Pad(_Padding):
    """By one number, (sides, top and bottom) or (left, top, right, bottom). Negative ones crop."""

    def __init__(
        self, padding: int | Sequence[int], fill: Fill = 0, padding_mode: PaddingMode = "constant"
    ) -> None:
        super().__init__(padding, fill, padding_mode)

    def _emit(self, program: Program) -> None:
        program.add("pad", *self._padding_arguments())
        program.geometric = True


class RandomCrop(_Padding):
    """A part of this size at a random place, after any padding."""

    def __init__(
        self,
        size: int | Sequence[int],
        padding: int | Sequence[int] | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: PaddingMode = "constant",
    ) -> None:
        self.size = height_and_width(size)
        self.pad_if_needed = bool(pad_if_needed)
        super().__init__(0 if padding is None else padding, fill, padding_mode)

    def _emit(self, program: Program) -> None:
        program.add("random_crop", *self.size, self.pad_if_needed, *self._padding_arguments())
        program.geometric = True
        program.size = "fixed"


class CenterCrop(Transform):
    """The middle part of this size; a smaller image is padded with zeros."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = height_and_width(size)

    def _emit(self, program: Program) -> None:
        program.add("center_crop", *self.size)
        program.geometric = True
        program.size = "fixed"
