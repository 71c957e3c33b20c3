"""What Pillow loses from a TIFF: its stored orientation, and the low bytes of 16-bit colour."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import UndecodableError
from stoker._pillow.formats import open_image
from stoker._pillow.private import limits

WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC, FILL_ORDER = 256, 257, 258, 259, 262, 266
STRIP_OFFSETS, SAMPLES, ROWS_PER_STRIP, STRIP_SIZES = 273, 277, 278, 279
PLANAR, PREDICTOR, TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES = 284, 317, 322, 323, 324, 325
SAMPLE_FORMAT = 339
WHITE_IS_ZERO = 0

_COPIED = (WIDTH, HEIGHT, COMPRESSION, FILL_ORDER, ROWS_PER_STRIP, TILE_WIDTH, TILE_HEIGHT)
_SEGMENTS = (STRIP_OFFSETS, STRIP_SIZES, TILE_OFFSETS, TILE_SIZES)
_BLACK_IS_ZERO, _UNCOMPRESSED, _SEPARATE_PLANES, _DIFFERENCES, _LONG = 1, 1, 2, 2, 4
# libtiff applies a predictor only under LZW, deflate in its two codes, LZMA and zstd.
_PREDICTING = (5, 8, 32946, 34925, 50000)

Tags = Mapping[int, Any]


def keep_as_stored(image: Any, tags: Tags) -> None:
    """Pillow reports a TIFF's upright size, and turns it at the end of loading, wanted or not."""
    image._size = tags[WIDTH], tags[HEIGHT]
    image.load_end = lambda: None


def has_raw_planes(tags: Tags) -> bool:
    uncompressed = tags.get(COMPRESSION) in (None, _UNCOMPRESSED)
    return uncompressed and tags.get(PLANAR) == _SEPARATE_PLANES


def _with_directory(encoded: bytes, entries: dict[int, tuple[int, ...]]) -> bytes:
    """A classic TIFF, whatever `encoded` is: BigTIFF's longer header leaves its data in place."""
    order = "<" if encoded.startswith(b"II") else ">"
    arrays = bytearray()
    directory = struct.pack(f"{order}H", len(entries))
    for tag, values in sorted(entries.items()):
        stored = values[0] if len(values) == 1 else len(encoded) + len(arrays)
        directory += struct.pack(f"{order}HHII", tag, _LONG, len(values), stored)
        arrays += struct.pack(f"{order}{len(values)}I", *values)
    header = encoded[:2] + struct.pack(f"{order}HI", 42, len(encoded) + len(arrays))
    return b"".join([header, memoryview(encoded)[len(header) :], arrays, directory, bytes(4)])


def _read_plane(encoded: bytes, tags: Tags, plane: int, planes: int) -> NDArray[np.uint16]:
    channels = tags[SAMPLES] // planes
    entries: dict[int, tuple[int, ...]] = {BITS: (16,), PHOTOMETRIC: (_BLACK_IS_ZERO,)}
    for tag in filter(tags.__contains__, _COPIED):
        entries[tag] = (tags[tag] * (channels if tag in (WIDTH, TILE_WIDTH) else 1),)
    for tag in filter(tags.__contains__, _SEGMENTS):
        count = len(tags[tag]) // planes
        entries[tag] = tags[tag][plane * count : (plane + 1) * count]
    grey = np.array(open_image(_with_directory(encoded, entries)), np.uint16)
    return grey.reshape(tags[HEIGHT], tags[WIDTH], channels)


def _check_segments(encoded: bytes, tags: Tags) -> None:
    """Otherwise a truncated file would get its last pixels from the added directory."""
    offsets, sizes = _SEGMENTS[:2] if STRIP_OFFSETS in tags else _SEGMENTS[2:]
    if max(map(sum, zip(tags[offsets], tags[sizes], strict=True))) > len(encoded):
        raise UndecodableError("the TIFF ends early")


def read_wide_colour(encoded: bytes, tags: Tags) -> NDArray[np.uint16]:
    """Every sample as stored, HWC and not turned upright.

    Pillow does keep 16-bit grey. So the file gets a second directory that describes the same strips
    or tiles as grey: one image a plane, or one with rows as many times wider as there are channels.
    """
    _check_segments(encoded, tags)
    # The image has passed the limit, and as grey each of its samples counts as a pixel.
    limits.max_pixels *= tags[SAMPLES]
    planes = tags[SAMPLES] if tags.get(PLANAR) == _SEPARATE_PLANES else 1
    pixels = np.concatenate([_read_plane(encoded, tags, each, planes) for each in range(planes)], 2)
    if tags.get(PREDICTOR) == _DIFFERENCES and tags.get(COMPRESSION) in _PREDICTING:
        step = tags.get(TILE_WIDTH, tags[WIDTH])
        for left in range(0, tags[WIDTH], step):
            columns = pixels[:, left : left + step]
            np.cumsum(columns, axis=1, dtype=np.uint16, out=columns)
    return pixels
