"""Mirroring."""

from __future__ import annotations

from stoker._arguments import number
from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._counterparts import stands_for_torchvision


class _Flip(Transform):
    _operation: str

    def __init__(self, p: float = 0.5) -> None:
        self.p = number("p", p, 0, 1)

    def _emit(self, program: Program) -> None:
        program.add_move(self._operation, self.p)


@stands_for_torchvision("p")
class RandomHorizontalFlip(_Flip):
    """Swaps left and right, with probability `p`."""

    _operation = "horizontal_flip"


@stands_for_torchvision("p")
class RandomVerticalFlip(_Flip):
    """Swaps top and bottom, with probability `p`."""

    _operation = "vertical_flip"
