"""The colour casts of lights of different temperatures."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from stoker._arguments import as_sequence, bounds, one_of, whole
from stoker._program import Program
from stoker.transforms._base import Sometimes

# The first two are as in transform/colour/tone.c.
_WHITE, _APART, _HOTTEST = 6000, 500, 15000
_COOLEST = {"blackbody": 3000, "cied": 4000}

# From linear sRGB. Each row sums to that coordinate of D65.
_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)


def _black_body(kelvin: float) -> tuple[float, float]:
    """The chromaticity under Planck's law, by Krystek's rational fit."""
    u = 0.860117757 + 1.54118254e-4 * kelvin + 1.28641212e-7 * kelvin**2
    u /= 1 + 8.42420235e-4 * kelvin + 7.08145163e-7 * kelvin**2
    v = 0.317398726 + 4.22806245e-5 * kelvin + 4.20481691e-8 * kelvin**2
    v /= 1 - 2.89741816e-5 * kelvin + 1.61456053e-7 * kelvin**2
    divisor = 2 * u - 8 * v + 4
    return 3 * u / divisor, 2 * v / divisor


def _daylight(kelvin: float) -> tuple[float, float]:
    """The chromaticity of the CIE's D illuminant."""
    t = 1000 / kelvin
    if kelvin <= 7000:
        x = 0.244063 + 0.09911 * t + 2.9678 * t**2 - 4.607 * t**3
    else:
        x = 0.23704 + 0.24748 * t + 1.9018 * t**2 - 2.0064 * t**3
    return x, -3 * x**2 + 2.87 * x - 0.275


def _gains(x: float, y: float) -> tuple[float, float]:
    """Red and blue over green, in sRGB, of a light whose L in Lab is lowered from 100 to 50."""
    white = _TO_XYZ.sum(axis=1)
    roots = np.cbrt(np.array([x, y, 1 - x - y]) / y / white) - 50 / 116
    linear = np.linalg.solve(_TO_XYZ, white * roots**3).clip(0)
    red, green, blue = np.where(
        linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055
    )
    # Rounding hides the last bits, which differ among NumPy's builds.
    return round(red / green, 5), round(blue / green, 5)


@functools.cache
def _table(mode: str) -> tuple[float, ...]:
    light = _black_body if mode == "blackbody" else _daylight
    temperatures = range(_COOLEST[mode], _HOTTEST + 1, _APART)
    return tuple(gain for kelvin in temperatures for gain in _gains(*light(kelvin)))


class PlanckianJitter(Sometimes):
    """Scales red and blue, as a light of a random temperature would.

    The light is a black body, from 3000 to 15000 K, or with `mode="cied"` daylight, from 4000 K.
    `temperature_limit` narrows that range, and must include 6000 K. Two draws in five are below
    6000 K, and on each side they are "uniform" or "gaussian".
    """

    _needs_white = True

    def __init__(
        self,
        mode: str = "blackbody",
        temperature_limit: Sequence[int] | None = None,
        sampling_method: str = "uniform",
        p: float = 0.5,
    ) -> None:
        self.mode = one_of("mode", mode, _COOLEST)
        limit = (_COOLEST[mode], _HOTTEST) if temperature_limit is None else temperature_limit
        least, most = bounds("temperature_limit", limit, _COOLEST[mode], _HOTTEST)
        if not least <= _WHITE <= most:
            raise ValueError(f"temperature_limit must include {_WHITE}, but is {limit!r}")
        self.temperature_limit = tuple(whole("temperature_limit", t) for t in as_sequence(limit))
        self.sampling_method = one_of("sampling_method", sampling_method, ("uniform", "gaussian"))
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        normal = self.sampling_method == "gaussian"
        table = _COOLEST[self.mode], *_table(self.mode)
        program.add("illuminant", *self.temperature_limit, normal, *table)
