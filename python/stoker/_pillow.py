"""Decodes the formats that the core has no codec for."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from stoker._errors import UndecodableError
from stoker._recipe import Mode


def decode_with_pillow(encoded: bytes, mode: Mode, exif: bool, max_pixels: int) -> NDArray[Any]:
    """An HWC array of uint8, uint16 or float32."""
    try:
        image: Image.Image = Image.open(io.BytesIO(encoded))
        if image.width * image.height > max_pixels:
            raise ValueError(f"it has {image.width}x{image.height} pixels, past max_pixels")
        if exif:
            ImageOps.exif_transpose(image, in_place=True)
        return np.atleast_3d(np.asarray(image if mode == "unchanged" else image.convert(mode)))
    except MemoryError:
        raise
    except Exception as error:
        raise UndecodableError(f"the image cannot be decoded: {error}") from error
