"""Undoes what Pillow does to a mask's numbers to make a picture of them."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._pillow import tiff
from stoker._pillow.memory import load_array

_WHITE = 255
_SIGNED = 2  # a TIFF's sample format
# A BMP's information header starts with its size, which says where its bits a pixel are.
_BMP_HEADER_AT, _OS2_HEADER_SIZE, _OS2_BITS_AT, _BITS_AT = 14, 12, 24, 28


def _bmp_indices(image: Any, encoded: bytes) -> NDArray[Any]:
    """Pillow drops a palette that is black and white, or a ramp of grey, and reads levels."""
    bits = encoded[_OS2_BITS_AT if encoded[_BMP_HEADER_AT] == _OS2_HEADER_SIZE else _BITS_AT]
    layout = "P" if bits == 8 else f"P;{bits}"
    image._mode = "P"
    image.tile = [tile._replace(args=(layout, *tile.args[1:])) for tile in image.tile]
    return load_array(image, encoded)


def _tiff_levels(image: Any, encoded: bytes, tags: tiff.Tags) -> NDArray[Any]:
    highest = 2 ** int(tags.get(tiff.BITS, (1,))[0]) - 1
    levels = load_array(image.convert("L") if image.mode == "1" else image, encoded)
    if tags.get(tiff.PHOTOMETRIC, tiff.WHITE_IS_ZERO) == tiff.WHITE_IS_ZERO:
        levels = ~levels
    return levels if highest == _WHITE else levels // (_WHITE // highest)


def _pgm_levels(image: Any, encoded: bytes) -> NDArray[Any]:
    """Pillow stretches the header's maximum to white, and rounds, which loses nothing."""
    white, dtype = (_WHITE, np.uint8) if image.mode == "L" else (2**16 - 1, np.uint16)
    highest = image.tile[0].args[-1]
    levels: NDArray[Any] = np.rint(load_array(image, encoded) * (highest / white)).astype(dtype)
    return levels


def stored_numbers(image: Any, encoded: bytes, tags: tiff.Tags) -> NDArray[Any] | None:
    """None where they are what the mode "unchanged" gives."""
    if image.format == "BMP" and image.mode in ("1", "L"):
        return _bmp_indices(image, encoded)
    if tags and image.mode in ("1", "L") and tags.get(tiff.SAMPLE_FORMAT, (1,))[0] != _SIGNED:
        return _tiff_levels(image, encoded, tags)
    if tags and image.mode == "I" and tags.get(tiff.SAMPLE_FORMAT, (1,))[0] == _SIGNED:
        return load_array(image, encoded)
    if image.format == "PPM" and image.mode in ("L", "I") and image.tile[0].codec_name != "raw":
        return _pgm_levels(image, encoded)
    return np.asarray(image.convert("L")) // _WHITE if image.mode == "1" else None
