"""From pixels to a model's input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from stoker._arguments import number
from stoker._pixels import DTYPES, dtype_name
from stoker._recipe import Program
from stoker.transforms._base import Transform, as_sequence

# As `scaling` in transform/plan.h.
_UNSCALED, _MULTIPLIED, _DIVIDED = range(3)


class ToImage(Transform):
    """Makes the axes CHW, and keeps the values."""

    def _emit(self, program: Program) -> None:
        program.add("channels_first")
        program.channels_first = True


class ToTensor(ToImage):
    """Makes the axes CHW, and integer levels float32 from 0 to 1."""

    def _emit(self, program: Program) -> None:
        super()._emit(program)
        program.add("convert", DTYPES.index("float32"), _DIVIDED)


class ToDtype(Transform):
    """Changes the dtype; with `scale`, so that white stays white (255, 65535 or 1.0)."""

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        self.dtype = dtype_name(dtype)
        self.scale = bool(scale)

    def _emit(self, program: Program) -> None:
        program.dtype = self.dtype if self.dtype in ("float16", "bfloat16") else None
        working = "float32" if program.dtype else self.dtype
        program.add("convert", DTYPES.index(working), _MULTIPLIED if self.scale else _UNSCALED)


class Normalize(Transform):
    """(level - mean) / std, for each channel of a float image."""

    def __init__(
        self, mean: float | Sequence[float], std: float | Sequence[float], inplace: bool = False
    ) -> None:
        means = [number("mean", value) for value in as_sequence(mean)]
        deviations = [number("std", value) for value in as_sequence(std)]
        count = max(len(means), len(deviations), 1)
        if len(means) not in (1, count) or len(deviations) not in (1, count):
            raise ValueError(f"mean and std must each have a number a channel: {mean!r}, {std!r}")
        if 0 in deviations:
            raise ValueError(f"std must not hold a zero, as {std!r} does")
        self.mean = means * (count // len(means))
        self.std = deviations * (count // len(deviations))

    def _emit(self, program: Program) -> None:
        program.add("normalize", *self.mean, *self.std)
