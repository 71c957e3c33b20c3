"""Steps that call Python from a worker."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._torchvision import comes_from


def takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # some built-ins have no signature
        return False


def _suits_pillow(image: NDArray[Any], channels_first: bool) -> bool:
    return not channels_first and image.dtype == np.uint8 and image.shape[2] <= 4


def _to_pillow(image: NDArray[Any]) -> Any:
    from PIL import Image

    return Image.fromarray(image[:, :, 0] if image.shape[2] == 1 else image)


def _for_torchvision(image: NDArray[Any], channels_first: bool) -> Any:
    if _suits_pillow(image, channels_first):
        return _to_pillow(image)
    tensor = importlib.import_module("torch").from_numpy(
        image if channels_first else image.transpose(2, 0, 1)
    )
    # v2's arguments can be given by type, and its own ToImage makes this one.
    types = sys.modules.get("torchvision.tv_tensors")
    return types.Image(tensor) if types else tensor


class Lambda(Transform):
    """Calls a function with the image as an array, and with a seeded `rng` if it takes one.

    Targets can follow the image through it only if it is not `geometric`: if it moves no pixel.
    """

    _where = "in Python, since it is Python code"
    # The class that would give it the same type of image.
    _wrapper = "Lambda"

    def __init__(self, lambd: Callable[..., Any], *, geometric: bool = True) -> None:
        if isinstance(lambd, type):
            raise TypeError(f"a transform must be an instance: write {lambd.__name__}(...)")
        if not callable(lambd):
            raise TypeError(f"a transform must be callable, not {lambd!r}")
        if comes_from(lambd, "albumentations") and not inspect.isroutine(lambd):
            raise TypeError(
                f"Albumentations' {type(lambd).__name__} is not translated; use its counterpart in "
                'stoker.transforms, or run it in Python: lambda image: step(image=image)["image"]'
            )
        self.lambd = lambd
        self.geometric = bool(geometric)
        self._takes_rng = takes_rng(lambd)
        # v2's transforms would hand an array back untouched.
        self._is_torchvisions = comes_from(lambd, "torchvision")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._title()})"

    def _title(self) -> str:
        title = getattr(self.lambd, "__name__", None) or repr(self.lambd)
        return type(self.lambd).__name__ if "\n" in title or " at 0x" in title else title

    def _emit(self, program: Program) -> None:
        program.add_callable(self._run, repr(self), self.geometric, self._wrapper)

    def _run(self, image: NDArray[Any], channels_first: bool, key: int) -> Any:
        given = self._prepare(image, channels_first)
        if self._takes_rng:
            return self.lambd(given, rng=np.random.default_rng(key))
        return self.lambd(given)

    def _prepare(self, image: NDArray[Any], channels_first: bool) -> Any:
        return _for_torchvision(image, channels_first) if self._is_torchvisions else image


class _PillowStep(Lambda):
    _wrapper = "PIL"

    def _emit(self, program: Program) -> None:
        # Not on a worker, where a fork could catch the import half done.
        importlib.import_module("PIL.Image")
        super()._emit(program)


class PIL(_PillowStep):
    """Calls a function with the image as a Pillow image."""

    def _prepare(self, image: NDArray[Any], channels_first: bool) -> Any:
        if channels_first or not (image.shape[2] == 1 or _suits_pillow(image, False)):
            raise TypeError(
                f"Pillow cannot hold {image.dtype} pixels of the shape {image.shape}; "
                "put T.PIL(...) before ToTensor, ToImage and ToDtype"
            )
        return _to_pillow(image)


class TorchSteps(_PillowStep):
    """Runs callables in a row on what they would get under torchvision: a Pillow image or a tensor,
    and then whatever the one before returned.

    Each comes with what keeps it in Python. `converter` is a translated ToTensor or the like that
    comes next.
    """

    def __init__(self, steps: list[tuple[Callable[..., Any], str]], converter: Any = None) -> None:
        self.steps = [Lambda(step) for step, _ in steps]
        self._converter = converter
        names = ["it"] if len(steps) == 1 else [each._title().split("(")[0] for each in self.steps]
        reasons = (f"{name} {reason}" for name, (_, reason) in zip(names, steps, strict=True))
        self._where = f"in Python, since {'; '.join(reasons)}"
        self.geometric = True

    def __repr__(self) -> str:
        return ", ".join(step._title() for step in self.steps)

    def _run(self, image: NDArray[Any], channels_first: bool, key: int) -> Any:
        rng = functools.cache(lambda: np.random.default_rng(key))
        value = self._prepare(image, channels_first)
        for step in self.steps:
            value = step.lambd(value, rng=rng()) if step._takes_rng else step.lambd(value)
        # To torchvision an array is HWC, while a worker would take it to be as the tensor was.
        if self._converter is not None and channels_first and isinstance(value, np.ndarray):
            return self._converter(value)
        return value

    def _prepare(self, image: NDArray[Any], channels_first: bool) -> Any:
        return _for_torchvision(image, channels_first)
