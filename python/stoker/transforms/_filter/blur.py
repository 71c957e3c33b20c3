"""Blurs."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, doubled_if_one
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._filter.window import blur_sides, from_zero, odd_side, whole_range

# As in transform/filter/defocus.c.
LARGEST_RADIUS = 63


@stands_for_torchvision("kernel_size", "sigma")
class GaussianBlur(Transform):
    """Blurs over `kernel_size`, one odd number or (width, height), with a sigma from the range."""

    def __init__(
        self, kernel_size: int | Sequence[int], sigma: float | Sequence[float] = (0.1, 2.0)
    ) -> None:
        sides = [odd_side("kernel_size", side) for side in as_sequence(kernel_size)]
        if len(sides) not in (1, 2):
            raise ValueError(
                f"kernel_size must be one number or (width, height), not {kernel_size!r}"
            )
        self.kernel_size = sides[0], sides[-1]
        self.sigma = bounds("sigma", doubled_if_one(sigma))
        if self.sigma[0] <= 0:
            raise ValueError(f"sigma must be positive, not {sigma!r}")

    def _emit(self, program: Program) -> None:
        program.add("gaussian_blur", *self.kernel_size, *self.sigma)


class _SquareBlur(Sometimes):
    _operation: str

    def __init__(self, blur_limit: int | Sequence[int] = (3, 7), p: float = 0.5) -> None:
        self.blur_limit = blur_sides(blur_limit)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add(self._operation, *self.blur_limit)


class Blur(_SquareBlur):
    """The mean of a square, whose odd side is drawn from `blur_limit`."""

    _operation = "box_blur"


class MedianBlur(_SquareBlur):
    """Each channel's median over a square, whose odd side is drawn from `blur_limit`."""

    _operation = "median_blur"


class MotionBlur(Sometimes):
    """The mean along a line through a square, whose odd side is drawn from `blur_limit`.

    Angles are in degrees, clockwise from the right. A direction of 1 keeps only the line's forward
    half, and -1 the other. `allow_shifted` moves it off the centre by up to half the radius.
    """

    def __init__(
        self,
        blur_limit: int | Sequence[int] = (3, 7),
        allow_shifted: bool = True,
        angle_range: Sequence[float] = (0, 360),
        direction_range: Sequence[float] = (-1.0, 1.0),
        p: float = 0.5,
    ) -> None:
        self.blur_limit = blur_sides(blur_limit)
        self.allow_shifted = bool(allow_shifted)
        self.angle_range = bounds("angle_range", angle_range)
        self.direction_range = bounds("direction_range", direction_range, -1, 1)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        ranges = *self.blur_limit, *self.angle_range, *self.direction_range
        program.add("motion_blur", *ranges, self.allow_shifted)


class Defocus(Sometimes):
    """The mean of a disc, whose rim is softened by a Gaussian with a sigma from `alias_blur`."""

    def __init__(
        self,
        radius: int | Sequence[int] = (3, 10),
        alias_blur: float | Sequence[float] = (0.1, 0.5),
        p: float = 0.5,
    ) -> None:
        self.radius = whole_range("radius", radius, 1, LARGEST_RADIUS)
        self.alias_blur = from_zero("alias_blur", alias_blur)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("defocus", *self.radius, *self.alias_blur)
