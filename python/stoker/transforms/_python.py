"""Steps that call Python from a worker."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._recipe import Program
from stoker.transforms._base import Transform


def _takes_rng(function: Callable[..., Any]) -> bool:
    try:
        return "rng" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # some built-ins have no signature
        return False


def _suits_pillow(image: NDArray[Any], channels_first: bool) -> bool:
    return not channels_first and image.dtype == np.uint8 and image.shape[2] <= 4


def _to_pillow(image: NDArray[Any]) -> Any:
    from PIL import Image

    return Image.fromarray(image[:, :, 0] if image.shape[2] == 1 else image)


class Lambda(Transform):
    """Calls a function with the image as an array, and with a seeded `rng` if it takes one."""

    _where = "in Python"

    def __init__(self, lambd: Callable[..., Any]) -> None:
        if isinstance(lambd, type):
            raise TypeError(f"a transform must be an instance: write {lambd.__name__}(...)")
        if not callable(lambd):
            raise TypeError(f"a transform must be callable, not {lambd!r}")
        self.lambd = lambd
        self._takes_rng = _takes_rng(lambd)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self.lambd, '__name__', None) or self.lambd!r})"

    def _emit(self, program: Program) -> None:
        program.add_callable(self._run)

    def _run(self, image: NDArray[Any], channels_first: bool, key: int) -> Any:
        given = self._prepare(image, channels_first)
        if self._takes_rng:
            return self.lambd(given, rng=np.random.default_rng(key))
        return self.lambd(given)

    def _prepare(self, image: NDArray[Any], channels_first: bool) -> Any:
        return image


class PIL(Lambda):
    """Calls a function with the image as a Pillow image."""

    def _prepare(self, image: NDArray[Any], channels_first: bool) -> Any:
        if channels_first or not (image.shape[2] == 1 or _suits_pillow(image, False)):
            raise TypeError(
                f"Pillow cannot hold {image.dtype} pixels of the shape {image.shape}; "
                "put T.PIL(...) before ToTensor, ToImage and ToDtype"
            )
        return _to_pillow(image)


class TorchStep(Lambda):
    """Gives a torch transform what it would get under torchvision: a Pillow image, then tensors."""

    _where = "in Python, having no native counterpart"

    def _prepare(self, image: NDArray[Any], channels_first: bool) -> Any:
        if _suits_pillow(image, channels_first):
            return _to_pillow(image)
        import torch

        return torch.from_numpy(image if channels_first else image.transpose(2, 0, 1))
