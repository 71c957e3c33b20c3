"""The plain kinds that the core decodes, and the others that it hands to Pillow."""

import struct

import numpy as np
import pytest
from PIL import Image

import stoker
from image_files import MODES, assert_as_pillow, assert_crops_match, noise, picture, saved
from loading import load_images
from stoker import transforms as T

CLEAR, STOP = 4, 5


def indexed(values, colours=256):
    image = Image.fromarray(values[:, :, 0])
    image.putpalette(noise(colours, 1, 3).tobytes())
    return image


def tiny_gif(codes, size=(3, 1), screen=None, corner=(0, 0)):
    """Of four colours, and with so few codes that each has three bits."""
    data = sum(code << 3 * index for index, code in enumerate(codes))
    packed = data.to_bytes((3 * len(codes) + 7) // 8, "little")
    start = b"GIF89a" + struct.pack("<HHBBB", *(screen or size), 0x81, 0, 0) + b"abcdefghijkl"
    frame = b"," + struct.pack("<HHHHBBB", *corner, *size, 0, 2, len(packed))
    return start + frame + packed + b"\0;"


def patched(encoded, place, layout, value):
    changed = bytearray(encoded)
    struct.pack_into(layout, changed, place, value)
    return bytes(changed)


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("bits", [1, 2, 5, 8])
def test_gifs_that_fill_the_table_of_codes(bits, interlace):
    encoded = saved(indexed(noise(211, 303, 1, bits), 2**bits), "GIF", interlace=interlace)
    assert_as_pillow(encoded)
    for mode in MODES:
        assert_crops_match(encoded, mode)


@pytest.mark.parametrize("height", range(1, 26))
def test_interlaced_gifs_of_every_height(height):
    encoded = saved(indexed(noise(height, 17, 1)), "GIF", interlace=False, optimize=False)
    assert_as_pillow(patched(encoded, 13 + 768 + 9, "B", 0x40))


def test_other_kinds_of_gif():
    image = indexed(noise(30, 40, 1))
    assert_as_pillow(saved(indexed(np.full((900, 900, 1), 7, np.uint8)), "GIF"), ["RGB"])
    assert_as_pillow(saved(image, "GIF", transparency=3, comment=b"long" * 100))
    assert_as_pillow(saved(image, "GIF", include_color_table=True))
    assert_as_pillow(saved(image, "GIF", save_all=True, append_images=[image.rotate(180)]))
    assert_as_pillow(saved(picture("L"), "GIF", optimize=False))
    assert_as_pillow(tiny_gif([CLEAR, 1, 6, STOP]))
    assert_as_pillow(tiny_gif([CLEAR, 1, 6, STOP], screen=(5, 4), corner=(1, 2)))


@pytest.mark.parametrize(
    ("encoded", "cause"),
    [
        (tiny_gif([CLEAR, 1, 2, STOP]), "pixel data ends early"),
        (tiny_gif([CLEAR, 1]), "pixel data ends early"),
        (tiny_gif([CLEAR, 1, 7, STOP]), "undefined code"),
        (saved(picture("P"), "GIF")[:-20], "GIF ends early"),
        (saved(picture("P"), "GIF")[:100], "GIF"),
        (saved(picture(), "BMP")[:-20], "truncated"),
    ],
    ids=range(6),
)
def test_damage_is_reported_wherever_the_crop_falls(encoded, cause):
    with pytest.raises(stoker.BadSampleError, match=cause):
        load_images([encoded], T.CenterCrop(1))


@pytest.mark.parametrize("stored", ["RGB", "RGBA", "P", "L", "1"])
@pytest.mark.parametrize("width", [1, 2, 3, 4, 53])
def test_bmps_in_both_directions(width, stored):
    upward = saved(picture(stored, (width, 37)), "BMP")
    for encoded in (upward, patched(upward, 22, "<i", -37)):
        assert_as_pillow(encoded)
        assert_crops_match(encoded, "RGB")
