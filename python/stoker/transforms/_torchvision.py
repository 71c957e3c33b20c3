"""Recognises torchvision's transforms, and what holds them, without importing it."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from stoker.transforms._base import Transform
from stoker.transforms._identity import alteration, name_within
from stoker.transforms._wrappers import forwarded_by

# Of the objects inside a wrapper, which may hold a whole dataset, or itself.
_MOST_SEARCHED = 64


@dataclass(frozen=True)
class ForTorch:
    """A child of one of torchvision's containers."""

    step: Any

    def __repr__(self) -> str:
        return repr(self.step)


def composed_by(transform: Any) -> list[Any] | None:
    """The steps of torchvision's Compose, where even a plain function expects torch's types."""
    if name_within(type(transform), "torchvision.transforms") != "Compose" or alteration(transform):
        return None
    return list(transform.transforms)


def children_of(transform: Any) -> list[Any] | None:
    """The steps that it runs on an image in turn, if it is sure to do nothing else."""
    if isinstance(transform, ForTorch):
        return [transform.step]
    if isinstance(transform, Transform):
        return None
    steps = composed_by(transform)
    return forwarded_by(transform) if steps is None else steps


def comes_from(value: Any, *packages: str) -> bool:
    modules = [kind.__module__ for kind in type(value).__mro__]
    if inspect.isroutine(function := value.func if isinstance(value, functools.partial) else value):
        modules.append(getattr(function, "__module__", None) or "")
    if inspect.ismodule(value):
        modules.append(value.__name__)
    return any(module.partition(".")[0] in packages for module in modules)


def _held_by(holder: Any) -> Iterable[Any]:
    """A collection's items, what a function's code names, or a callable object's attributes."""
    if isinstance(holder, list | tuple | dict):
        return holder.values() if isinstance(holder, dict) else holder
    if isinstance(holder, functools.partial):
        return holder.func, *holder.args, *holder.keywords.values()
    if not callable(holder) or isinstance(holder, Transform | type):
        return ()
    if not inspect.isfunction(holder):
        return list(getattr(getattr(holder, "__self__", holder), "__dict__", {}).values())
    try:
        found = inspect.getclosurevars(holder)
    except ValueError:  # a variable that is yet to be assigned
        return ()
    return *found.nonlocals.values(), *found.globals.values()


def expects_torch(transform: Any) -> bool:
    """Also for a wrapper: given an array, v2 transforms inside it would silently do nothing."""
    if isinstance(transform, ForTorch) or comes_from(transform, "torch", "torchvision", "timm"):
        return True
    if "torchvision" not in sys.modules:
        return False
    found = [transform]
    for holder in islice(found, _MOST_SEARCHED):
        for held in islice(_held_by(holder), _MOST_SEARCHED):
            if (callable(held) or inspect.ismodule(held)) and comes_from(held, "torchvision"):
                return True
            # Another function may well convert the image before it calls torchvision.
            if not inspect.isroutine(held) and (
                callable(held) or type(held) in (list, tuple, dict)
            ):
                found.append(held)
    return False
