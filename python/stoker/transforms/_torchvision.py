"""Recognises torchvision's transforms, without importing it, and finds their counterparts."""

from __future__ import annotations

import functools
import inspect
from dataclasses import dataclass
from typing import Any

from stoker.transforms._base import Transform
from stoker.transforms._counterparts import COUNTERPARTS
from stoker.transforms._interpolation import InterpolationMode, interpolation_of


@dataclass(frozen=True)
class ForTorch:
    """A child of one of torchvision's containers."""

    step: Any

    def __repr__(self) -> str:
        return repr(self.step)


def _name_in_torchvision(transform: Any) -> str | None:
    """None for a subclass too, which may do anything."""
    kind = type(transform)
    return kind.__name__ if kind.__module__.startswith("torchvision.transforms") else None


def children_of(transform: Any) -> list[Any] | None:
    """The steps of torchvision's Compose, where even a plain function expects torch's types."""
    if isinstance(transform, ForTorch):
        return [transform.step]
    if _name_in_torchvision(transform) != "Compose":
        return None
    return list(transform.transforms)


def _comes_from(value: Any, *packages: str) -> bool:
    modules = [kind.__module__ for kind in type(value).__mro__]
    if inspect.isroutine(function := value.func if isinstance(value, functools.partial) else value):
        modules.append(getattr(function, "__module__", None) or "")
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
    if name not in COUNTERPARTS or (name in ("ToDtype", "ConvertImageDtype") and not is_tensor):
        return None
    if name == "ToPILImage" and (maybe_tensor or transform.mode is not None):
        return None
    try:
        # On tensors torchvision rounds nearest's coordinates down, and may skip antialiasing.
        if maybe_tensor and hasattr(transform, "antialias"):
            nearest = interpolation_of(transform.interpolation) is InterpolationMode.NEAREST
            if nearest or not transform.antialias:
                return None
        return COUNTERPARTS[name](transform)
    except (AttributeError, TypeError, ValueError):  # an argument that only torchvision takes
        return None
