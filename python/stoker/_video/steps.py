"""Holds the steps that run in Python to one draw a clip."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._hook import seeding_from
from stoker._pixels import interleaved
from stoker._program import Program, PythonStep


class ClipProgram(Program):
    """One that is run on each frame of a clip."""

    def add_callable(self, step: PythonStep, title: str, geometric: bool, wrapper: str) -> None:
        super().add_callable(_SameDraws(step, title), title, geometric, wrapper)


class _SameDraws:
    """Nothing tells where a callable draws from, so it is run twice on each clip's first frame."""

    def __init__(self, step: PythonStep, title: str) -> None:
        self._step = step
        self._title = title
        self._last_keys: dict[int, int] = {}  # by thread

    def __call__(self, image: NDArray[Any], channels_first: bool, key: int) -> Any:
        thread = threading.get_ident()
        if self._last_keys.get(thread) == key:
            return self._step(image, channels_first, key)
        with seeding_from(key):
            trial = interleaved(self._step(image.copy(), channels_first, key), channels_first)[0]
        result = self._step(image, channels_first, key)
        if not np.array_equal(trial, interleaved(result, channels_first)[0], equal_nan=True):
            raise ValueError(
                f"{self._title} runs in Python on each frame, and gave two results for one, so it "
                "would draw anew for every frame of a clip; use a step of stoker.transforms, or "
                "a function that draws only from a parameter named `rng`"
            )
        self._last_keys[thread] = key
        return result
