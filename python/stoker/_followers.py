"""The fields that the core makes together with an image: its further views, and its targets."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._fields import Collation, Field
from stoker._pixels import images_of
from stoker._target_arrays import for_core
from stoker._target_kinds import BOX_FORMATS, Boxes, Keypoints, Target

# As in stoker_field_kind.
_VIEW, _PAIRED, _MASK, _MASKS, _BOXES, _KEYPOINTS = range(3, 9)
_PICTURES = {"image": _PAIRED, "mask": _MASK, "masks": _MASKS}


@dataclass(frozen=True, eq=False, kw_only=True)
class ViewField(Field):
    leader: int

    def describe(self) -> tuple[Any, ...]:
        _, stack, column, recipe, _, *rest = super().describe()
        return _VIEW, stack, column, recipe, (self.leader, False, 0, False, None, 0), *rest

    def _describe_store(self) -> tuple[bytes | None, int]:
        return None, 0


@dataclass(frozen=True, eq=False, kw_only=True)
class TargetField(Field):
    """Its column has been through `column_for_core`, and only a picture has a recipe."""

    leader: int
    target: Target
    leader_collation: Collation
    # The dtype that it is handed over in, if not its own.
    cast: str | None

    @functools.cached_property
    def parsed_in_python(self) -> bool:
        return False

    @property
    def collation(self) -> Collation:
        if self.target in ("image", "mask"):
            return self.leader_collation
        return "either" if isinstance(self.target, Keypoints) else "list"

    def describe(self) -> tuple[Any, ...]:
        target = self.target
        parsed = self.column.kind not in ("image", "object")
        as_image = self.column.kind == "image"
        column = self._describe_column(as_image)
        if not isinstance(target, Boxes | Keypoints):
            follower = (self.leader, parsed, 0, False, None, 0)
            recipe = self._describe_recipe()
            return _PICTURES[target], self.collation != "list", column, recipe, follower
        if isinstance(target, Boxes):
            options: Any = (BOX_FORMATS.index(target.format), target.relative, None, 0)
            return _BOXES, False, column, None, (self.leader, parsed, *options)
        mirrored = np.array(target.mirrored, np.int32) if target.mirrored else None
        options = (0, target.relative, mirrored, len(target.mirrored or ()))
        return _KEYPOINTS, False, column, None, (self.leader, parsed, *options)

    def array_of(self, raw: bytes, max_bytes: int) -> NDArray[Any]:
        value = self._row.view(raw) if self._row else self.parse(raw, max_bytes)
        return for_core(value, self.target)

    def _view(self, value: _core.Value, count: int) -> NDArray[Any]:
        images = images_of(value, count)
        channels, channels_first = value[3], value[5]
        if channels > 1 or self.target in ("image", "masks"):
            return images
        return images[:, 0] if channels_first else images[..., 0]
