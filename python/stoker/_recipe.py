"""How a stored image becomes a value; see stoker_recipe in stoker.h."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from stoker import _core
from stoker._arguments import one_of, whole
from stoker._pixels import DTYPES
from stoker._program import Program
from stoker._video.clip import Clip

Mode = Literal["RGB", "L", "unchanged"]
# In the order of stoker_mode.
MODES: tuple[Mode, ...] = ("RGB", "L", "unchanged")
Packing = Literal["pixels", "jpeg"]
# In the order of stoker_packing.
_PACKINGS = (None, "pixels", "jpeg")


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
    # Clip 16-bit grey and always turn a TIFF upright, as Pillow's convert() does.
    as_pillow: bool = False
    packing: Packing | None = None
    clip: Clip | None = None  # if the files are videos

    def __post_init__(self) -> None:
        if self.mode is not None:
            one_of("mode", self.mode, MODES)
        whole("max_pixels", self.max_pixels, 1)
        whole("max_scans", self.max_scans, 1, 2**31 - 1)

    @property
    def output_dtype(self) -> str | None:
        return self.dtype or self.program.form.dtype

    def describe(self, encoded: bool, program: Program | None = None) -> tuple[Any, ...]:
        program = program or self.program
        dtype = self.dtype or program.form.dtype
        return (
            MODES.index(self.mode or ("RGB" if encoded else "unchanged")),
            self.exif,
            self.max_pixels,
            self.max_scans,
            tuple(program.operations),
            DTYPES.index(dtype) if dtype else -1,
            self.channels_last,
            self.draft,
            _PACKINGS.index(self.packing),
        )
