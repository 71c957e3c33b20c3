"""Patterns of light and shade."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import bounds, number, one_of
from stoker._program import Program
from stoker.transforms._base import Sometimes

# The probability that the intensity is negated.
_DARKENING = {"brighten": 0.0, "darken": 1.0, "both": 0.5}
_PLASMA_SIZE = 256


class Illumination(Sometimes):
    """Multiplies the image by a ramp ("linear"), a slope from a "corner", or a "gaussian" spot.

    `angle_range` is the ramp's, in degrees; `center_range` and `sigma_range` are the spot's.
    """

    _needs_white = True

    def __init__(
        self,
        mode: str = "linear",
        intensity_range: Sequence[float] = (0.01, 0.2),
        effect_type: str = "both",
        angle_range: Sequence[float] = (0, 360),
        center_range: Sequence[float] = (0.1, 0.9),
        sigma_range: Sequence[float] = (0.2, 1.0),
        p: float = 0.5,
    ) -> None:
        self.mode = one_of("mode", mode, ("linear", "corner", "gaussian"))
        self.intensity_range = bounds("intensity_range", intensity_range, 0.01, 0.2)
        self.effect_type = one_of("effect_type", effect_type, _DARKENING)
        self.angle_range = bounds("angle_range", angle_range, 0, 360)
        self.center_range = bounds("center_range", center_range, 0, 1)
        self.sigma_range = bounds("sigma_range", sigma_range, 0.2, 1)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        shape: tuple[float, ...] = ()
        if self.mode == "linear":
            shape = self.angle_range
        elif self.mode == "gaussian":
            shape = (*self.center_range, *self.sigma_range)
        darkening = _DARKENING[self.effect_type]
        program.add(f"{self.mode}_illumination", *self.intensity_range, darkening, *shape)


class _Plasma(Sometimes):
    _needs_white = True

    def __init__(self, plasma_size: int, roughness: float, p: float) -> None:
        if plasma_size != _PLASMA_SIZE:
            raise ValueError(
                f"plasma_size must be left at {_PLASMA_SIZE}, not {plasma_size!r}: the pattern has "
                "a point for each pixel, as it has in Albumentations 2.0.8 whatever this says"
            )
        self.roughness = number("roughness", roughness)
        if self.roughness <= 0:
            raise ValueError(f"roughness must be above 0, not {roughness}")
        super().__init__(p)


class PlasmaBrightnessContrast(_Plasma):
    """Changes brightness and contrast by amounts that follow a fractal pattern.

    Each finer scale of the pattern is `roughness` times as strong: below 1 it looks like cloud.
    """

    def __init__(
        self,
        brightness_range: Sequence[float] = (-0.3, 0.3),
        contrast_range: Sequence[float] = (-0.3, 0.3),
        plasma_size: int = _PLASMA_SIZE,
        roughness: float = 3.0,
        p: float = 0.5,
    ) -> None:
        self.brightness_range = bounds("brightness_range", brightness_range, -1, 1)
        self.contrast_range = bounds("contrast_range", contrast_range, -1, 1)
        super().__init__(plasma_size, roughness, p)

    def _emit_applied(self, program: Program) -> None:
        ranges = (*self.brightness_range, *self.contrast_range)
        program.add("plasma_brightness_contrast", self.roughness, *ranges)


class PlasmaShadow(_Plasma):
    """Darkens the image by amounts that follow a fractal pattern.

    Each finer scale of the pattern is `roughness` times as strong: below 1 it looks like cloud.
    """

    def __init__(
        self,
        shadow_intensity_range: Sequence[float] = (0.3, 0.7),
        plasma_size: int = _PLASMA_SIZE,
        roughness: float = 3.0,
        p: float = 0.5,
    ) -> None:
        self.shadow_intensity_range = bounds("shadow_intensity_range", shadow_intensity_range, 0, 1)
        super().__init__(plasma_size, roughness, p)

    def _emit_applied(self, program: Program) -> None:
        program.add("plasma_shadow", self.roughness, *self.shadow_intensity_range)
