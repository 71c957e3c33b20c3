"""Decodes the formats that the core has no codec for."""

from __future__ import annotations

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import UndecodableError
from stoker._pillow import tiff
from stoker._pillow.depth import as_float, as_levels
from stoker._pillow.formats import open_image
from stoker._pillow.masks import stored_numbers
from stoker._pillow.memory import load_array
from stoker._pillow.private import Image, check_size, limits, module
from stoker._recipe import Mode

_ORIENTATION = 0x0112
# For each orientation but the first: whether to transpose, and the steps down and across after it.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
# The modes whose channels the core can bring to RGB or grey.
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA")
# By TIFF's bits and sample format, the integers whose sign Pillow does not keep.
_MISREAD = {(8, 2): np.int8, (32, 1): np.uint32}


def decode_with_pillow(
    encoded: bytes, mode: Mode, exif: bool, max_pixels: int, as_mask: bool, as_pillow: bool
) -> NDArray[Any]:
    """An HWC array of uint8, uint16 or float32. Where the mode asks only for fewer bits, or for
    more or fewer channels, that is left to the core, which is faster and does not hold the GIL."""
    limits.max_pixels = max_pixels
    try:
        return _convert(encoded, mode) if as_pillow else _decode(encoded, mode, exif, as_mask)
    except (UndecodableError, MemoryError, ImportError, Warning):
        raise
    except Exception as error:
        raise UndecodableError(f"the image cannot be decoded: {error}") from error


def _convert(encoded: bytes, mode: Mode) -> NDArray[Any]:
    # Otherwise the core decodes every PNG, so open_image knows none.
    is_png = encoded.startswith(b"\x89PNG")
    image = (
        module("PngImagePlugin").PngImageFile(io.BytesIO(encoded))
        if is_png
        else open_image(encoded)
    )
    check_size(image.size)
    image.info.pop("transparency", None)
    return np.atleast_3d(load_array(image.convert(mode), encoded))


def _decode(encoded: bytes, mode: Mode, exif: bool, as_mask: bool) -> NDArray[Any]:
    image = open_image(encoded)
    check_size(image.size)
    tags: tiff.Tags = getattr(image, "tag_v2", {})
    orientation = _orientation(image, tags) if exif else 1
    wide_colour = len(image.getbands()) > 1 and _bits(tags) == 16
    if wide_colour and mode == "unchanged":
        return _turned(tiff.read_wide_colour(encoded, tags), orientation)
    if wide_colour and tiff.has_raw_planes(tags):
        # Pillow would read each plane as if it had 8 bits.
        high = tiff.read_wide_colour(encoded, tags)[:, :, : len(image.getbands())] >> 8
        image = Image.frombytes(image.mode, high.shape[1::-1], high.astype(np.uint8).tobytes())
    elif tags:
        tiff.keep_as_stored(image, tags)
    pixels = stored_numbers(image, encoded, tags) if as_mask else None
    if pixels is None:
        pixels = _pixels(image, encoded, mode, tags)
    return _turned(np.atleast_3d(pixels), orientation)


def _orientation(image: Image.Image, tags: tiff.Tags) -> int:
    """Unreadable EXIF names none, as in the core."""
    # getexif() would parse a TIFF's directory a second time.
    source: tiff.Tags = tags
    if not tags or "xmp" in image.info:
        try:
            source = image.getexif()
        except (SyntaxError, ValueError, struct.error):
            return 1
    value = source.get(_ORIENTATION, 1)
    return int(value) if value in _TURNS else 1


def _turned(pixels: NDArray[Any], orientation: int) -> NDArray[Any]:
    transposes, down, across = _TURNS.get(orientation, (False, 1, 1))
    return (pixels.swapaxes(0, 1) if transposes else pixels)[::down, ::across]


def _bits(tags: tiff.Tags) -> int:
    """Of a TIFF's first channel; 0 for other formats."""
    return int(tags.get(tiff.BITS, (0,))[0])


def _full_range(grey: NDArray[np.uint16], tags: tiff.Tags) -> NDArray[Any]:
    """With black at 0 and white at 65535, which Pillow does not see to for a TIFF."""
    if _bits(tags) == 12:
        return grey << 4
    return ~grey if tags.get(tiff.PHOTOMETRIC) == tiff.WHITE_IS_ZERO else grey


def _pixels(image: Image.Image, encoded: bytes, mode: Mode, tags: tiff.Tags) -> NDArray[Any]:
    misread = _MISREAD.get((_bits(tags), tags.get(tiff.SAMPLE_FORMAT, (1,))[0]))
    # Pillow scales a PGM of more than 8 bits to 16, and then calls it "I".
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        grey = load_array(image, encoded).astype(np.uint16, copy=False)
        return grey if mode == "unchanged" else _full_range(grey, tags)
    if image.mode in ("I", "F") or misread:
        values = load_array(image, encoded)
        values = values.view(misread) if misread else values
        return as_float(values) if mode == "unchanged" else as_levels(values)
    if image.mode == "1":
        image = image.convert("L")
    elif image.mode not in _PLAIN_MODES and mode != "unchanged":
        # Transparency changes no colour, and convert() would warn that it is lost.
        image.info.pop("transparency", None)
        image = image.convert(mode)
    return load_array(image, encoded)
