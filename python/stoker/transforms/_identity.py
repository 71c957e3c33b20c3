"""Whether another library's object is sure to do what its class is known to do."""

from __future__ import annotations

import inspect
import sys
from typing import Any

_MODULES = "torch.nn.modules.module"
_HOOKS = ("_forward_hooks", "_forward_pre_hooks")


def is_module(value: Any) -> bool:
    return _MODULES in sys.modules and isinstance(value, sys.modules[_MODULES].Module)


def name_within(definition: Any, package: str) -> str | None:
    """That of a class or function which the package defines. None for a subclass from elsewhere,
    which may do anything, even if it has copied the names."""
    module, name = getattr(definition, "__module__", None), getattr(definition, "__name__", "")
    inside = f"{module}.".startswith(f"{package}.")
    return (
        name
        if inside and getattr(sys.modules.get(module or ""), name, None) is definition
        else None
    )


def alteration(instance: Any) -> str | None:
    """What would make a call do more, or something else, than its class says."""
    own = getattr(instance, "__dict__", {})
    for name in own:
        if inspect.isroutine(inspect.getattr_static(type(instance), name, None)):
            return f"has had its method {name} replaced"
    if is_module(instance):
        everywhere = vars(sys.modules[_MODULES])
        if any(own.get(hooks) or everywhere.get(f"_global{hooks}") for hooks in _HOOKS):
            return "has hooks"
    return None
