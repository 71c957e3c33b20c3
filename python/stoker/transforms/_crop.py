"""Cropping and padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from stoker._arguments import as_sequence, one_of, whole
from stoker._fill import Fill, FillArgument
from stoker._program import Program
from stoker.transforms._base import LONGEST_SIDE, Transform, height_and_width
from stoker.transforms._counterparts import COUNTERPARTS, stands_for_torchvision

PaddingMode = Literal["constant", "edge", "reflect", "symmetric"]

# In the order of pad_mode in transform/step.h.
PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


class _Padding(Transform):
    def __init__(
        self, padding: int | Sequence[int], fill: FillArgument, padding_mode: PaddingMode
    ) -> None:
        sides = [
            whole("padding", side, -LONGEST_SIDE, LONGEST_SIDE) for side in as_sequence(padding)
        ]
        if len(sides) not in (1, 2, 4):
            raise ValueError(f"padding must be 1, 2 or 4 numbers, not {padding!r}")
        self.padding = tuple(sides * (4 // len(sides)))
        self.fill = Fill(fill)
        self.padding_mode = one_of("padding_mode", padding_mode, PADDING_MODES)

    def _padding_arguments(self) -> tuple[float, ...]:
        return *self.padding, PADDING_MODES.index(self.padding_mode)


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
