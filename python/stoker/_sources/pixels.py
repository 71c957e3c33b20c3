"""Which arrays can be images, and what to tell the owner of one that cannot."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._source import Column
from stoker._storage import Values

_PIXEL_TYPES = (np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.float32))
_USUAL_CHANNELS = (1, 3, 4)
_TRANSPOSE = "pass array.transpose({})"


def stacked_images(array: NDArray[Any]) -> Column | str:
    """The column, or why there is none."""
    if problem := find_problem(array.shape[1:], array.dtype, _TRANSPOSE.format("0, 2, 3, 1")):
        return f"the array of shape {array.shape} {problem}"
    if not array.flags.aligned:
        return f"the array is not aligned for {array.dtype}; pass array.copy()"
    return Column("image", array if array.ndim == 4 else array[..., np.newaxis])


def separate_images(arrays: Sequence[Any]) -> Column | str:
    """The column, or why there is none."""
    paths = [isinstance(item, str | os.PathLike) for item in arrays]
    if not all(paths) and paths[0]:
        odd = paths.index(False)
        return f"its items are paths, but item {odd} is {arrays[odd]!r:.60}; drop such rows"
    images = []
    for position, item in enumerate(arrays):
        if not hasattr(item, "__array__"):
            return (
                f"item {position} is of type {type(item).__name__}; pass arrays, paths or encoded "
                "bytes, and only one of these"
            )
        array = np.asarray(item)
        if problem := find_problem(array.shape, array.dtype, _TRANSPOSE.format("1, 2, 0")):
            return f"item {position}, of shape {array.shape}, {problem}"
        images.append(np.require(np.atleast_3d(array), requirements=["C", "A"]))
    return Column("image", Values(images))


def find_problem(shape: tuple[int, ...], dtype: np.dtype[Any], to_last: str) -> str | None:
    if len(shape) not in (2, 3) or 0 in shape:
        return "must have a height, a width and optionally channels for a sample; reshape it"
    if len(shape) == 3 and shape[0] in _USUAL_CHANNELS and shape[2] > max(_USUAL_CHANNELS):
        return f"seems to have its channels first; {to_last}"
    if dtype not in _PIXEL_TYPES:
        return f"is {dtype}; convert it to uint8, uint16 or float32 with astype"
    return None
