"""Moves of whole pixels."""

from __future__ import annotations

from collections.abc import Sequence

from stoker._arguments import as_sequence, whole
from stoker._program import Program, Size
from stoker.transforms._base import Sometimes

# As in transform/geometry/symmetry.c and grid_shuffle.c.
_TRANSPOSES, _MIRRORS, _UPENDS = 1, 2, 4
_MOST_TILES_A_SIDE = 256


class _Symmetry(Sometimes):
    _choices: Sequence[int]

    def _emit_applied(self, program: Program) -> None:
        size: Size | None = "unknown"
        if program.form.square:
            size = None
        elif len(self._choices) == 1 or program.form.size == "varied":
            size = "kept"
        program.add_move("square_symmetry", *self._choices, size=size)


class Transpose(_Symmetry):
    """Swaps rows and columns."""

    _choices = (_TRANSPOSES,)


class RandomRotate90(_Symmetry):
    """Takes 0, 1, 2 or 3 quarter turns."""

    _choices = (0, _TRANSPOSES | _UPENDS, _MIRRORS | _UPENDS, _TRANSPOSES | _MIRRORS)

    def __init__(self, p: float = 1) -> None:
        super().__init__(p)


class SquareSymmetry(_Symmetry):
    """Takes one of the four quarter turns or of their four mirror images."""

    _choices = range(8)

    def __init__(self, p: float = 1) -> None:
        super().__init__(p)


class D4(SquareSymmetry):
    """SquareSymmetry, by the name of its group."""


class RandomGridShuffle(Sometimes):
    """Cuts the image into `grid` (rows, columns) tiles, and shuffles those of each size."""

    def __init__(self, grid: Sequence[int] = (3, 3), p: float = 0.5) -> None:
        self.grid = tuple(whole("grid", side, 1, _MOST_TILES_A_SIDE) for side in as_sequence(grid))
        if len(self.grid) != 2:
            raise ValueError(f"grid must be (rows, columns), not {grid!r}")
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add_move("grid_shuffle", *self.grid)
