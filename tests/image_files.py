"""Writes image files for the decoding tests, and says what Pillow makes of them."""

import io
import struct
import warnings
import zlib

import numpy as np
from PIL import Image, ImageOps

import stoker
from loading import load_images
from stoker import transforms as T

MODES = ("RGB", "L", "unchanged")
ORIENTATION = 0x0112

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, RGB, INDEXED, GREY_ALPHA, RGB_ALPHA = 0, 2, 3, 4, 6
PNG_CHANNELS = {GREY: 1, RGB: 3, INDEXED: 1, GREY_ALPHA: 2, RGB_ALPHA: 4}
# Each pass's first column and row, and its steps across and down.
ADAM7 = "0088 4088 0448 2044 0224 1022 0112"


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


def chunk(kind, data=b""):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def _packed_rows(values, depth):
    flat = values.reshape(len(values), -1)
    if depth == 16:
        return flat.astype(">u2").view(np.uint8)
    bits = np.unpackbits(flat[:, :, None], axis=2)[:, :, 8 - depth :]
    return np.packbits(bits.reshape(len(values), -1), axis=1)


def _filtered(rows, pixel_bytes, filters):
    padded = np.pad(rows.astype(int), ((1, 0), (pixel_bytes, 0)))
    left, above = padded[1:, :-pixel_bytes], padded[:-1, pixel_bytes:]
    neighbours = np.stack([left, above, padded[:-1, :-pixel_bytes]])
    nearest = np.abs(left + above - neighbours[2] - neighbours).argmin(axis=0)
    guesses = [0 * left, left, above, (left + above) // 2, np.choose(nearest, neighbours)]
    kinds = np.resize(filters, (len(rows), 1))
    return np.hstack([kinds, rows - np.choose(kinds, guesses)]).astype(np.uint8).tobytes()


def scanlines(values, depth=8, interlaced=False, filters=(4, 3, 2, 1, 0, 4)):
    """What a PNG of these HWC values deflates."""
    grids = [map(int, grid) for grid in (ADAM7 if interlaced else "0011").split()]
    passes = [values[top::down, left::across] for left, top, across, down in grids]
    pixel_bytes = max(values.shape[2] * depth // 8, 1)
    rows = [_packed_rows(each, depth) for each in passes if each.size]
    return b"".join(_filtered(each, pixel_bytes, filters) for each in rows)


def png(values, colour=RGB, depth=8, *, interlaced=False, before=b"", after=b"", **options):
    """`stream` replaces the zlib stream, and `split` is the size of an IDAT chunk."""
    height, width, _ = values.shape
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    stream = options.get("stream") or zlib.compress(scanlines(values, depth, interlaced), 1)
    split = options.get("split", 1000)
    pieces = [chunk(b"IDAT", stream[at : at + split]) for at in range(0, len(stream), split)]
    chunks = [chunk(b"IHDR", header), before, *pieces, after, chunk(b"IEND")]
    return PNG_SIGNATURE + b"".join(chunks)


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
