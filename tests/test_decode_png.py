import struct
import time
import zlib

import numpy as np
import pytest
from PIL import Image

import stoker
from image_files import (
    MODES,
    assert_as_pillow,
    assert_crops_match,
    assert_same,
    noise,
    picture,
    saved,
)
from loading import load_images
from png_files import (
    GREY,
    GREY_ALPHA,
    INDEXED,
    PNG_CHANNELS,
    PNG_SIGNATURE,
    RGB,
    RGB_ALPHA,
    chunk,
    png,
    scanlines,
)
from stoker import transforms as T

KINDS = [
    *((GREY, depth) for depth in (1, 2, 4, 8, 16)),
    *((INDEXED, depth) for depth in (1, 2, 4, 8)),
    *((colour, depth) for colour in (RGB, GREY_ALPHA, RGB_ALPHA) for depth in (8, 16)),
]
VALUES = noise(40, 30, 3)
ROWS = scanlines(VALUES)
STREAM = zlib.compress(ROWS)


def make(colour, depth, interlaced, size=(37, 53)):
    values = noise(*size, PNG_CHANNELS[colour], depth)
    palette = chunk(b"PLTE", noise(2**depth, 1, 3).tobytes()) if colour == INDEXED else b""
    return values, png(values, colour, depth, interlaced=interlaced, before=palette)


def flipped(data, place):
    changed = bytearray(data)
    changed[place] ^= 0x10
    return bytes(changed)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour", "depth"), KINDS)
def test_every_kind_at_every_awkward_size(colour, depth, interlaced):
    for size in [(37, 53), (1, 1), (1, 9), (9, 1), (2, 3), (4, 5), (16, 8), (17, 4)]:
        values, encoded = make(colour, depth, interlaced, size)
        stretch = 255 // (2**depth - 1) if colour == GREY and depth < 8 else 1
        assert_same(stoker.decode(encoded, "unchanged"), values * stretch)
        if (colour, depth) == (GREY, 16):
            high = (values >> 8).astype(np.uint8)
            assert_same(stoker.decode(encoded, "L"), high)
            assert_same(stoker.decode(encoded), high.repeat(3, axis=2))
        else:
            assert_as_pillow(encoded, ("RGB", "L"))


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("colour", "depth"), KINDS)
def test_crops_equal_those_of_the_whole(colour, depth, interlaced):
    for mode in MODES:
        assert_crops_match(make(colour, depth, interlaced)[1], mode)


@pytest.mark.parametrize("kind", range(5))
def test_each_filter_with_ties(kind):
    values = noise(64, 64, 3, bits=2) * 85 - noise(64, 64, 3, bits=1, seed=1)
    encoded = png(values, stream=zlib.compress(scanlines(values, filters=[kind])))
    assert_same(stoker.decode(encoded), values)


@pytest.mark.parametrize(
    ("mode", "transparency"), [("P", 3), ("P", b"\0\x80\x40"), ("L", 7), ("RGB", (1, 2, 3))]
)
def test_transparency_changes_nothing(mode, transparency):
    assert_as_pillow(saved(picture(mode), "PNG", transparency=transparency))


def test_an_index_past_the_palette_is_as_in_pillow():
    assert_as_pillow(png(noise(9, 9, 1, bits=3), INDEXED, before=chunk(b"PLTE", b"abcdefghi")))


@pytest.mark.parametrize("default_image", [False, True])
def test_an_animation_gives_its_first_image(default_image):
    frames = [Image.fromarray(noise(20, 30, 4, seed=seed)) for seed in range(3)]
    options = {"save_all": True, "append_images": frames[1:], "default_image": default_image}
    encoded = saved(frames[0], "PNG", **options)
    assert_as_pillow(encoded)
    assert_same(stoker.decode(encoded, "unchanged"), np.asarray(frames[0]))


@pytest.mark.parametrize(
    "encoded",
    [
        png(VALUES, split=1),
        png(VALUES, before=chunk(b"IDAT"), after=chunk(b"IDAT")),
        png(VALUES, before=chunk(b"prVt", b"private"), after=chunk(b"tEXt")),
        png(VALUES, stream=STREAM + b"stray"),
        png(VALUES) + b"stray",
    ],
    ids=["tiny chunks", "empty chunks", "unknown chunks", "after the stream", "after the end"],
)
def test_harmless_oddities_are_accepted(encoded):
    assert_same(stoker.decode(encoded), VALUES)


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize("size", [(300, 401), (3, 50_000)])
def test_surplus_rows_are_accepted(size, interlaced):
    """libdeflate leaves these to zlib, so this also covers inflating in pieces."""
    values = noise(*size, 3)
    stream = zlib.compress(scanlines(values, 8, interlaced) + bytes(200_000), 1)
    assert_same(stoker.decode(png(values, interlaced=interlaced, stream=stream)), values)


def header(*fields):
    return PNG_SIGNATURE + chunk(b"IHDR", struct.pack(">IIBBBBB", *fields))


DAMAGED = {
    "IDAT chunk has a wrong CRC": flipped(png(VALUES), -20),
    "IHDR chunk has a wrong CRC": flipped(png(VALUES), 19),
    "tEXt chunk has a wrong CRC": png(VALUES, after=flipped(chunk(b"tEXt", b"a\0b"), -1)),
    "incorrect data check": png(VALUES, stream=flipped(STREAM, -1)),
    "incorrect header check": png(VALUES, stream=flipped(STREAM, 0)),
    "pixel data ends early": png(VALUES, stream=zlib.compress(ROWS[:-1])),
    "data ends early": png(VALUES, stream=STREAM[:-4]),
    "unknown filter 20": png(VALUES, stream=zlib.compress(ROWS[:-91] + b"\x14" + ROWS[-90:])),
    "far more pixel data": png(VALUES, stream=zlib.compress(ROWS + bytes(2_000_000))),
    "inside its IDAT": png(VALUES)[:-30],
    "before its IEND": png(VALUES)[:-12],
    "no chunk starts": png(VALUES, after=bytes(12)),
    "do not follow": png(VALUES, after=chunk(b"tEXt") + chunk(b"IDAT")),
    "palette is missing": png(VALUES[:, :, :1], INDEXED),
    "ends early": header(2**28, 1, 16, RGB_ALPHA, 0, 0, 0) + png(VALUES)[33:],
    "no IDAT": header(1, 1, 8, RGB, 0, 0, 0) + chunk(b"IEND"),
    "size of 0x1": header(0, 1, 8, RGB, 0, 0, 0),
    "colour type 2 with 4 bits": header(1, 1, 4, RGB, 0, 0, 0),
    "interlace method": header(1, 1, 8, RGB, 0, 0, 2),
    "start with an IHDR": PNG_SIGNATURE + chunk(b"IEND"),
}


@pytest.mark.parametrize("cause", DAMAGED)
def test_damage_is_reported_wherever_the_crop_falls(cause):
    with pytest.raises(stoker.BadSampleError, match=cause):
        stoker.decode(DAMAGED[cause])
    with pytest.raises(stoker.BadSampleError, match=cause):
        load_images([DAMAGED[cause]], T.CenterCrop(2))


def test_every_truncation_and_every_changed_byte_is_reported():
    encoded = make(INDEXED, 4, True, (9, 9))[1]
    for place in range(len(encoded)):
        for damaged in (encoded[:place], flipped(encoded, place)):
            with pytest.raises(stoker.BadSampleError):
                stoker.decode(damaged)


def test_a_worker_recovers_from_a_bad_image():
    data = stoker.open({"image": [DAMAGED["data ends early"], png(VALUES), png(VALUES)]})
    with stoker.Loader(data, 3, on_error="skip", threads=1) as loader:
        assert_same(np.stack(next(iter(loader))["image"]), np.stack([VALUES] * 2))


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        (b"iCCP", b"profile\0\0"),
        (b"zTXt", b"Raw profile type exif\0\0"),
        (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0"),
    ],
)
def test_bombs_in_other_chunks_are_not_inflated(kind, start):
    packer = zlib.compressobj()
    first, later = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "12")
    encoded = png(VALUES, before=chunk(kind, start + first + later * 4096))
    started = time.thread_time()
    assert_same(stoker.decode(encoded), VALUES)
    assert time.thread_time() - started < 0.5, "4 GB take several seconds to inflate"
