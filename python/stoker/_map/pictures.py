"""Tells the core what to make a picture or a target of, given what the map returned for it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._engine import Engine, one_item
from stoker._errors import BadSampleError
from stoker._fields import Field
from stoker._followers import TargetField
from stoker._map.encoded import Encoded
from stoker._map.inputs import NO_PLACE, Input
from stoker._map.stored import DamagedError, Stored
from stoker._pixels import CORE_DTYPES, interleaved, is_pillow, is_tensor
from stoker._source import Column
from stoker._sources.folder import as_files
from stoker._sources.patterns import refuse_remote
from stoker._storage import Values
from stoker._target_arrays import for_core
from stoker._target_kinds import Boxes, Keypoints


class Given(NamedTuple):
    """A stoker_map_value."""

    input: int = NO_PLACE
    data: Any = b""
    shape: tuple[int, ...] = (0, 0, 0, 0)
    keep_channels: bool = False


def _of_array(array: NDArray[Any], keep_channels: bool) -> Given:
    shape = (*array.shape, CORE_DTYPES[array.dtype])
    return Given(NO_PLACE, np.ascontiguousarray(array), shape, keep_channels)


def _of_pixels(value: Any, mode: str | None) -> Given:
    if is_pillow(value):
        # As its file would be decoded. Pillow's conversion would clip deep grey.
        plain = mode == "unchanged" or value.mode[0] in "IF"
        return _of_array(interleaved(value if plain else value.convert("RGB"), False)[0], False)
    if not isinstance(value, np.ndarray) and not is_tensor(value):
        raise TypeError(
            "a picture must be a file's bytes, an array, a tensor or a Pillow image, "
            f"not a {type(value).__name__}"
        )
    return _of_array(interleaved(value, False)[0], mode is None)


def _stored_picture(value: Any, stored: Stored) -> Input | None:
    for found, given in stored.given.items():
        if given is value and found.column.kind == "image":
            return found
    return None


def _column_of_path(value: str, stored: Stored) -> str | None:
    """Only a dict's strings are paths, as they are without a map."""
    given = (name for name in stored.opened.inputs if stored.gave(name, value))
    return next((n for n in given if isinstance(stored.opened.inputs[n].storage, Values)), None)


def _read_video(path: str, name: str, stored: Stored) -> bytes:
    refuse_remote(path)
    column = Column("bytes", as_files([path]))
    try:
        engine = Engine([Field(name, column)], lambda *_: path, max_bytes=stored.max_bytes)
        return bytes(engine.load_one(one_item())[0])
    except BadSampleError as error:
        raise DamagedError(str(error)) from None


def _check_objects(field: Field, found: Input | None) -> None:
    """COCO's masks are kept in a form of their own, which only their own field decodes."""
    contents = {field.column.content, found.column.content if found else "picture"}
    if len(contents) > 1 and not contents.isdisjoint(("object planes", "object classes")):
        raise ValueError(
            "COCO's masks can only be passed on under their own name; return masks of your own "
            "under another, and declare that in targets="
        )


def check_planes(boxes: Given, stored: Stored) -> None:
    """The core can tell only how many bytes COCO's planes fill, and not how many they are."""
    before = stored.original("boxes")
    if boxes.shape[0] != len(before):
        raise ValueError(
            'the map changed the number of boxes, and COCO\'s "masks" cannot follow that; give '
            "the boxes that are to be dropped no area instead"
        )
    after = np.reshape(boxes.data, before.shape)
    moved = (after != before).any(axis=1)
    if not set(map(bytes, after[moved & after.any(axis=1)])).isdisjoint(map(bytes, before[moved])):
        raise ValueError(
            'the map changed the order of the boxes, and COCO\'s "masks" cannot follow that; '
            "reorder the batch's instead"
        )


def _given(field: Field, value: Any, stored: Stored) -> Given:
    target = field.target if isinstance(field, TargetField) else "image"
    if isinstance(target, Boxes | Keypoints):
        return _of_array(for_core(value.detach() if is_tensor(value) else value, target), False)
    mode = field.recipe.mode if field.recipe else None
    found = _stored_picture(value, stored)
    _check_objects(field, found)
    if found is not None:
        return Given(found.place, keep_channels=mode is None)
    if isinstance(value, bytes | bytearray | memoryview | Encoded):
        return Given(NO_PLACE, bytes(value))
    if field.recipe and field.recipe.clip:
        if isinstance(value, str) and (name := _column_of_path(value, stored)):
            return Given(NO_PLACE, _read_video(value, name, stored))
        raise TypeError(f"a video must be a file's bytes, not a {type(value).__name__}")
    if target == "image":
        return _of_pixels(value, mode)
    return _of_array(for_core(value, target), False)


def given_for(field: Field, value: Any, stored: Stored) -> Given:
    try:
        return _given(field, value, stored)
    except (TypeError, ValueError) as error:
        if isinstance(error, DamagedError):
            raise
        if stored.gave(field.name, value) and not isinstance(value, Encoded):
            raise stored.damaged(field.name, str(error)) from None
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"the map's {field.name!r} is of no use: {error}") from None
