"""Noise over the whole image."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import bounds, number
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform
from stoker.transforms._counterparts import stands_for_torchvision

# As in transform/effect/gaussian_noise.c.
_MOST_NOISE = 1e5


@stands_for_torchvision("mean", "sigma", "clip")
class GaussianNoise(Transform):
    """Adds normal noise to each level. `mean` and `sigma` are shares of white, for any dtype."""

    def __init__(self, mean: float = 0.0, sigma: float = 0.1, clip: bool = True) -> None:
        self.mean = number("mean", mean, -_MOST_NOISE, _MOST_NOISE)
        self.sigma = number("sigma", sigma, 0, _MOST_NOISE)
        self.clip = self._needs_white = bool(clip)

    def _emit(self, program: Program) -> None:
        program.add("gaussian_noise", self.mean, self.sigma, self.clip)


class SaltAndPepper(Sometimes):
    """Turns a share `amount` of the pixels white or black; `salt_vs_pepper` of those, white."""

    _needs_white = True

    def __init__(
        self,
        amount: Sequence[float] = (0.01, 0.06),
        salt_vs_pepper: Sequence[float] = (0.4, 0.6),
        p: float = 0.5,
    ) -> None:
        self.amount = bounds("amount", amount, 0, 1)
        self.salt_vs_pepper = bounds("salt_vs_pepper", salt_vs_pepper, 0, 1)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add("salt_and_pepper", *self.amount, *self.salt_vs_pepper)
