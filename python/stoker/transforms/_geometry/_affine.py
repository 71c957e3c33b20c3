"""Albumentations' affine warp."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stoker._arguments import bounds, doubled_if_one, one_of
from stoker._fill import FillArgument
from stoker._program import Program, Size
from stoker.transforms._geometry._style import OpenCVWarp
from stoker.transforms._interpolation import InterpolationMode

Range = float | Sequence[float]
Ranges = Range | Mapping[str, Range]

_TWO_SHIFTS = "give translate_percent or translate_px, not both"


def _by_axis(name: str, given: Any, neutral: float) -> dict[str, tuple[float, float]]:
    if not isinstance(given, Mapping):
        given = dict.fromkeys("xy", neutral if given is None else given)
    if not given or not set(given) <= {"x", "y"}:
        raise ValueError(f'the keys of {name} are "x" and "y", not {given!r}')
    return {axis: bounds(name, doubled_if_one(given.get(axis, neutral))) for axis in "xy"}


class Affine(OpenCVWarp):
    """Scales, turns anticlockwise, shears and shifts, about the middle.

    Each argument is a fixed number or a range. All but `rotate` are drawn apart for x and y, and
    may be a dict with those keys.
    """

    def __init__(
        self,
        scale: Ranges = (1.0, 1.0),
        translate_percent: Ranges | None = None,
        translate_px: Ranges | None = None,
        rotate: Range = 0.0,
        shear: Ranges = (0.0, 0.0),
        interpolation: Any = InterpolationMode.BILINEAR,
        mask_interpolation: Any = InterpolationMode.NEAREST,
        fit_output: bool = False,
        keep_ratio: bool = False,
        rotate_method: str = "largest_box",
        balanced_scale: bool = False,
        border_mode: int | str = "constant",
        fill: FillArgument = 0,
        fill_mask: float = 0,
        p: float = 0.5,
    ) -> None:
        self.scale = _by_axis("scale", scale, 1)
        if min(self.scale.values())[0] <= 0:
            raise ValueError(f"scale must be above 0, not {scale!r}")
        if keep_ratio and self.scale["x"] != self.scale["y"]:
            raise ValueError(f"keep_ratio needs one range of scale for x and y, not {scale!r}")
        if translate_percent is not None and translate_px is not None:
            raise ValueError(_TWO_SHIFTS)
        self.translate_percent = _by_axis("translate_percent", translate_percent, 0)
        self.translate_px = _by_axis("translate_px", translate_px, 0)
        if any(end % 1 for ends in self.translate_px.values() for end in ends):
            raise ValueError(f"translate_px must be whole numbers, not {translate_px!r}")
        self._in_pixels = translate_px is not None
        self.rotate = bounds("rotate", doubled_if_one(rotate))
        self.shear = _by_axis("shear", shear, 0)
        self.fit_output = bool(fit_output)
        self.keep_ratio = bool(keep_ratio)
        self.balanced_scale = bool(balanced_scale)
        one_of("rotate_method", rotate_method, ("largest_box",))
        super().__init__(interpolation, mask_interpolation, border_mode, fill, fill_mask, p)

    def _emit_applied(self, program: Program) -> None:
        shares = _by_axis("translate_percent", self.translate_percent, 0)
        pixels = _by_axis("translate_px", self.translate_px, 0)
        by_shares, by_pixels = (any(map(any, each.values())) for each in (shares, pixels))
        if by_shares and by_pixels:
            raise ValueError(_TWO_SHIFTS)
        in_pixels = by_pixels or (self._in_pixels and not by_shares)
        shift = pixels if in_pixels else shares
        ranges = *self.scale.values(), *shift.values(), *self.shear.values(), self.rotate
        size: Size | None = "varied" if self.fit_output else None
        flags = in_pixels, self.keep_ratio, self.balanced_scale, self.fit_output
        self._add(program, "affine", *(end for ends in ranges for end in ends), *flags, size=size)
