"""torchvision's masks, boxes and keypoints, which are tensors but not images, in a direct call."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._engine import Engine, one_item
from stoker._fields import Field
from stoker._fill import Fill
from stoker._followers import TargetField
from stoker._program import Program, Size
from stoker._recipe import Recipe
from stoker._source import Column
from stoker._target_arrays import pixels

_STRUCTURE = ("sometimes", "one_of", "shuffled", "sequence", "imitate")
_CHANNELS = 3


def _is_a(value: Any, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get("torchvision.tv_tensors"), kind, ()))


def is_mask(value: Any) -> bool:
    return _is_a(value, "Mask")


def refuse_coordinates(value: Any) -> None:
    if _is_a(value, "BoundingBoxes") or _is_a(value, "KeyPoints"):
        raise TypeError(
            f"{type(value).__name__} are not an image; they follow one in a stoker.Loader, "
            "through its targets="
        )


class MaskProgram(Program):
    """Only the moves, at the places that key their draws for an image."""

    def add(self, name: str, *arguments: float, fill: Fill | None = None) -> None:
        if name in _STRUCTURE:
            super().add(name, *arguments)
        else:
            super().add("channels_first")  # holds the place, and changes nothing

    def add_move(
        self, name: str, *arguments: float, fill: Fill | None = None, size: Size | None = None
    ) -> None:
        super().add(name, *arguments, fill=fill and Fill(0, fill.lone_mask))


def move_mask(program: MaskProgram, mask: Any, key: int, title: str) -> NDArray[Any]:
    """The core moves a mask only as a target, so it follows a blank image. The result is CHW."""
    given = mask.detach().cpu().numpy()
    planes = pixels(given.transpose(1, 2, 0) if given.ndim == 3 else given, "mask")[None]
    blank = np.zeros((*planes.shape[:3], _CHANNELS), np.uint8)
    program.put_channels_first()
    leader = Field("image", Column("image", blank), Recipe(program=program))
    follower = TargetField(
        "mask",
        Column("image", planes, content="mask"),
        Recipe(mode="unchanged"),
        leader=0,
        target="mask",
        leader_collation="list",
        cast=None,
    )
    engine = Engine([leader, follower], lambda *_: f"the mask given to {title}")
    moved: NDArray[Any] = engine.load_one(one_item(key=key))[1]
    return moved.reshape(-1, *moved.shape[-2:]).astype(program.mask_dtype or given.dtype)
