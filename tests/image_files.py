"""Writes image files for the decoding tests, and says what Pillow makes of them."""

import io
import struct
import warnings

import numpy as np
from PIL import Image, ImageOps

import stoker
from loading import load_images
from stoker import transforms as T

MODES = ("RGB", "L", "unchanged")
ORIENTATION = 0x0112


def noise(height, width, channels, bits=8, seed=0):
    dtype = np.uint16 if bits > 8 else np.uint8
    return np.random.default_rng(seed).integers(0, 2**bits, (height, width, channels), dtype)


def picture(mode="RGB", size=(53, 37)):
    image = Image.fromarray(noise(size[1], size[0], 4))
    return image.convert(mode) if "A" in mode else image.convert("RGB").convert(mode)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def exif(orientation):
    """Without the "Exif" prefix."""
    tags = Image.Exif()
    tags[ORIENTATION] = orientation
    return tags.tobytes()[6:]


def xmp(orientation):
    return b'<x:xmpmeta><rdf:Description tiff:Orientation="%d"/></x:xmpmeta>' % orientation


def tiff(segments, tags, order="<"):
    """A TIFF of these strips, or tiles if the tags give a tile's width. All tags are longs."""
    sizes = [len(segment) for segment in segments]
    offsets = [8 + sum(sizes[:index]) for index in range(len(sizes))]
    tags = tags | ({324: offsets, 325: sizes} if 322 in tags else {273: offsets, 279: sizes})
    body = b"".join(segments)
    directory = struct.pack(f"{order}H", len(tags))
    for tag, value in sorted(tags.items()):
        values = np.atleast_1d(value).astype(f"{order}u4")
        stored = values[0] if len(values) == 1 else 8 + len(body)
        directory += struct.pack(f"{order}HHII", tag, 4, len(values), stored)
        body += values.tobytes()
    header = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return header + body + directory + bytes(4)


def by_pillow(encoded, mode):
    """Upright and HWC."""
    with warnings.catch_warnings(action="ignore"):
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded)))
        if mode != "unchanged" or image.mode == "1":
            image = image.convert("L" if mode == "unchanged" else mode)
        return np.atleast_3d(np.asarray(image))


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_as_pillow(encoded, modes=MODES):
    for mode in modes:
        assert_same(stoker.decode(encoded, mode), by_pillow(encoded, mode))


def assert_crops_match(encoded, mode, draws=6):
    """Crops taken while decoding, against the same draws on the whole image."""
    whole = stoker.decode(encoded, mode)
    height, width, _ = whole.shape
    sizes = [(1, 1), (max(height * 2 // 3, 1), max(width // 3, 1))]
    for crop in [*map(T.RandomCrop, sizes), T.CenterCrop((max(height // 4, 1), width))]:
        expected = load_images(np.stack([whole] * draws), crop, mode="unchanged")
        assert_same(np.stack(load_images([encoded] * draws, crop, mode=mode)), np.stack(expected))
