"""What shows where a transform uncovers no pixels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stoker._arguments import as_sequence, number

FillArgument = float | Sequence[float] | Mapping[Any, Any] | None

_KINDS = {"image": "image", "tensor": "image", "others": "others", "mask": "mask"}


class Fill:
    """One number or one a channel, for the image. A mask gets 0, unless the fill is a dict such as
    {"image": 128, "mask": 255}, whose keys may also be torchvision's types."""

    def __init__(self, given: FillArgument, mask: float = 0) -> None:
        image: Any = given
        if isinstance(given, Mapping):
            by_kind = {_kind_of(key): value for key, value in given.items()}
            image = by_kind.get("image", by_kind.get("others"))
            mask = by_kind.get("mask", mask) or 0
        levels = as_sequence(0 if image is None else image)
        self.image = tuple(number("fill", level) for level in levels)
        if not self.image:
            raise ValueError(f"fill must be one number, or one a channel, not {given!r}")
        self.mask = number("a mask's fill", mask)

    def __repr__(self) -> str:
        image = self.image[0] if len(self.image) == 1 else self.image
        return repr({"image": image, "mask": self.mask} if self.mask else image)


def _kind_of(key: Any) -> str:
    kind = _KINDS.get(str(getattr(key, "__name__", key)).lower())
    if kind is None:
        raise ValueError(f'the keys of a fill are "image" and "mask", not {key!r}')
    return kind
