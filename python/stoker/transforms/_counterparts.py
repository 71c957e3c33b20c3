"""The table of native counterparts to torchvision's transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from stoker.transforms._base import Transform

# Takes torchvision's instance. It raises TypeError or ValueError if that has an argument which
# only torchvision takes.
Maker = Callable[[Any], Transform]
Kind = TypeVar("Kind", bound=type[Transform])

COUNTERPARTS: dict[str, Maker] = {}


def stands_for_torchvision(*attributes: str) -> Callable[[Kind], Kind]:
    """Enters a class for torchvision's of the same name, whose attributes are its arguments."""

    def enter(kind: Kind) -> Kind:
        COUNTERPARTS[kind.__name__] = lambda given: kind(
            *(getattr(given, name) for name in attributes)
        )
        return kind

    return enter
