"""Albumentations' warps that bend or stretch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker._arguments import bounds, one_of, whole
from stoker._fill import FillArgument
from stoker._program import Program
from stoker.transforms._geometry._style import OpenCVWarp, either_way
from stoker.transforms._interpolation import InterpolationMode

# As in transform/geometry/spline.c and grid_distortion.c.
_MOST_CONTROL_POINTS = 10
_MOST_STEPS = 256

# Albumentations' two estimates of where a keypoint goes. Either gets the place itself.
_REMAPPINGS = ("direct", "mask")


class OpticalDistortion(OpenCVWarp):
    """A lens's barrel or pincushion distortion, by the "camera" or the "fisheye" model."""

    def __init__(
        self,
        distort_limit: float | Sequence[float] = (-0.05, 0.05),
        interpolation: Any = InterpolationMode.BILINEAR,
        mask_interpolation: Any = InterpolationMode.NEAREST,
        mode: str = "camera",
        keypoint_remapping_method: str = "mask",
        p: float = 0.5,
        border_mode: int | str = "constant",
        fill: FillArgument = 0,
        fill_mask: float = 0,
    ) -> None:
        self.distort_limit = either_way("distort_limit", distort_limit)
        self.mode = one_of("mode", mode, ("camera", "fisheye"))
        one_of("keypoint_remapping_method", keypoint_remapping_method, _REMAPPINGS)
        super().__init__(interpolation, mask_interpolation, border_mode, fill, fill_mask, p)

    def _emit_applied(self, program: Program) -> None:
        self._add(program, "optical_distortion", *self.distort_limit, self.mode == "fisheye")


class ThinPlateSpline(OpenCVWarp):
    """Bends smoothly, by moving a grid of control points at random."""

    def __init__(
        self,
        scale_range: Sequence[float] = (0.2, 0.4),
        num_control_points: int = 4,
        interpolation: Any = InterpolationMode.BILINEAR,
        mask_interpolation: Any = InterpolationMode.NEAREST,
        keypoint_remapping_method: str = "mask",
        p: float = 0.5,
        border_mode: int | str = "constant",
        fill: FillArgument = 0,
        fill_mask: float = 0,
    ) -> None:
        self.scale_range = bounds("scale_range", scale_range, 0, 1)
        self.num_control_points = whole(
            "num_control_points", num_control_points, 2, _MOST_CONTROL_POINTS
        )
        one_of("keypoint_remapping_method", keypoint_remapping_method, _REMAPPINGS)
        super().__init__(interpolation, mask_interpolation, border_mode, fill, fill_mask, p)

    def _emit_applied(self, program: Program) -> None:
        self._add(program, "thin_plate_spline", *self.scale_range, self.num_control_points)


class GridDistortion(OpenCVWarp):
    """Stretches each band of columns and of rows by its own factor."""

    def __init__(
        self,
        num_steps: int = 5,
        distort_limit: float | Sequence[float] = (-0.3, 0.3),
        interpolation: Any = InterpolationMode.BILINEAR,
        normalized: bool = True,
        mask_interpolation: Any = InterpolationMode.NEAREST,
        keypoint_remapping_method: str = "mask",
        p: float = 0.5,
        border_mode: int | str = "constant",
        fill: FillArgument = 0,
        fill_mask: float = 0,
    ) -> None:
        self.num_steps = whole("num_steps", num_steps, 1, _MOST_STEPS)
        limits = either_way("distort_limit", distort_limit)
        self.distort_limit = bounds("distort_limit", limits, -1, 1)
        self.normalized = bool(normalized)
        one_of("keypoint_remapping_method", keypoint_remapping_method, _REMAPPINGS)
        super().__init__(interpolation, mask_interpolation, border_mode, fill, fill_mask, p)

    def _emit_applied(self, program: Program) -> None:
        self._add(program, "grid_distortion", self.num_steps, *self.distort_limit, self.normalized)
