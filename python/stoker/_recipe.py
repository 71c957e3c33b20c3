"""How a stored image becomes a value; see stoker_recipe in stoker.h."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._arguments import one_of, whole
from stoker._pixels import DTYPES

Mode = Literal["RGB", "L", "unchanged"]
# In the order of stoker_mode.
MODES: tuple[Mode, ...] = ("RGB", "L", "unchanged")

# Takes an image, whether its axes are CHW, and the key for its random draws.
PythonStep = Callable[[NDArray[Any], bool, int], Any]

# Whether a batch's images have one size: "fixed" by a transform, "kept" as equal as the inputs
# are, or "unknown" after Python code.
Size = Literal["fixed", "kept", "unknown"]


@dataclass
class Program:
    """A tree of transforms, flattened into the core's operations."""

    operations: list[tuple[str, NDArray[np.float64], int, int]] = field(default_factory=list)
    callables: list[PythonStep] = field(default_factory=list)
    # A line for each transform: what it is, and where it runs.
    notes: list[str] = field(default_factory=list)
    size: Size = "kept"
    # Whether it may move pixels, as any Python code may.
    geometric: bool = False
    # None after Python code, which may have changed the layout.
    channels_first: bool | None = False
    # Short floats are worked on as float32, and rounded once at the end.
    dtype: str | None = None

    def add(self, name: str, *arguments: float) -> None:
        """Appends an operation, whose draws are keyed by its transform's place in the tree."""
        place = len(self.notes)
        self.operations.append((name, np.array(arguments, np.float64), len(arguments), place))

    def add_callable(self, step: PythonStep) -> None:
        self.add("call", len(self.callables))
        self.callables.append(step)
        self.size = "unknown"
        self.geometric = True
        self.channels_first = None


@dataclass(frozen=True)
class Recipe:
    # None is "RGB" for files and "unchanged" for arrays.
    mode: Mode | None = None
    exif: bool = True
    max_pixels: int = _core.MAX_PIXELS
    max_scans: int = _core.MAX_SCANS
    program: Program = field(default_factory=Program)
    dtype: str | None = None
    channels_last: bool = False
    draft: bool = False

    def __post_init__(self) -> None:
        if self.mode is not None:
            one_of("mode", self.mode, MODES)
        whole("max_pixels", self.max_pixels, 1)
        whole("max_scans", self.max_scans, 1, 2**31 - 1)

    @property
    def output_dtype(self) -> str | None:
        return self.dtype or self.program.dtype

    def describe(self, encoded: bool) -> tuple[Any, ...]:
        return (
            MODES.index(self.mode or ("RGB" if encoded else "unchanged")),
            self.exif,
            self.max_pixels,
            self.max_scans,
            tuple(self.program.operations),
            DTYPES.index(self.output_dtype) if self.output_dtype else -1,
            self.channels_last,
            self.draft,
        )
