"""Recognises torchvision's transforms, without importing it, and finds their counterparts."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from stoker.transforms._base import Transform
from stoker.transforms._crop import CenterCrop, Pad, RandomCrop
from stoker.transforms._flip import RandomHorizontalFlip, RandomVerticalFlip
from stoker.transforms._resize import InterpolationMode, RandomResizedCrop, Resize, interpolation_of
from stoker.transforms._tensor import Normalize, ToDtype, ToImage, ToTensor

_COUNTERPARTS: dict[str, Callable[[Any], Transform]] = {
    "Resize": lambda given: Resize(given.size, given.interpolation, given.max_size),
    "RandomResizedCrop": lambda given: RandomResizedCrop(
        given.size, given.scale, given.ratio, given.interpolation
    ),
    "CenterCrop": lambda given: CenterCrop(given.size),
    "RandomCrop": lambda given: RandomCrop(
        given.size, _padding_of(given), given.pad_if_needed, given.fill, given.padding_mode
    ),
    "Pad": lambda given: Pad(given.padding, given.fill, given.padding_mode),
    "RandomHorizontalFlip": lambda given: RandomHorizontalFlip(given.p),
    "RandomVerticalFlip": lambda given: RandomVerticalFlip(given.p),
    "ToTensor": lambda given: ToTensor(),
    # Until it becomes a tensor, the image already stands for a Pillow one.
    "ToPILImage": lambda given: Pad(0),
    "ToImage": lambda given: ToImage(),
    "PILToTensor": lambda given: ToImage(),
    "ToDtype": lambda given: ToDtype(given.dtype, given.scale),
    "Normalize": lambda given: Normalize(given.mean, given.std),
}


def _padding_of(crop: Any) -> Any:
    """v2's RandomCrop keeps its padding as left, right, top, bottom."""
    if crop.padding is None or ".v2." not in type(crop).__module__:
        return crop.padding
    left, right, top, bottom = crop.padding
    return left, top, right, bottom


def _name_in_torchvision(transform: Any) -> str | None:
    """None for a subclass too, which may do anything."""
    kind = type(transform)
    return kind.__name__ if kind.__module__.startswith("torchvision.transforms") else None


def children_of(transform: Any) -> list[Any] | None:
    """The steps of torchvision's Compose, where even a plain function expects torch's types."""
    if _name_in_torchvision(transform) != "Compose":
        return None
    return list(transform.transforms)


def _comes_from(value: Any, *packages: str) -> bool:
    modules = [kind.__module__ for kind in type(value).__mro__]
    if inspect.isroutine(function := value.func if isinstance(value, functools.partial) else value):
        modules.append(function.__module__ or "")
    return any(module.partition(".")[0] in packages for module in modules)


def _held_by(function: Any) -> list[Any]:
    """What a function's code names, or else an object's attributes."""
    if not inspect.isfunction(function):
        return list(getattr(getattr(function, "__self__", function), "__dict__", {}).values())
    try:
        found = inspect.getclosurevars(function)
    except ValueError:  # a variable that is yet to be assigned
        return []
    return [*found.nonlocals.values(), *found.globals.values()]


def expects_torch(transform: Any) -> bool:
    """Also for a wrapper: given an array, v2 transforms inside it would silently do nothing."""
    return _comes_from(transform, "torch", "torchvision", "timm") or any(
        callable(held) and _comes_from(held, "torchvision") for held in _held_by(transform)
    )


def translate(transform: Any, is_tensor: bool | None) -> Transform | None:
    """A native transform that gives the same result, if there is one.

    `is_tensor` says whether torchvision would have a tensor here, and is None if that is unknown.
    """
    name = _name_in_torchvision(transform)
    maybe_tensor = is_tensor is not False
    if name not in _COUNTERPARTS or (name == "ToDtype" and not is_tensor):
        return None
    if name == "ToPILImage" and (maybe_tensor or transform.mode is not None):
        return None
    try:
        # On tensors torchvision rounds nearest's coordinates down, and may skip antialiasing.
        if maybe_tensor and hasattr(transform, "interpolation"):
            nearest = interpolation_of(transform.interpolation) is InterpolationMode.NEAREST
            if nearest or not transform.antialias:
                return None
        return _COUNTERPARTS[name](transform)
    except (TypeError, ValueError):  # an argument that only torchvision takes
        return None
