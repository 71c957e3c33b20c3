"""Checks of users' arguments, whose messages name the value and the remedy."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any, TypeVar

Choice = TypeVar("Choice")


def plain(value: Any) -> Any:
    """NumPy's and torch's values as Python's."""
    return value.tolist() if hasattr(value, "tolist") else value


def whole(name: str, value: object, least: int = 0, most: int = 2**63 - 1) -> int:
    value = plain(value)
    if isinstance(value, bool) or not isinstance(value, int | Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most}, not {value}")
    return int(value)


def number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    value = plain(value)
    if not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, not {value}")
    if not least <= float(value) <= most:
        raise ValueError(f"{name} must be from {least:g} to {most:g}, not {value}")
    return float(value)


def one_of(name: str, value: Choice, choices: Collection[object]) -> Choice:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def as_sequence(value: Any) -> list[Any]:
    """The items of a list, tuple, range, array or tensor, or else the value as the only one."""
    value = plain(value)
    return list(value) if isinstance(value, list | tuple | range) else [value]


def doubled_if_one(given: Any) -> Any:
    """For a pair whose two numbers may be given as one."""
    values = as_sequence(given)
    return values * 2 if len(values) == 1 else given


def bounds(
    name: str, given: object, least: float = -math.inf, most: float = math.inf
) -> tuple[float, float]:
    values = [number(name, value, least, most) for value in as_sequence(given)]
    if len(values) != 2 or values[0] > values[1]:
        raise ValueError(f"{name} must be (least, most), not {given!r}")
    return values[0], values[1]
