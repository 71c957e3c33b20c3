"""Recognises torchvision's transforms, without importing it, and finds their counterparts."""

from __future__ import annotations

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


def expects_torch(transform: Any) -> bool:
    modules = [kind.__module__ for kind in type(transform).__mro__]
    modules.append(getattr(getattr(transform, "func", transform), "__module__", None) or "")
    return any(module.partition(".")[0] in ("torch", "torchvision", "timm") for module in modules)


def translate(transform: Any, after_to_tensor: bool) -> Transform | None:
    """A native transform that gives the same result, if there is one."""
    name = _name_in_torchvision(transform)
    if name not in _COUNTERPARTS or (name == "ToDtype" and not after_to_tensor):
        return None
    try:
        # On tensors torchvision rounds nearest's coordinates down, and may skip antialiasing.
        if after_to_tensor and hasattr(transform, "interpolation"):
            nearest = interpolation_of(transform.interpolation) is InterpolationMode.NEAREST
            if nearest or not transform.antialias:
                return None
        return _COUNTERPARTS[name](transform)
    except (TypeError, ValueError):  # an argument that only torchvision takes
        return None
