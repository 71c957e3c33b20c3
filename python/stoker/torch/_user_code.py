"""Looks into a user's callable, for signs that it depends on where it runs."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator
from itertools import islice
from types import CodeType
from typing import Any

from torch.utils.data import Dataset

_MOST_SEARCHED = 64


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
        elif isinstance(constant, str):  # perhaps for getattr or setattr
            yield constant


def _look_into(holder: Any) -> tuple[list[str], list[Any]]:
    """The names in a callable's own code, and the objects that it may go on to use."""
    if isinstance(holder, Dataset):
        return ["dataset"], []
    if isinstance(holder, functools.partial):
        return [], [holder.func, *holder.args, *holder.keywords.values()]
    if isinstance(holder, list | tuple):
        return [], [item for item in holder[:_MOST_SEARCHED] if callable(item)]
    if not callable(holder) or isinstance(holder, type):
        return [], []
    if not inspect.isroutine(holder):
        return [], [getattr(holder, "forward", holder.__call__)]
    return _look_into_function(holder) if hasattr(holder, "__code__") else ([], [])


def _look_into_function(holder: Any) -> tuple[list[str], list[Any]]:
    names = [holder.__name__, *_names_in(holder.__code__)]
    attributes = getattr(getattr(holder, "__self__", None), "__dict__", {})
    scopes = holder.__globals__, attributes
    held = [scope[name] for scope in scopes for name in names if name in scope]
    for cell in holder.__closure__ or ():
        try:
            held.append(cell.cell_contents)
        except ValueError:  # a variable that is yet to be assigned
            continue
    return names, [*held, *(holder.__defaults__ or ())]


def mentions(function: Any, *words: str) -> bool:
    """Whether its code, or that of what it calls by name, has one of these names."""
    found = [function]
    for holder in islice(found, _MOST_SEARCHED):
        names, held = _look_into(holder)
        if not set(words).isdisjoint(names):
            return True
        found += (item for item in held if not any(item is other for other in found))
    return False
