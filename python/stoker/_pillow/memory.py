"""Getting an image's pixels out of Pillow with few copies."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._pillow.private import Image

# The modes that a file can store just as NumPy does: an item's type, and the channels.
_DENSE = {"L": ("u1", 1), "RGB": ("u1", 3), "RGBA": ("u1", 4), "I;16": ("<u2", 1)}


def _view_file(image: Image.Image, encoded: bytes) -> NDArray[Any] | None:
    """The pixels where they lie, if the file holds them uncompressed, whole and in order."""
    # Other plugins' tiles can describe a buffer of their own, not the file.
    strips = getattr(image, "tile", None)
    if not strips or image.format not in ("TIFF", "PPM") or image.mode not in _DENSE:
        return None
    dtype, channels = _DENSE[image.mode]
    row_bytes = image.width * channels * np.dtype(dtype).itemsize
    start = strips[0].offset
    rows = 0
    for codec, (left, top, right, bottom), offset, layout in strips:
        if codec != "raw" or layout not in (image.mode, (image.mode, 0, 1)):
            return None
        if (left, top, right, offset) != (0, rows, image.width, start + rows * row_bytes):
            return None
        rows = bottom
    if rows != image.height or start + rows * row_bytes > len(encoded):
        return None
    return np.ndarray((rows, image.width, channels), dtype, encoded, start)


def _pack(image: Image.Image) -> NDArray[np.uint8]:
    """Image.tobytes() would pack it in pieces and then join them."""
    image.load()
    shape = (image.height, image.width, len(image.getbands()))
    encoder = Image._getencoder(image.mode, "raw", image.mode)
    encoder.setimage(image.im, (0, 0, *image.size))
    packed = encoder.encode(math.prod(shape))[2]
    return np.ndarray(shape, np.uint8, packed)


def load_array(image: Image.Image, encoded: bytes) -> NDArray[Any]:
    """The values that np.asarray(image) has. The result may be a view of `encoded`."""
    stored = _view_file(image, encoded)
    if stored is not None:
        return stored
    # The encoder counts bytes in a C int.
    if image.mode == "RGB" and 3 * image.width * image.height < 2**31:
        return _pack(image)
    return np.asarray(image)
