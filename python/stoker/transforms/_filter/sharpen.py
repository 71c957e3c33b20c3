"""Filters that bring out edges."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from stoker._arguments import bounds, number, one_of
from stoker._program import Program
from stoker.transforms._base import Sometimes
from stoker.transforms._counterparts import stands_for_torchvision
from stoker.transforms._filter.window import blur_sides, from_zero, odd_side

# Of lightness and strength. Larger weights would leave uint8's fixed point too few bits.
MOST_AMOUNT = 10


@stands_for_torchvision("sharpness_factor", "p")
class RandomAdjustSharpness(Sometimes):
    """A `sharpness_factor` of 0 smooths the image, 1 keeps it, and more sharpens it."""

    _needs_white = True

    def __init__(self, sharpness_factor: float, p: float = 0.5) -> None:
        self.sharpness_factor = number("sharpness_factor", sharpness_factor, 0)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("sharpness", self.sharpness_factor)


class Sharpen(Sometimes):
    """Blends in, by `alpha`, the image's Laplacian plus `lightness` times the image.

    With `method="gaussian"` it adds instead `alpha` times the image's difference from a blur of
    `kernel_size` and `sigma`.
    """

    _needs_white = True

    def __init__(
        self,
        alpha: Sequence[float] = (0.2, 0.5),
        lightness: Sequence[float] = (0.5, 1.0),
        method: Literal["kernel", "gaussian"] = "kernel",
        kernel_size: int = 5,
        sigma: float = 1.0,
        p: float = 0.5,
    ) -> None:
        self.alpha = bounds("alpha", alpha, 0, 1)
        self.lightness = bounds("lightness", lightness, 0, MOST_AMOUNT)
        self.method = one_of("method", method, ("kernel", "gaussian"))
        self.kernel_size = odd_side("kernel_size", kernel_size, 3)
        self.sigma = number("sigma", sigma, 0)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        if self.method == "kernel":
            program.add("sharpen", *self.alpha, *self.lightness)
        else:
            blur = self.kernel_size, self.kernel_size, self.sigma, self.sigma
            program.add("unsharp_mask", *blur, *self.alpha, 0, False)


class UnsharpMask(Sometimes):
    """Adds `alpha` times the image's difference from a blur, around where it is over `threshold`.

    The threshold is in 255ths of white. A sigma of 0 is chosen to suit the blur's size.
    """

    _needs_white = True

    def __init__(
        self,
        blur_limit: int | Sequence[int] = (3, 7),
        sigma_limit: float | Sequence[float] = 0.0,
        alpha: float | Sequence[float] = (0.2, 0.5),
        threshold: float = 10,
        p: float = 0.5,
    ) -> None:
        self.blur_limit = blur_sides(blur_limit)
        self.sigma_limit = from_zero("sigma_limit", sigma_limit)
        self.alpha = from_zero("alpha", alpha, 1)
        self.threshold = number("threshold", threshold, 0, 255)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        ranges = *self.blur_limit, *self.sigma_limit, *self.alpha
        program.add("unsharp_mask", *ranges, self.threshold / 255, True)


class Enhance(Sometimes):
    """Blends towards Pillow's EDGE_ENHANCE or DETAIL, by a factor from `alpha_range`."""

    _needs_white = True

    def __init__(
        self,
        mode: Literal["edge", "detail"] = "edge",
        alpha_range: Sequence[float] = (0.5, 1.0),
        p: float = 0.5,
    ) -> None:
        self.mode = one_of("mode", mode, ("edge", "detail"))
        self.alpha_range = bounds("alpha_range", alpha_range, 0)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("enhance", *self.alpha_range, self.mode == "edge")


class Emboss(Sometimes):
    """Adds `alpha` times a diagonal gradient, whose weights grow with `strength`."""

    _needs_white = True

    def __init__(
        self,
        alpha: Sequence[float] = (0.2, 0.5),
        strength: Sequence[float] = (0.2, 0.7),
        p: float = 0.5,
    ) -> None:
        self.alpha = bounds("alpha", alpha, 0, 1)
        self.strength = bounds("strength", strength, 0, MOST_AMOUNT)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("emboss", *self.alpha, *self.strength)
