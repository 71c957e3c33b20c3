"""Maps of levels."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, bounds, number, one_of, whole
from stoker._program import Program
from stoker.transforms._base import Sometimes
from stoker.transforms._counterparts import stands_for_torchvision

# As in transform/colour/clahe.c.
_MOST_TILES = 256


def _from_one(name: str, given: float | Sequence[float], least: float) -> tuple[float, float]:
    """A range, or one number that is the end of a range from 1."""
    values = as_sequence(given)
    return (1, number(name, values[0], 1)) if len(values) == 1 else bounds(name, given, least)


class _Plain(Sometimes):
    _needs_white = True
    _operation: str

    def _emit_applied(self, program: Program) -> None:
        program.add(self._operation)


@stands_for_torchvision("p")
class RandomInvert(_Plain):
    """Takes each level from white, with probability `p`."""

    _operation = "invert"


@stands_for_torchvision("p")
class RandomAutocontrast(_Plain):
    """Stretches each channel to reach from black to white, with probability `p`."""

    _operation = "autocontrast"


@stands_for_torchvision("p")
class RandomEqualize(_Plain):
    """Flattens each channel's histogram, with probability `p`."""

    _operation = "equalize"


@stands_for_torchvision("bits", "p")
class RandomPosterize(Sometimes):
    """Keeps the highest `bits` of each level, from 0 to 8, with probability `p`."""

    _needs_white = True

    def __init__(self, bits: int, p: float = 0.5) -> None:
        self.bits = whole("bits", bits, 0, 8)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("posterize", self.bits)


@stands_for_torchvision("threshold", "p")
class RandomSolarize(Sometimes):
    """Inverts the levels from `threshold` up, with probability `p`.

    The threshold is a level of the image's dtype: the middle is 128 for uint8 and 0.5 for floats.
    """

    _needs_white = True

    def __init__(self, threshold: float, p: float = 0.5) -> None:
        self.threshold = number("threshold", threshold)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("solarize", self.threshold)


class RandomGamma(Sometimes):
    """Raises the levels, as shares of white, to a power. `gamma_limit` is in hundredths."""

    _needs_white = True

    def __init__(self, gamma_limit: float | Sequence[float] = (80, 120), p: float = 0.5) -> None:
        self.gamma_limit = _from_one("gamma_limit", gamma_limit, 1)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("gamma", *(limit / 100 for limit in self.gamma_limit))


class RandomToneCurve(Sometimes):
    """Maps the levels by a Bézier curve, whose two inner points move by a deviation of `scale`."""

    _needs_white = True

    def __init__(self, scale: float = 0.1, per_channel: bool = False, p: float = 0.5) -> None:
        self.scale = number("scale", scale, 0, 1)
        self.per_channel = one_of("per_channel", per_channel, (True, False))
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("tone_curve", self.scale, self.per_channel)


class CLAHE(Sometimes):
    """Equalizes grey, or the L of Lab, in tiles, with a limit on the gain in contrast.

    `tile_grid_size` is (across, down), as in OpenCV.
    """

    _needs_white = True

    def __init__(
        self,
        clip_limit: float | Sequence[float] = 4.0,
        tile_grid_size: Sequence[int] = (8, 8),
        p: float = 0.5,
    ) -> None:
        self.clip_limit = _from_one("clip_limit", clip_limit, 0)
        self.tile_grid_size = tuple(
            whole("tile_grid_size", tiles, 1, _MOST_TILES) for tiles in as_sequence(tile_grid_size)
        )
        if len(self.tile_grid_size) != 2:
            raise ValueError(f"tile_grid_size must be (across, down), not {tile_grid_size!r}")
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("clahe", *self.clip_limit, *self.tile_grid_size)
