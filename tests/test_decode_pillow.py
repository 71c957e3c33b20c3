"""The formats that go through the hook."""

import struct
import sys
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image, ImageFile, features

import stoker
from image_files import (
    ORIENTATION,
    assert_as_pillow,
    assert_crops_match,
    assert_same,
    by_pillow,
    noise,
    picture,
    saved,
    tiff,
)
from loading import load_images

HEIC_START = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic"
CASES = [
    *(("TIFF", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK")),
    *(("TIFF", mode, {"compression": "tiff_lzw"}) for mode in ("1", "L", "P", "RGB", "RGBA")),
    ("TIFF", "RGB", {"compression": "jpeg"}),
    ("TIFF", "RGB", {"tiffinfo": {278: 5}}),
    ("TIFF", "RGB", {"save_all": True, "append_images": [picture("L")]}),
    *(("PPM", mode, {}) for mode in ("1", "L", "RGB")),
    *((format, "RGB", {}) for format in ("JPEG2000", "QOI", "DDS", "PCX", "SGI", "TGA")),
    ("ICO", "RGBA", {}),
]


def grey_tiff(values, sample_format):
    height, width = values.shape
    tags = {256: width, 257: height, 258: 8 * values.itemsize, 262: 1, 339: sample_format}
    return tiff([values.tobytes()], tags)


@pytest.mark.parametrize(("format", "stored", "options"), CASES)
def test_formats_equal_pillow(format, stored, options):
    encoded = saved(picture(stored), format, **options)
    assert_as_pillow(encoded)
    assert_crops_match(encoded, "RGB", draws=2)


def test_avif_decodes_or_says_what_is_missing():
    if "avif" in features.get_supported_modules():
        exif = Image.Exif()
        exif[ORIENTATION] = 6
        assert_as_pillow(saved(picture(), "AVIF", exif=exif, speed=10))
        assert_as_pillow(saved(picture(size=(2, 2)), "AVIF", speed=10))
    else:
        with pytest.raises(ImportError, match="AVIF"):
            stoker.decode(b"\0\0\0\x14ftypavif\0\0\0\0mif1")


def test_heic_equals_its_pillow_plugin(tmp_path, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    path = tmp_path / "image.heic"
    image = picture(size=(80, 66))
    image.getexif()[ORIENTATION] = 6
    pillow_heif.encode("RGB", image.size, image.tobytes(), path, exif=image.getexif().tobytes())
    with pillow_heif.HeifImageFile(path) as expected:
        assert expected.size == (66, 80)
        assert_same(stoker.decode(path), np.asarray(expected))
    with pytest.raises(stoker.BadSampleError, match="max_pixels"):
        stoker.decode(path, max_pixels=80 * 66 - 1)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with pytest.raises(stoker.BadSampleError):
        stoker.decode(path.read_bytes()[:-200])


def test_heic_without_its_extra_is_never_skipped(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImportError, match="`heif` extra"):
        load_images([saved(picture(), "PNG"), HEIC_START], None, on_error="skip")


@pytest.mark.parametrize(
    ("format", "dtype", "options"),
    [
        ("TIFF", "<u2", {}),
        ("TIFF", ">u2", {}),
        ("TIFF", "<u2", {"compression": "tiff_lzw"}),
        ("PPM", "<u2", {}),
        ("JPEG2000", "<u2", {}),
    ],
)
def test_16_bit_grey_is_not_clipped(format, dtype, options):
    values = noise(9, 14, 1, bits=16)
    encoded = saved(Image.fromarray(values[:, :, 0].astype(dtype)), format, **options)
    high = (values >> 8).astype(np.uint8)
    assert_same(stoker.decode(encoded, "unchanged"), values)
    assert_same(stoker.decode(encoded, "L"), high)
    assert_same(stoker.decode(encoded), high.repeat(3, axis=2))


def test_wide_grey_tiffs_are_black_and_white_where_they_say():
    twelve = tiff([bytes.fromhex("123fff")], {256: 2, 257: 1, 258: 12, 262: 1})
    assert stoker.decode(twelve, "unchanged").ravel().tolist() == [0x123, 0xFFF]
    assert stoker.decode(twelve, "L").ravel().tolist() == [0x12, 0xFF]
    inverted = tiff([struct.pack("<HH", 0, 65535)], {256: 2, 257: 1, 258: 16, 262: 0})
    assert stoker.decode(inverted, "L").ravel().tolist() == [255, 0]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("layout", ["plain", "predicted", "tiled"])
def test_16_bit_colour_tiffs_keep_their_depth(layout, planar, order):
    values = noise(16, 32, 3, bits=16)
    tags = {256: 32, 257: 16, 258: [16] * 3, 262: 2, 274: 6, 277: 3, 284: 1 + planar}
    tags |= {322: 16, 323: 16} if layout == "tiled" else {278: 8}
    planes = np.split(values, 3, axis=2) if planar else [values]
    parts = [part for plane in planes for part in np.split(plane, 2, axis=int(layout == "tiled"))]
    if layout != "plain":
        tags |= {259: 8, 317: 2}
        parts = [np.diff(part, axis=1, prepend=0) for part in parts]
    segments = [part.astype(f"{order}u2").tobytes() for part in parts]
    encoded = tiff(segments if layout == "plain" else [*map(zlib.compress, segments)], tags, order)
    upright = np.rot90(values, -1)
    assert_same(stoker.decode(encoded, "unchanged"), upright)
    assert_same(stoker.decode(encoded, "unchanged", exif=False), values)
    assert_same(stoker.decode(encoded), (upright >> 8).astype(np.uint8))


@pytest.mark.parametrize(
    ("values", "dtype", "levels", "lossy"),
    [
        ([0, 1, 255], "<i4", [0, 1, 255], False),
        ([0, 17.9, 255], "<f4", [0, 17, 255], False),
        ([0, 0.2, 1], "<f4", [0, 0, 1], True),
        ([-1000, 7, 4000], "<i2", [0, 7, 255], True),
        ([-100, -60, 100], "i1", [0, 0, 100], True),
        ([0, 2**29, 5 * 2**29], "<u4", [0, 255, 255], True),
        ([np.nan, -np.inf, 1, 6, np.inf], "<f4", [0, 0, 1, 6, 255], True),
    ],
)
def test_floats_and_wide_integers_are_never_clipped_silently(values, dtype, levels, lossy):
    stored = np.array([values], dtype)
    encoded = grey_tiff(stored, 1 + "uif".index(stored.dtype.kind))
    assert_same(stoker.decode(encoded, "unchanged"), stored.astype(np.float32)[:, :, None])
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert stoker.decode(encoded, "L").ravel().tolist() == levels
    assert ["unchanged" in str(each.message) for each in caught] == [True] * lossy


def test_integers_that_float32_would_round_are_refused():
    with pytest.raises(stoker.BadSampleError, match="exactly"):
        stoker.decode(grey_tiff(np.array([[2**24 + 1]], "<i4"), 2), "unchanged")


@pytest.mark.parametrize(
    ("encoded", "cause"),
    [
        (b"\n <!DOCTYPE html><html><title>404 Not Found</title></html>", "an HTML page"),
        (b'{"error": "forbidden"}', "JSON"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (saved(picture(), "EPS"), "PostScript"),
        (b"anything else", "not an image.*anything else"),
        (bytes(100), "not an image"),
        (b"", "empty"),
        (b"II*\0\x08\0\0\0\x01\0" + bytes(16), "TIFF's header is invalid"),
    ],
    ids=range(8),
)
def test_other_bytes_are_named_for_what_they_are(encoded, cause):
    with pytest.raises(stoker.BadSampleError, match=cause):
        stoker.decode(encoded)


@pytest.mark.parametrize("format", ["TIFF", "BMP", "PPM", "TGA", "JPEG2000", "PNG", "GIF", "WEBP"])
def test_truncation_is_reported_whatever_pillow_is_told(format, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    encoded = saved(picture(), format)
    with pytest.raises(stoker.BadSampleError):
        stoker.decode(encoded[: len(encoded) * 3 // 4])
    assert ImageFile.LOAD_TRUNCATED_IMAGES


@pytest.mark.parametrize("format", ["TIFF", "BMP", "PPM", "PNG", "GIF", "WEBP"])
def test_max_pixels_is_the_only_limit(format, monkeypatch):
    encoded = saved(picture(size=(50, 40)), format, compression="tiff_lzw")
    expected = by_pillow(encoded, "RGB")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert_same(stoker.decode(encoded, max_pixels=2000), expected)
    with pytest.raises(stoker.BadSampleError, match="50x40 pixels, more than max_pixels=1999"):
        stoker.decode(encoded, max_pixels=1999)
    assert Image.MAX_IMAGE_PIXELS == 10


def test_max_pixels_can_be_raised_past_pillows_limit():
    """The file has no pixels, so getting past the limit shows as another error."""
    encoded = tiff([b"x"], {256: 20_000, 257: 20_000, 258: 8, 262: 1})
    with pytest.raises(stoker.BadSampleError, match="max_pixels=268435456"):
        stoker.decode(encoded)
    with pytest.raises(stoker.BadSampleError, match="truncated"):
        stoker.decode(encoded, max_pixels=20_000**2)


def test_a_gif_cannot_allocate_before_its_size_is_checked():
    disposal = b"!\xf9\x04\x08\0\0\0\0"
    frame = b"," + struct.pack("<HHHHBB", 0, 0, 65535, 65535, 0, 2)
    with pytest.raises(stoker.BadSampleError, match="65535x65535"):
        stoker.decode(b"GIF89a" + struct.pack("<HHBBB", 1, 1, 0, 0, 0) + disposal + frame)
