"""What all transforms share."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from stoker._arguments import as_sequence, number, whole
from stoker._hook import default_seed
from stoker._pixels import as_bfloat16, interleaved, is_pillow, is_tensor, looks_channels_first
from stoker._program import Form, Program
from stoker._single import run_program
from stoker.transforms._annotations import MaskProgram, is_mask, move_mask, refuse_coordinates

# As in transform/step.h.
LONGEST_SIDE = 2**28
_FORMS = (Form(), Form(channels_first=True))
# Pillow's modes whose channels are other colours than red, green and blue.
_OTHER_SPACES = ("CMYK", "YCbCr", "HSV", "LAB")


def height_and_width(size: int | Sequence[int]) -> tuple[int, int]:
    sides = [whole("size", side, 1, LONGEST_SIDE) for side in as_sequence(size)]
    if len(sides) not in (1, 2):
        raise ValueError(f"size must be one number or (height, width), not {size!r}")
    return sides[0], sides[-1]


def _key_of(seed: Any) -> int:
    if seed is None:
        return default_seed() or 0
    if isinstance(seed, Mapping) or is_pillow(seed) or getattr(seed, "shape", None):
        raise TypeError(
            "a transform takes one image and a seed, which must be an integer, not a "
            f"{type(seed).__name__}; masks and boxes follow an image in a stoker.Loader, through "
            "its targets="
        )
    return whole("seed", seed, -(2**63), 2**64 - 1) % 2**64


def _needs_converting(mode: str, program: Program) -> bool:
    """Whether the program would take the channels of Pillow's mode for red, green and blue."""
    if mode == "CMYK" and program.callables:  # which would get it as RGBA
        return True
    return mode in _OTHER_SPACES and any(
        operation.name in ("rgb", "grey") for operation in program.operations
    )


class Transform(ABC):
    """The base of Stoker's own transforms. For one of yours, put any callable in a Compose."""

    _where = "native"
    # Whether it takes floats to run from 0 to 1.
    _needs_white = False

    def __call__(
        self, image: Any, seed: int | None = None, *, channels_first: bool | None = None
    ) -> NDArray[Any]:
        """Runs on one array, tensor or Pillow image. The same seed gives the same draws.

        The seed is 0 by default or, inside a loader's callable, drawn for the sample or batch.
        Inside a PyTorch dataset or DataLoader, it is drawn from torch's global generator.

        Unless `channels_first` says otherwise, an array is HW or HWC, or else CHW if, like
        ToTensor's result, it has 1 or 3 entries on its first axis and over 4 on its last.
        A tensor is CHW, and torchvision's Mask is only moved.
        """
        key, title = _key_of(seed), type(self).__name__
        if is_tensor(image):
            refuse_coordinates(image)
            if is_mask(image) and (moves := self._moves_of_a_mask()):
                return move_mask(moves, image, key, title)
            if channels_first is False and image.ndim == 3:
                image = interleaved(image.permute(2, 0, 1), True)[0]
        shape: Sequence[int] = getattr(image, "shape", ())
        if channels_first is None:
            channels_first = looks_channels_first(shape)
        pixels, channels_first = interleaved(image, channels_first)
        program = Program(_FORMS[bool(channels_first)], explained=False)
        if channels_first:
            program.add("channels_first")
        self._compile(program)
        if is_pillow(image) and _needs_converting(image.mode, program):
            pixels = interleaved(image.convert("RGB"), False)[0]
        result = run_program(program, pixels, key, title)
        if len(shape) == 2 and result.shape[2] == 1 and not program.form.channels_first:
            result = result[:, :, 0]
        return as_bfloat16(result) if program.form.dtype == "bfloat16" else result

    def __repr__(self) -> str:
        arguments = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(arguments)})"

    def _moves_of_a_mask(self) -> MaskProgram | None:
        program = MaskProgram(_FORMS[True], explained=False)
        self._compile(program)
        if not program.opaque:
            return program
        warnings.warn(
            "the Mask is taken for an image, and its numbers may be blended or changed, since it "
            f"cannot follow {program.opaque[0]}",
            stacklevel=3,
        )
        return None

    def _refuse_override(self) -> None:
        if type(self).__call__ is not Transform.__call__:
            raise TypeError(
                f"{type(self).__name__} overrides __call__, which native code would not run; "
                "make it a plain callable that holds the transform instead of inheriting from it"
            )

    def _compile(self, program: Program) -> None:
        self._refuse_override()
        if self._needs_white and program.form.normalized:
            warnings.warn(
                f"{type(self).__name__} takes floats to run from 0 to 1, and may clip others; "
                "put it before Normalize",
                stacklevel=1,
            )
        self._emit(program)
        program.note(f"{self!r}: {self._where}" if program.explained else "")

    @abstractmethod
    def _emit(self, program: Program) -> None:
        """Adds its operations."""


class Sometimes(Transform):
    """A transform that happens with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = number("p", p, 0, 1)

    def _emit(self, program: Program) -> None:
        with program.sometimes(self.p):
            self._emit_applied(program)

    @abstractmethod
    def _emit_applied(self, program: Program) -> None:
        """Adds its operations, as if `p` were 1."""
