"""Weather."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, number, one_of, whole
from stoker._program import Program
from stoker.transforms._base import Sometimes

_ROWS_A_DROP = {"drizzle": 4, "default": 3, "heavy": 1, "torrential": 0.5}
# As in transform/effect/rain.c.
_MOST_SLANT, _MOST_WIDTH, _MOST_LENGTH = 45, 255, 65535


class RandomRain(Sometimes):
    """Adds streaks, blurred by a box `blur_value` wide, and then darkens the image.

    A streak ends `slant_range` pixels to the right of its start. It is an eighth of the image's
    height unless `drop_length` is given. `drop_color` is from 0 to 255, for any dtype.
    """

    _needs_white = True

    def __init__(
        self,
        slant_range: Sequence[float] = (-10, 10),
        drop_length: int | None = None,
        drop_width: int = 1,
        drop_color: Sequence[int] = (200, 200, 200),
        blur_value: int = 7,
        brightness_coefficient: float = 0.7,
        rain_type: str = "default",
        p: float = 0.5,
    ) -> None:
        self.slant_range = bounds("slant_range", slant_range, -_MOST_SLANT, _MOST_SLANT)
        self.drop_length = (
            None if drop_length is None else whole("drop_length", drop_length, 1, _MOST_LENGTH)
        )
        self.drop_width = whole("drop_width", drop_width, 1, _MOST_WIDTH)
        self.drop_color = tuple(
            whole("drop_color", level, 0, 255) for level in as_sequence(drop_color)
        )
        if not self.drop_color:
            raise ValueError(f"drop_color must have a level a channel, not {drop_color!r}")
        self.blur_value = whole("blur_value", blur_value, 1, _MOST_WIDTH)
        if self.blur_value % 2 == 0:
            raise ValueError(f"blur_value must be odd, not {blur_value}")
        self.brightness_coefficient = number("brightness_coefficient", brightness_coefficient, 0, 1)
        self.rain_type = one_of("rain_type", rain_type, _ROWS_A_DROP)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        is_grey = len(set(self.drop_color)) == 1
        program.add(
            "rain",
            *self.slant_range,
            self.drop_length or 0,
            self.drop_width,
            _ROWS_A_DROP[self.rain_type],
            self.blur_value // 2,
            self.brightness_coefficient,
            *(self.drop_color[:1] if is_grey else self.drop_color),
        )
