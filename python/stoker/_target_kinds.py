"""The kinds of field that can follow an image, as users declare them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from stoker._arguments import as_sequence, one_of, whole

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
# In the order of stoker_box_format.
BOX_FORMATS = ("xyxy", "xywh", "cxcywh")


@dataclass(frozen=True)
class Boxes:
    """Rows of four numbers: in pixels or, if `relative`, as shares of the image's sides."""

    format: BoxFormat = "xyxy"
    relative: bool = False

    def __post_init__(self) -> None:
        one_of("format", self.format, BOX_FORMATS)


@dataclass(frozen=True)
class Keypoints:
    """Rows of x, y and optionally visibility. In a mirrored image, point i takes the place of
    point `mirrored[i]`, so that a left eye stays a left eye."""

    mirrored: Sequence[int] | None = None
    relative: bool = False

    def __post_init__(self) -> None:
        if self.mirrored is None:
            return
        given = as_sequence(self.mirrored)
        order = tuple(whole("mirrored", place, 0, len(given) - 1) for place in given)
        if any(order[place] != point for point, place in enumerate(order)):
            raise ValueError(f"mirrored must only swap pairs of points, unlike {self.mirrored!r}")
        object.__setattr__(self, "mirrored", order)


# "labels" has an item for each box, and "masks" a plane.
Target = Literal["image", "mask", "masks", "labels"] | Boxes | Keypoints
_NAMED: dict[str, Target] = {
    "image": "image",
    "mask": "mask",
    "masks": "masks",
    "boxes": Boxes(),
    "keypoints": Keypoints(),
    "labels": "labels",
}


def target_of(name: str, given: Any) -> Target:
    if isinstance(given, Boxes | Keypoints):
        return given
    return _NAMED[one_of(f"the kind of target {name!r}", given, tuple(_NAMED))]
