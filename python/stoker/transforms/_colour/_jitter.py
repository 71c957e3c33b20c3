"""Random brightness, contrast, saturation and hue."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, number, one_of
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform
from stoker.transforms._counterparts import stands_for_torchvision

Range = float | Sequence[float]

# Factors are applied as float32.
_MOST_FACTOR = 1e30


def _around(
    name: str, given: Range, centre: float, least: float, most: float
) -> tuple[float, float]:
    """A range, or one number that says how far it reaches on either side of the centre."""
    values = as_sequence(given)
    if len(values) != 1:
        return bounds(name, given, least, most)
    reach = number(name, values[0], 0, most - centre)
    return max(centre - reach, least), centre + reach


def _factors(name: str, given: Range | None) -> tuple[float, float]:
    return _around(name, 0 if given is None else given, 1, 0, _MOST_FACTOR)


def _shifts(name: str, given: Range, most: float) -> tuple[float, float]:
    return _around(name, given, 0, -most, most)


class _Adjusting(Transform):
    _needs_white = True

    def __init__(
        self,
        brightness: Range | None = None,
        contrast: Range | None = None,
        saturation: Range | None = None,
        hue: Range | None = None,
    ) -> None:
        self.brightness = _factors("brightness", brightness)
        self.contrast = _factors("contrast", contrast)
        self.saturation = _factors("saturation", saturation)
        self.hue = _shifts("hue", 0 if hue is None else hue, 0.5)

    def _ranges(self) -> tuple[float, ...]:
        return *self.brightness, *self.contrast, *self.saturation, *self.hue


@stands_for_torchvision("brightness", "contrast", "saturation", "hue")
class ColorJitter(_Adjusting):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Each is (least, most), or one number for how far to go from no change. The first three are
    factors, and hue is a share of a turn, up to 0.5.
    """

    def _emit(self, program: Program) -> None:
        program.add("colour_jitter", *self._ranges())


@stands_for_torchvision("brightness", "contrast", "saturation", "hue", "p")
class RandomPhotometricDistort(_Adjusting):
    """SSD's distortion: ColorJitter's four changes and a shuffle of the channels, each with
    probability `p`. Contrast comes before saturation and hue, or after them."""

    def __init__(
        self,
        brightness: Sequence[float] = (0.875, 1.125),
        contrast: Sequence[float] = (0.5, 1.5),
        saturation: Sequence[float] = (0.5, 1.5),
        hue: Sequence[float] = (-0.05, 0.05),
        p: float = 0.5,
    ) -> None:
        super().__init__(
            bounds("brightness", brightness),
            bounds("contrast", contrast),
            bounds("saturation", saturation),
            bounds("hue", hue),
        )
        self.p = number("p", p, 0, 1)

    def _emit(self, program: Program) -> None:
        program.add("photometric_distort", *self._ranges(), self.p)


class RandomBrightnessContrast(Sometimes):
    """Multiplies the levels by 1 plus a contrast, and adds a brightness.

    The brightness is a share of white, or without `brightness_by_max` of the image's mean.
    `ensure_safe_range` reins both in so that no level is clipped.
    """

    _needs_white = True

    def __init__(
        self,
        brightness_limit: Range = (-0.2, 0.2),
        contrast_limit: Range = (-0.2, 0.2),
        brightness_by_max: bool = True,
        ensure_safe_range: bool = False,
        p: float = 0.5,
    ) -> None:
        self.brightness_limit = _shifts("brightness_limit", brightness_limit, _MOST_FACTOR)
        self.contrast_limit = _shifts("contrast_limit", contrast_limit, _MOST_FACTOR)
        self.brightness_by_max = one_of("brightness_by_max", brightness_by_max, (True, False))
        self.ensure_safe_range = one_of("ensure_safe_range", ensure_safe_range, (True, False))
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        limits = *self.brightness_limit, *self.contrast_limit
        program.add("brightness_contrast", *limits, self.brightness_by_max, self.ensure_safe_range)


class HueSaturationValue(Sometimes):
    """Adds to hue, saturation and value. For any dtype, a turn is 180 and the others reach 255."""

    _needs_white = True

    def __init__(
        self,
        hue_shift_limit: Range = (-20, 20),
        sat_shift_limit: Range = (-30, 30),
        val_shift_limit: Range = (-20, 20),
        p: float = 0.5,
    ) -> None:
        self.hue_shift_limit = _shifts("hue_shift_limit", hue_shift_limit, 180)
        self.sat_shift_limit = _shifts("sat_shift_limit", sat_shift_limit, 255)
        self.val_shift_limit = _shifts("val_shift_limit", val_shift_limit, 255)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add(
            "shift_hsv", *self.hue_shift_limit, *self.sat_shift_limit, *self.val_shift_limit
        )


class RGBShift(Sometimes):
    """Adds a random amount to each channel.

    For any dtype, a range within -1 to 1 is in shares of white, and a wider one in 255ths.
    """

    _needs_white = True

    def __init__(
        self,
        r_shift_limit: Range = (-20, 20),
        g_shift_limit: Range = (-20, 20),
        b_shift_limit: Range = (-20, 20),
        p: float = 0.5,
    ) -> None:
        self.r_shift_limit = _shifts("r_shift_limit", r_shift_limit, 255)
        self.g_shift_limit = _shifts("g_shift_limit", g_shift_limit, 255)
        self.b_shift_limit = _shifts("b_shift_limit", b_shift_limit, 255)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        shifts: list[float] = []
        for least, most in (self.r_shift_limit, self.g_shift_limit, self.b_shift_limit):
            unit = 255 if least >= -1 and most <= 1 else 1
            shifts += least * unit, most * unit
        program.add("shift_rgb", *shifts)


class RandomSnow(Sometimes):
    """Multiplies the lightness of the darker pixels by `brightness_coeff`.

    Those are the pixels whose lightness, from 0 to 1, is under a third plus half the snow point.
    """

    _needs_white = True

    def __init__(
        self,
        brightness_coeff: float = 2.5,
        snow_point_range: Sequence[float] = (0.1, 0.3),
        method: str = "bleach",
        p: float = 0.5,
    ) -> None:
        self.brightness_coeff = number("brightness_coeff", brightness_coeff, most=_MOST_FACTOR)
        if self.brightness_coeff <= 0:
            raise ValueError(f"brightness_coeff must be positive, not {brightness_coeff}")
        self.snow_point_range = bounds("snow_point_range", snow_point_range, 0, 1)
        self.method = one_of("method", method, ("bleach",))
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("snow", *self.snow_point_range, self.brightness_coeff)
