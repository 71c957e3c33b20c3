"""Sees through an object whose bytecode proves that it only passes the image on."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from stoker.transforms._identity import alteration, is_module, name_within


class _Patterns:
    """Never run. This interpreter compiles them, so no version's instructions need be known."""

    held: Any

    def returning(self, image: Any) -> Any:
        return self.held(image)

    def overwriting(self, image: Any) -> Any:
        image = self.held(image)
        return image

    def naming(self, image: Any) -> Any:
        result = self.held(image)
        return result

    def spreading(self, *inputs: Any) -> Any:
        return self.held(*inputs)

    def looping(self, image: Any) -> Any:
        for step in self.held:
            image = step(image)
        return image


_CALLING = (_Patterns.returning, _Patterns.overwriting, _Patterns.naming, _Patterns.spreading)


def _behaviour(function: Callable[..., Any]) -> tuple[Any, ...]:
    """Instructions refer to names by number, and the patterns use no constant."""
    code = function.__code__
    starred = code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)
    arguments = code.co_argcount, code.co_kwonlyargcount, starred
    return code.co_code, code.co_exceptiontable, len(code.co_names), arguments


def _inherits(wrapper: Any, method: str, package: str, owner: str) -> bool:
    kind = next((kind for kind in type(wrapper).__mro__ if method in vars(kind)), None)
    return name_within(kind, package) == owner


def _entry(wrapper: Any) -> Any:
    """The function that a call runs, as its class holds it."""
    plain_module = is_module(wrapper) and all(
        _inherits(wrapper, method, "torch.nn", "Module")
        for method in ("__call__", "_call_impl", "__getattr__")
    )
    return inspect.getattr_static(type(wrapper), "forward" if plain_module else "__call__", None)


def _stored(wrapper: Any, name: str) -> Any:
    """An attribute, or None if reading it could run code that gives another each time."""
    if not _inherits(wrapper, "__getattribute__", "builtins", "object"):
        return None
    if hasattr(type(inspect.getattr_static(type(wrapper), name, None)), "__get__"):
        return None
    child = wrapper._modules.get(name) if is_module(wrapper) else None
    return inspect.getattr_static(wrapper, name, child)


def _is_list(value: Any) -> bool:
    in_torch = name_within(type(value), "torch.nn")
    return type(value) in (list, tuple) or in_torch in ("ModuleList", "Sequential")


def forwarded_by(wrapper: Any) -> list[Any] | None:
    """The steps that a call runs in turn, if it provably does nothing else."""
    if name_within(type(wrapper), "torch.nn") == "Sequential":
        return None if alteration(wrapper) else list(wrapper)
    entry = _entry(wrapper)
    if not inspect.isfunction(entry) or alteration(wrapper):
        return None
    if _behaviour(entry) in map(_behaviour, _CALLING):
        held = _stored(wrapper, entry.__code__.co_names[0])
        return [held] if callable(held) else None
    if _behaviour(entry) == _behaviour(_Patterns.looping):
        held = _stored(wrapper, entry.__code__.co_names[0])
        return list(held) if _is_list(held) else None
    return None
