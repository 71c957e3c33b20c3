"""From pixels to a model's input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stoker._arguments import as_sequence, number
from stoker._fill import for_image_and_mask
from stoker._pixels import DTYPES, dtype_name
from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._counterparts import COUNTERPARTS, stands_for_torchvision

# As `scaling` in transform/step.h.
_UNSCALED, _MULTIPLIED, _DIVIDED = range(3)
_MASK_DTYPES = ("uint8", "uint16", "int32", "int64", "float32")


@stands_for_torchvision()
class ToImage(Transform):
    """Makes the axes CHW, and keeps the values."""

    def _emit(self, program: Program) -> None:
        program.put_channels_first()


@stands_for_torchvision()
class ToTensor(ToImage):
    """Makes the axes CHW, and integer levels float32 from 0 to 1."""

    def _emit(self, program: Program) -> None:
        super()._emit(program)
        program.add("convert", DTYPES.index("float32"), _DIVIDED)


class MaybeToTensor(Transform):
    """Stands for v2's ToTensor and timm's MaybeToTensor, which leave a tensor as it is."""

    def _emit(self, program: Program) -> None:
        program.add("maybe_to_tensor")
        program.form = replace(program.form, channels_first=True)


@stands_for_torchvision("dtype", "scale")
class ToDtype(Transform):
    """Changes the dtype; with `scale`, so that white stays white (255, 65535 or 1.0).

    Only a dict such as {"image": "float32", "mask": "int64"} changes a mask's, and never its scale.
    """

    def __init__(self, dtype: Any, scale: bool = False) -> None:
        image, mask = for_image_and_mask("dtype", dtype)
        self.dtype = None if image is None and mask is not None else dtype_name(image)
        self.mask_dtype = None if mask is None else dtype_name(mask, _MASK_DTYPES)
        self.scale = bool(scale)

    def _emit(self, program: Program) -> None:
        program.mask_dtype = self.mask_dtype or program.mask_dtype
        if self.dtype is None:
            return
        short = self.dtype if self.dtype in ("float16", "bfloat16") else None
        program.form = replace(program.form, dtype=short)
        working = "float32" if short else self.dtype
        program.add("convert", DTYPES.index(working), _MULTIPLIED if self.scale else _UNSCALED)


@stands_for_torchvision()
class PILToTensor(ToImage):
    """Makes the axes CHW, and keeps the values."""


@stands_for_torchvision("dtype")
class ConvertImageDtype(ToDtype):
    """Changes the dtype, so that white stays white."""

    def __init__(self, dtype: Any = "float32") -> None:
        super().__init__(dtype, scale=True)


@stands_for_torchvision()
class ToPureTensor(Transform):
    """Does nothing: a batch holds only plain arrays or tensors."""

    def _emit(self, program: Program) -> None:
        pass


@stands_for_torchvision("mean", "std")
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
        signed = any(mean / std > 0 for mean, std in zip(self.mean, self.std, strict=True))
        program.form = replace(program.form, normalized=signed)


# Until it becomes a tensor, the image already stands for a Pillow one.
COUNTERPARTS["ToPILImage"] = lambda given: ToPureTensor()
COUNTERPARTS["Identity"] = lambda given: ToPureTensor()
