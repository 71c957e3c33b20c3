"""What shows where a transform uncovers no pixels."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stoker._arguments import as_sequence, number

FillArgument = float | Sequence[float] | Mapping[Any, Any] | None

_KINDS = {"image": "image", "tensor": "image", "others": "others", "mask": "mask"}
_IGNORE_INDEX = 255


def for_image_and_mask(name: str, given: Any) -> tuple[Any, Any]:
    """An argument's two values, each of which may be None. Only a dict gives the mask one: under
    its own key, or under "others" if the image has its own. Keys may be torchvision's types."""
    if not isinstance(given, Mapping):
        return given, None
    by_kind = {_kind_of(name, key): value for key, value in given.items()}
    others = by_kind.get("others")
    return by_kind.get("image", others), by_kind.get("mask", others if "image" in by_kind else None)


def _kind_of(name: str, key: Any) -> str:
    kind = _KINDS.get(str(getattr(key, "__name__", key)).lower())
    if kind is None:
        raise ValueError(f'the keys of {name} are "image" and "mask", not {key!r}')
    return kind


class Fill:
    """One number or one a channel, for the image. A mask gets `mask`, or 0, unless the fill is a
    dict such as {"image": 128, "mask": 255}."""

    def __init__(self, given: FillArgument, mask: float | None = None) -> None:
        image, keyed = for_image_and_mask("a fill", given)
        levels = as_sequence(0 if image is None else image)
        self.image = tuple(number("fill", level) for level in levels)
        if not self.image:
            raise ValueError(f"fill must be one number, or one a channel, not {given!r}")
        self.mask = number("a mask's fill", (mask if keyed is None else keyed) or 0)
        unsaid = mask is None and not isinstance(given, Mapping)
        self.seems_meant_for_masks = unsaid and self.image == (_IGNORE_INDEX,)
        # For a mask that is transformed without its image.
        self.lone_mask = self.image[0] if unsaid and len(self.image) == 1 else self.mask

    def __repr__(self) -> str:
        image = self.image[0] if len(self.image) == 1 else self.image
        return repr({"image": image, "mask": self.mask} if self.mask else image)


class FillsMasks:
    """For a transform that takes Albumentations' `fill_mask`, which its `fill` holds."""

    fill: Fill

    @property
    def fill_mask(self) -> float:
        return self.fill.mask

    @fill_mask.setter
    def fill_mask(self, level: float) -> None:
        self.fill = Fill(self.fill.image, level)
