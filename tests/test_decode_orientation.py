import zlib

import numpy as np
import pytest

import stoker
from image_files import (
    MODES,
    ORIENTATION,
    assert_as_pillow,
    assert_crops_match,
    assert_same,
    by_pillow,
    exif,
    noise,
    picture,
    saved,
    xmp,
)
from png_files import GREY, GREY_ALPHA, PNG_CHANNELS, RGB, RGB_ALPHA, chunk, png

VALUES = noise(7, 11, 3)
PICTURE = picture(size=(45, 70))
WRITERS = {
    "PNG": lambda turn: saved(PICTURE, "PNG", exif=exif(turn)),
    "interlaced PNG": lambda turn: png(
        np.asarray(PICTURE), interlaced=True, after=chunk(b"eXIf", exif(turn))
    ),
    "WebP": lambda turn: saved(PICTURE, "WEBP", exif=exif(turn)),
    "WebP with XMP": lambda turn: saved(PICTURE, "WEBP", lossless=True, xmp=xmp(turn)),
    "TIFF": lambda turn: saved(PICTURE, "TIFF", tiffinfo={ORIENTATION: turn}),
    "TIFF with XMP": lambda turn: saved(PICTURE, "TIFF", tiffinfo={700: xmp(turn)}),
    "LZW TIFF": lambda turn: saved(
        PICTURE, "TIFF", tiffinfo={ORIENTATION: turn}, compression="tiff_lzw"
    ),
}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", WRITERS)
def test_images_and_their_crops_are_upright(kind, orientation):
    encoded = WRITERS[kind](orientation)
    assert stoker.decode(encoded).shape == ((70, 45, 3) if orientation < 5 else (45, 70, 3))
    assert_as_pillow(encoded)
    assert_same(stoker.decode(encoded, exif=False), by_pillow(WRITERS[kind](1), "RGB"))
    for mode in MODES[:2]:
        assert_crops_match(encoded, mode)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("colour", [GREY, GREY_ALPHA, RGB, RGB_ALPHA])
def test_pixels_of_every_size_are_turned(colour, depth, orientation):
    tag = chunk(b"eXIf", exif(orientation))
    for size in [(1, 1), (1, 5), (5, 1), (35, 19)]:
        values = noise(*size, PNG_CHANNELS[colour], depth)
        places = np.dstack(np.indices(size, np.uint8))
        rows, columns = by_pillow(png(places, GREY_ALPHA, before=tag), "unchanged").transpose(
            2, 0, 1
        )
        upright = stoker.decode(png(values, colour, depth, before=tag), "unchanged")
        assert_same(upright, values[rows, columns])


def profile(orientation):
    data = b"Exif\0\0" + exif(orientation)
    return f"\nexif\n{len(data):8}\n{data[:9].hex()}\n{data[9:].hex().upper()}\n".encode()


PROFILE = b"Raw profile type exif\0"
XMP = b"XML:com.adobe.xmp\0"
SIDEWAYS_CHUNKS = {
    "eXIf": chunk(b"eXIf", exif(6)),
    "eXIf with a prefix": chunk(b"eXIf", b"Exif\0\0" + exif(6)),
    "the last eXIf": chunk(b"eXIf", exif(3)) + chunk(b"eXIf", exif(6)),
    "text named exif": chunk(b"tEXt", b"exif\0" + exif(6)),
    "profile": chunk(b"tEXt", PROFILE + profile(6)),
    "compressed profile": chunk(b"zTXt", PROFILE + b"\0" + zlib.compress(profile(6))),
    "international profile": chunk(b"iTXt", PROFILE + b"\0\0en\0name\0" + profile(6)),
    "eXIf over a profile": chunk(b"eXIf", exif(6)) + chunk(b"tEXt", PROFILE + profile(3)),
    "XMP": chunk(b"iTXt", XMP + b"\0\0\0\0" + xmp(6)),
    "compressed XMP": chunk(b"iTXt", XMP + b"\1\0\0\0" + zlib.compress(xmp(6))),
    "XMP element": chunk(b"tEXt", XMP + b"tiff:Orientation>x <tiff:Orientation>6"),
    "EXIF over XMP": chunk(b"eXIf", exif(6)) + chunk(b"tEXt", XMP + xmp(3)),
    "XMP after silent EXIF": chunk(b"eXIf", b"MM\0*\0\0\0\x08" + bytes(6))
    + chunk(b"tEXt", XMP + xmp(6)),
}


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("kind", SIDEWAYS_CHUNKS)
def test_a_png_is_searched_where_pillow_searches(kind, side):
    encoded = png(VALUES, **{side: SIDEWAYS_CHUNKS[kind]})
    assert_same(stoker.decode(encoded), np.rot90(VALUES, -1))
    assert_as_pillow(encoded, ["RGB"])


@pytest.mark.parametrize(
    "metadata",
    [
        chunk(b"eXIf", exif(9)) + chunk(b"tEXt", XMP + xmp(6)),
        chunk(b"eXIf", exif(6)[:15]),
        chunk(b"eXIf", exif(6)[:14] + bytes(4) + exif(6)[18:]),
        chunk(b"eXIf", b"not EXIF at all"),
        chunk(b"eXIf", b"MM\0*\xff\xff\xff\xff"),
        chunk(b"tEXt", XMP + xmp(0)),
        chunk(b"tEXt", XMP + b"tiff:Orientation>"),
        chunk(b"zTXt", XMP + b"\0not zlib"),
        chunk(b"iTXt", XMP),
        chunk(b"tEXt", b"Comment\0" + xmp(6)),
    ],
    ids=range(10),
)
def test_invalid_metadata_leaves_the_image_as_stored(metadata):
    assert_same(stoker.decode(png(VALUES, before=metadata)), VALUES)
