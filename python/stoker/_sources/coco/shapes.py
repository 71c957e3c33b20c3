"""Packs segmentations for the core; src/codec/segmentation/segmentation.h has the encoding.

Only a shape's form is checked here. Wrong numbers make one bad sample, when its masks are read.
"""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from stoker._sources.coco.values import WRONG_FORM, Entry, wrong

_POLYGON, _RUNS, _COMPRESSED_RUNS = range(3)
_FOUR_WORDS = struct.Struct("<4I")
_SIDES = struct.Struct("<2I")
_FINE = 5
_FURTHEST = 2**31 - 1
_NOT_FINITE = -(2**31)

# Each shape's kind and bytes. JSON has no tuples, so this is never taken for what it replaced.
Shapes = tuple[tuple[int, bytes], ...]


def _polygon(coordinates: list[Any]) -> tuple[int, bytes]:
    fifths = np.array(coordinates, np.float64) * _FINE + 0.5
    if fifths.shape[1:] not in ((), (2,)):
        raise ValueError
    if not abs(fifths).max() < _FURTHEST:
        fifths = np.where(np.isfinite(fifths), fifths.clip(-_FURTHEST, _FURTHEST), _NOT_FINITE)
    return _POLYGON, fifths.astype(np.int32).tobytes()


def _whole(value: Any) -> int:
    if not float(value).is_integer():
        raise ValueError
    return int(float(value))


def _runs(code: Entry) -> tuple[int, bytes]:
    sides = _SIDES.pack(*map(_whole, code["size"]))
    counts = code["counts"]
    if isinstance(counts, str):
        return _COMPRESSED_RUNS, sides + counts.encode()
    return _RUNS, sides + array("I", map(_whole, counts)).tobytes()


def _is_one_polygon(parts: list[Any]) -> bool:
    """Some tools leave the outer list out, and some of those write the corners as pairs."""
    corners = all(isinstance(part, list) and len(part) == 2 for part in parts)
    flat = not any(isinstance(part, list | dict) for part in parts)
    return flat or (corners and not isinstance(parts[0][0], list))


def shapes_of(entry: Entry) -> Shapes:
    given = entry.get("segmentation") or ()
    if isinstance(given, tuple):
        return given
    parts = [given] if not isinstance(given, list) or _is_one_polygon(given) else given
    try:
        return tuple(
            _runs(part) if isinstance(part, dict) else _polygon(part) for part in parts if part
        )
    except (*WRONG_FORM, KeyError, struct.error):
        wanted = 'a list of polygons, or an object with "size" and "counts"'
        raise wrong("segmentation", given, wanted) from None


def pack_early(entry: Entry) -> Entry:
    """For the JSON parser: as Python's numbers, a file's polygons take eight times the memory.
    What fails here fails again later, where its place in the file is known."""
    if "segmentation" in entry:
        with suppress(ValueError):
            entry["segmentation"] = shapes_of(entry)
    return entry


def pack_image(
    height: int, width: int, classes: int, objects: Iterable[tuple[int, int, Shapes]]
) -> bytes:
    """Each object is its plane, its class number and its shapes. The last lies on top."""
    pieces = [b""]
    count = 0
    for plane, number, shapes in objects:
        count += 1
        for kind, data in shapes:
            pieces += _FOUR_WORDS.pack(kind, plane, number, len(data)), data
    pieces[0] = _FOUR_WORDS.pack(height, width, count, classes)
    return b"".join(pieces)
