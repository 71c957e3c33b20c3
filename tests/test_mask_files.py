"""A mask gives the numbers that its file stores, whatever the file's form."""

import struct

import numpy as np
import pytest
from PIL import Image

import stoker
from image_files import assert_same, noise, saved, tiff
from loading import first_batch
from png_files import GREY, INDEXED, chunk, png
from stoker import transforms as T

HEIGHT, WIDTH = 9, 13


def numbers(bits):
    return noise(HEIGHT, WIDTH, 1, bits)[:, :, 0]


def packed_rows(values, bits):
    planes = np.unpackbits(values[:, :, None], axis=2)[:, :, 8 - bits :]
    return np.packbits(planes.reshape(len(values), -1), axis=1)


def greys(kind, bits):
    """The level of each entry of a palette."""
    ramp = np.arange(2**bits)
    stretched = ramp * 255 // ramp[-1]
    return {"ramp": ramp, "stretched": stretched, "reversed": stretched[::-1]}[kind].astype("u1")


def assert_keeps(encoded, expected):
    data = stoker.open({"image": [noise(HEIGHT, WIDTH, 3)], "mask": [encoded]})
    options = {"fields": ("mask",), "targets": {"mask": "mask"}}
    ((mask,),) = first_batch(data, 1, transform=T.CenterCrop((7, 7)), **options)
    assert_same(mask, expected[1:8, 3:10])


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
@pytest.mark.parametrize("interlaced", [False, True])
def test_png(bits, interlaced):
    values = numbers(bits)
    assert_keeps(png(values[:, :, None], GREY, bits, interlaced=interlaced), values)
    if bits <= 8:
        palette = chunk(b"PLTE", greys("stretched", bits).repeat(3).tobytes())
        assert_keeps(png(values[:, :, None], INDEXED, bits, before=palette), values)


def bmp(rows, bits, levels, compression=0, old=False):
    palette = levels.repeat(3 if old else 4).tobytes()
    if old:
        header = struct.pack("<IHHHH", 12, WIDTH, HEIGHT, 1, bits)
    else:
        header = struct.pack("<IiiHHI20x", 40, WIDTH, HEIGHT, 1, bits, compression)
    return b"BM" + struct.pack("<8xI", 14 + len(header + palette)) + header + palette + rows


@pytest.mark.parametrize("bits", [1, 4, 8])
@pytest.mark.parametrize("kind", ["ramp", "stretched", "reversed"])
def test_bmp(bits, kind):
    values, levels = numbers(bits), greys(kind, bits)
    rows = packed_rows(values[::-1], bits)
    rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))).tobytes()
    assert_keeps(bmp(rows, bits, levels), values)
    assert_keeps(bmp(rows, bits, levels, old=True), values)
    if bits > 1:
        runs = np.dstack([np.ones_like(values), values[::-1] << (8 - bits)]).reshape(HEIGHT, -1)
        runs = np.pad(runs, ((0, 0), (0, 2))).tobytes() + b"\0\1"
        assert_keeps(bmp(runs, bits, levels, compression=8 // bits), values)


@pytest.mark.parametrize("bits", [1, 4, 8])
@pytest.mark.parametrize("kind", ["ramp", "stretched", "reversed"])
def test_gif(bits, kind):
    values = numbers(bits)
    image = Image.fromarray(values)
    image.putpalette(greys(kind, bits).repeat(3).tobytes())
    encoded = saved(image, "GIF", optimize=False)
    assert_keeps(encoded, values)
    # A frame that does not fill its screen goes to Pillow.
    narrow = saved(image.crop((0, 0, WIDTH - 1, HEIGHT)), "GIF", optimize=False)
    assert_keeps(narrow[:6] + encoded[6:10] + narrow[10:], values)


@pytest.mark.parametrize("bits", [1, 2, 4, 8])
@pytest.mark.parametrize("photometric", [0, 1, 3])
def test_tiff(bits, photometric):
    values = numbers(bits)
    tags = {256: WIDTH, 257: HEIGHT, 258: bits, 262: photometric}
    if photometric == 3:
        tags[320] = np.tile(greys("stretched", bits).astype(int) * 257, 3)
    assert_keeps(tiff([packed_rows(values, bits).tobytes()], tags), values)


@pytest.mark.parametrize(
    ("format", "options"),
    [("TIFF", {}), ("TIFF", {"compression": "group4"}), ("BMP", {}), ("PPM", {}), ("PNG", {})],
)
def test_booleans_saved_by_pillow(format, options):
    assert_keeps(saved(Image.fromarray(numbers(1) > 0), format, **options), numbers(1))


def test_wide_tiffs():
    for values in (numbers(16), numbers(16).astype(np.int32) * 30001 - 7):
        assert_keeps(saved(Image.fromarray(values), "TIFF"), values)


@pytest.mark.parametrize("bits", [1, 5, 8, 10, 16])
def test_pgm(bits):
    values = numbers(bits)
    stored = values.astype(values.dtype.newbyteorder(">")).tobytes()
    assert_keeps(b"P5 %d %d %d\n" % (WIDTH, HEIGHT, 2**bits - 1) + stored, values)
