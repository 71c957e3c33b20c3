"""Recognises torchvision's datasets, and reads what they hold at this moment."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

_FOLDER = "torchvision.datasets.folder"


class NotNativeError(Exception):
    """Its text is the reason."""


@dataclass(frozen=True)
class Part:
    """A dataset whose sample is (transform(image), target_transform(target))."""

    name: str
    images: list[Any] | NDArray[np.uint8]  # paths, or NHWC pixels
    targets: Any
    transform: Any
    target_transform: Callable[[Any], Any] | None
    loader: Callable[[Any], Any] | None = None
    # Why the engine cannot stand in for the loader, if it cannot.
    obstacle: str | None = None

    def open(self, row: int) -> Any:
        """What the dataset would hand to its transform."""
        image = self.images[row]
        return self.loader(image) if self.loader else to_pillow(image)

    def target(self, row: int) -> Any:
        target = self.targets[row]
        return target if self.target_transform is None else self.target_transform(target)


def to_pillow(pixels: NDArray[Any]) -> Image.Image:
    return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels)


def origin(function: Any) -> tuple[str, str] | None:
    """The module and the name under which it was written, whatever a wrapper has copied."""
    code = getattr(function, "__code__", None)
    return code and (function.__globals__.get("__name__", ""), code.co_qualname)


def plain_attributes(dataset: Any, *names: str) -> list[Any]:
    """A property could give another value for each sample."""
    kind: Any = type(dataset)
    for name in names:
        if hasattr(getattr(kind, name, None), "__set__") or name not in vars(dataset):
            raise NotNativeError(f"{kind.__name__} computes its `{name}`")
    if kind.__getattribute__ is not object.__getattribute__:
        raise NotNativeError(f"{kind.__name__} overrides __getattribute__")
    return [vars(dataset)[name] for name in names]


def _loads_with_pillow(loader: Any) -> bool:
    if origin(loader) == (_FOLDER, "default_loader"):
        if sys.modules["torchvision"].get_image_backend() != "PIL":
            return False
        loader = sys.modules[_FOLDER].pil_loader
    return origin(loader) == (_FOLDER, "pil_loader")


def _folder(dataset: Any, *transforms: Any) -> Part:
    samples, loader = plain_attributes(dataset, "samples", "loader")
    if type(samples) not in (list, tuple, np.ndarray):
        raise NotNativeError(f"its `samples` are a {type(samples).__name__}, not a list")
    try:
        paths = [path for path, _ in samples]
    except (TypeError, ValueError):
        raise NotNativeError("its `samples` are not pairs of a path and a target") from None
    obstacle = None
    if not _loads_with_pillow(loader):
        obstacle = "it has a `loader` of its own"
    elif not all(issubclass(kind, str | os.PathLike) for kind in set(map(type, paths))):
        obstacle = "its `samples` hold something other than paths"
    targets = list(map(operator.itemgetter(1), samples))
    return Part(
        type(dataset).__name__, paths, targets, transforms[0], transforms[1], loader, obstacle
    )


def _pixels(data: Any) -> NDArray[np.uint8]:
    of_bytes = type(data) in (np.ndarray, np.memmap) and data.dtype == np.uint8 and data.size
    if not of_bytes or data.ndim < 3 or data.shape[3:] not in ((), (3,)):
        raise NotNativeError("its `data` is not one array of grey or RGB bytes")
    pixels: NDArray[np.uint8] = data if data.ndim == 4 else data[..., np.newaxis]
    return pixels


def _cifar(dataset: Any, *transforms: Any) -> Part:
    data, targets = plain_attributes(dataset, "data", "targets")
    return Part(type(dataset).__name__, _pixels(data), targets, *transforms)


def _mnist(dataset: Any, *transforms: Any) -> Part:
    data, targets = plain_attributes(dataset, "data", "targets")
    if not isinstance(data, torch.Tensor) or data.ndim != 3 or data.dtype != torch.uint8:
        raise NotNativeError("its `data` is not one tensor of grey bytes")
    try:
        numbers = list(map(int, targets.tolist() if hasattr(targets, "tolist") else targets))
        # A view would dangle once torch moves the tensor to shared memory, as it does to spawn.
        pixels = data.numpy().copy()
    except (TypeError, ValueError) as error:
        raise NotNativeError(f"its `data` or `targets` cannot be read: {error}") from None
    return Part(type(dataset).__name__, _pixels(pixels), numbers, *transforms)


# By the origin of a dataset's __getitem__, which ImageFolder, ImageNet, CIFAR100, FashionMNIST and
# the like inherit.
_READERS: dict[tuple[str, str] | None, Callable[..., Part]] = {
    (_FOLDER, "DatasetFolder.__getitem__"): _folder,
    ("torchvision.datasets.cifar", "CIFAR10.__getitem__"): _cifar,
    ("torchvision.datasets.mnist", "MNIST.__getitem__"): _mnist,
}


def _reader_for(kind: type) -> Callable[..., Part] | None:
    return _READERS.get(origin(getattr(kind, "__getitem__", None)))


def read_part(dataset: Any) -> Part:
    kind = type(dataset)
    reader = _reader_for(kind)
    if reader is None and any(map(_reader_for, kind.__mro__)):
        raise NotNativeError("it overrides __getitem__")
    if reader is None:
        raise NotNativeError("it is not one of torchvision's folder, CIFAR or MNIST datasets")
    if getattr(dataset, "__getitems__", None):
        raise NotNativeError("it has a __getitems__ of its own")
    return reader(dataset, *plain_attributes(dataset, "transform", "target_transform"))
