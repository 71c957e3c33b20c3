"""Hiding parts of the image."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, number, one_of, whole
from stoker._program import Program
from stoker.transforms._base import Sometimes
from stoker.transforms._counterparts import stands_for_torchvision

# As in transform/effect/dropout.c.
_RANDOM_PAINTS = {"random_uniform": 1, "random": 2}
_MOST_HOLES = 10_000


def _colour(name: str, given: float | Sequence[float]) -> tuple[float, ...]:
    levels = tuple(number(name, level) for level in as_sequence(given))
    if not levels:
        raise ValueError(f"{name} must be one number, or one a channel, not {given!r}")
    return levels


def _refuse_for_masks(name: str, given: object) -> None:
    if given is not None:
        raise ValueError(f"{name} must be None, not {given!r}: a dropout leaves masks as they are")


def _in_pixels(heights: Sequence[float], widths: Sequence[float]) -> bool:
    sides = as_sequence(heights) + as_sequence(widths)
    in_pixels = any(side >= 1 for side in sides)
    if in_pixels and any(side % 1 for side in sides):
        raise ValueError(
            "hole_height_range and hole_width_range must both be whole pixels, or both shares "
            f"below 1, not {heights!r} and {widths!r}"
        )
    return in_pixels


@stands_for_torchvision("p", "scale", "ratio", "value", "inplace")
class RandomErasing(Sometimes):
    """Paints a rectangle with `value`: a number, one a channel, or "random" for normal noise.

    `scale` is its share of the area, and `ratio` its height over its width.
    """

    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: float | Sequence[float] | str | None = 0.0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        self.scale = bounds("scale", scale, 0, 1)
        self.ratio = bounds("ratio", ratio, 0)
        if self.ratio[0] == 0:
            raise ValueError(f"ratio must be above 0, not {ratio!r}")
        # torchvision's instances keep "random" as None.
        value = "random" if value is None else value
        self.value = (
            one_of("value", value, ["random"])
            if isinstance(value, str)
            else _colour("value", value)
        )

    def _emit_applied(self, program: Program) -> None:
        paint = (True, 0) if isinstance(self.value, str) else (False, *self.value)
        program.add("erase", *self.scale, *self.ratio, *paint)


class CoarseDropout(Sometimes):
    """Paints several rectangles with `fill`: a number, one a channel, "random" for uniform noise,
    or "random_uniform" for a random colour each.

    Their sides are in pixels if the greatest is 1 or more, and otherwise shares of the image's.
    """

    def __init__(
        self,
        num_holes_range: Sequence[int] = (1, 2),
        hole_height_range: Sequence[float] = (0.1, 0.2),
        hole_width_range: Sequence[float] = (0.1, 0.2),
        fill: float | Sequence[float] | str = 0,
        fill_mask: None = None,
        p: float = 0.5,
    ) -> None:
        for holes in as_sequence(num_holes_range):
            whole("num_holes_range", holes, 0, _MOST_HOLES)
        self.num_holes_range = tuple(map(int, bounds("num_holes_range", num_holes_range)))
        self.hole_height_range = bounds("hole_height_range", hole_height_range, 0)
        self.hole_width_range = bounds("hole_width_range", hole_width_range, 0)
        _in_pixels(hole_height_range, hole_width_range)
        self.fill = (
            one_of("fill", fill, _RANDOM_PAINTS) if isinstance(fill, str) else _colour("fill", fill)
        )
        _refuse_for_masks("fill_mask", fill_mask)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        sides = (*self.hole_height_range, *self.hole_width_range)
        paint = (_RANDOM_PAINTS[self.fill], 0) if isinstance(self.fill, str) else (0, *self.fill)
        in_pixels = _in_pixels(self.hole_height_range, self.hole_width_range)
        program.add("coarse_dropout", *self.num_holes_range, *sides, in_pixels, *paint)


class PixelDropout(Sometimes):
    """Sets each pixel, or `per_channel` each level, to `drop_value` with `dropout_prob`.

    A `drop_value` of None is one random colour for the image.
    """

    def __init__(
        self,
        dropout_prob: float = 0.01,
        per_channel: bool = False,
        drop_value: float | Sequence[float] | None = 0,
        mask_drop_value: None = None,
        p: float = 0.5,
    ) -> None:
        self.dropout_prob = number("dropout_prob", dropout_prob, 0, 1)
        self.per_channel = bool(per_channel)
        self.drop_value = None if drop_value is None else _colour("drop_value", drop_value)
        _refuse_for_masks("mask_drop_value", mask_drop_value)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        paint = (True, 0) if self.drop_value is None else (False, *self.drop_value)
        program.add("pixel_dropout", self.dropout_prob, self.per_channel, *paint)
