"""torchvision's warps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker._arguments import as_sequence, bounds, doubled_if_one, number
from stoker._fill import Fill, FillArgument
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._geometry._style import either_way, warp_interpolation
from stoker.transforms._interpolation import InterpolationMode, filter_number

# As in transform/geometry/elastic.c.
_WIDEST_SIGMA = 1000


def _pair(name: str, given: Any, *limits: float) -> tuple[float, float]:
    values = [number(name, value, *limits) for value in as_sequence(given)]
    if len(values) != 2:
        raise ValueError(f"{name} must be two numbers, for x and y, not {given!r}")
    return values[0], values[1]


def _shears(given: float | Sequence[float] | None) -> tuple[float, ...]:
    """The ranges along x and y."""
    angles = as_sequence(0 if given is None else given)
    along_x, along_y = (angles[:2], angles[2:]) if len(angles) == 4 else (angles, (0, 0))
    return *either_way("shear", along_x), *bounds("shear", along_y)


class _Turning(Transform):
    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any,
        center: Sequence[float] | None,
        fill: FillArgument,
    ) -> None:
        self.degrees = either_way("degrees", degrees)
        self.interpolation = warp_interpolation(interpolation)
        self.center = None if center is None else _pair("center", center)
        self.fill = Fill(fill)

    def _turning_arguments(self) -> tuple[float, ...]:
        center = self.center is not None, *(self.center or (0, 0))
        return *self.degrees, *center, filter_number(self.interpolation)


@stands_for_torchvision("degrees", "interpolation", "expand", "center", "fill")
class RandomRotation(_Turning):
    """Turns anticlockwise about `center`, or the middle. `expand` makes room for the corners."""

    def __init__(
        self,
        degrees: float | Sequence[float],
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: FillArgument = 0,
    ) -> None:
        super().__init__(degrees, interpolation, center, fill)
        self.expand = bool(expand)

    def _emit(self, program: Program) -> None:
        fixed = self.degrees[0] == self.degrees[1]
        program.add_move(
            "random_rotation",
            *self._turning_arguments(),
            self.expand,
            fill=self.fill,
            size=("kept" if fixed else "varied") if self.expand else None,
        )


@stands_for_torchvision("degrees", "translate", "scale", "shear", "interpolation", "fill", "center")
class RandomAffine(_Turning):
    """Shears, turns clockwise, scales and shifts.

    `translate` is the greatest shifts, as shares of the width and the height. `shear` is in
    degrees: a range along x, and with four numbers then one along y.
    """

    def __init__(
        self,
        degrees: float | Sequence[float],
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: float | Sequence[float] | None = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: FillArgument = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__(degrees, interpolation, center, fill)
        self.translate = (0.0, 0.0) if translate is None else _pair("translate", translate, 0, 1)
        self.scale = (1.0, 1.0) if scale is None else bounds("scale", scale)
        if self.scale[0] <= 0:
            raise ValueError(f"scale must be above 0, not {scale!r}")
        self.shear = _shears(shear)

    def _emit(self, program: Program) -> None:
        arguments = *self._turning_arguments(), *self.translate, *self.scale, *_shears(self.shear)
        program.add_move("random_affine", *arguments, fill=self.fill)


@stands_for_torchvision("distortion_scale", "p", "interpolation", "fill")
class RandomPerspective(Sometimes):
    """Moves each corner inwards, by up to `distortion_scale` times half of each side."""

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: FillArgument = 0,
    ) -> None:
        super().__init__(p)
        self.distortion_scale = number("distortion_scale", distortion_scale, 0, 1)
        self.interpolation = warp_interpolation(interpolation)
        self.fill = Fill(fill)

    def _emit_applied(self, program: Program) -> None:
        arguments = self.distortion_scale, filter_number(self.interpolation)
        program.add_move("random_perspective", *arguments, fill=self.fill)


@stands_for_torchvision("alpha", "sigma", "interpolation", "fill")
class ElasticTransform(Transform):
    """Displaces by noise of up to `alpha` / 2 pixels, smoothed by a Gaussian of width `sigma`."""

    def __init__(
        self,
        alpha: float | Sequence[float] = 50.0,
        sigma: float | Sequence[float] = 5.0,
        interpolation: Any = InterpolationMode.BILINEAR,
        fill: FillArgument = 0,
    ) -> None:
        self.alpha = _pair("alpha", doubled_if_one(alpha))
        self.sigma = _pair("sigma", doubled_if_one(sigma), 0, _WIDEST_SIGMA)
        self.interpolation = warp_interpolation(interpolation)
        self.fill = Fill(fill)

    def _emit(self, program: Program) -> None:
        arguments = *self.alpha, *self.sigma, filter_number(self.interpolation)
        program.add_move("elastic", *arguments, fill=self.fill)
