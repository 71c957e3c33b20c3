"""The arguments that say how a warp makes its pixels."""

from __future__ import annotations

from typing import Any

from stoker._arguments import as_sequence, bounds, number, one_of, whole
from stoker._fill import Fill, FillArgument, FillsMasks
from stoker._program import Program, Size
from stoker.transforms._base import Sometimes
from stoker.transforms._interpolation import (
    InterpolationMode,
    filter_number,
    interpolation_of,
    opencv_interpolation_of,
)

# In the order of `border` in transform/geometry/warp.h, which is OpenCV's.
_BORDERS = ("constant", "replicate", "reflect", "wrap", "reflect_101")


def warp_interpolation(given: Any) -> InterpolationMode:
    mode = interpolation_of(given)
    one_of("interpolation", mode.value, ("nearest", "nearest-exact", "bilinear", "bicubic"))
    return mode


def either_way(name: str, given: Any) -> tuple[float, float]:
    """A range, where one number stands for itself and its negative."""
    if len(values := as_sequence(given)) == 1:
        most = number(name, values[0], 0)
        return -most, most
    return bounds(name, given)


class OpenCVWarp(Sometimes, FillsMasks):
    """A warp with Albumentations' name."""

    def __init__(
        self,
        interpolation: Any,
        mask_interpolation: Any,
        border_mode: int | str,
        fill: FillArgument,
        fill_mask: float,
        p: float,
    ) -> None:
        super().__init__(p)
        self.interpolation = warp_interpolation(opencv_interpolation_of(interpolation))
        if filter_number(opencv_interpolation_of(mask_interpolation)) != 0:
            raise ValueError(f"mask_interpolation must be nearest, not {mask_interpolation!r}")
        if not isinstance(border_mode, str):
            border_mode = _BORDERS[whole("border_mode", border_mode, 0, len(_BORDERS) - 1)]
        self.border_mode = one_of("border_mode", border_mode, _BORDERS)
        self.fill = Fill(fill, fill_mask)

    def _add(
        self, program: Program, name: str, *arguments: float, size: Size | None = None
    ) -> None:
        style = filter_number(self.interpolation), _BORDERS.index(self.border_mode)
        program.add_move(name, *arguments, *style, fill=self.fill, size=size)
