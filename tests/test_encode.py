"""Encoding PNG and JPEG, with Pillow as the independent decoder."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

import stoker
from samples import encode
from stoker import _encode
from stoker._encode import encode_images

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def picture(height, width, channels, dtype=np.uint8, seed=0):
    """Slopes with noise, and some flat, striped and purely random rows."""
    rng = np.random.default_rng(seed)
    white = np.iinfo(dtype).max
    y, x, c = np.indices((height, width, channels))
    levels = (np.sin(x / 7 + c) * np.cos(y / 5) + 1) * 0.45 + rng.random(y.shape) * 0.03
    levels[3::11] = 0
    levels[5::11] = rng.random(levels[5::11].shape)
    levels[6::11] = levels[5::11][: len(levels[6::11])]
    return (levels * white).astype(dtype)


def opened(file):
    return Image.open(io.BytesIO(file))


def row_filters(file):
    (size,) = struct.unpack_from(">I", file, 33)
    rows = zlib.decompress(file[41 : 41 + size])
    return set(rows[:: len(rows) // opened(file).height])


@pytest.mark.parametrize("channels", MODES)
@pytest.mark.parametrize("sides", [(1, 1), (1, 70), (70, 1), (45, 67)])
def test_pillow_reads_a_png_back(channels, sides):
    pixels = picture(*sides, channels)
    file = stoker.encode(pixels, "png")
    opened(file).verify()
    assert opened(file).mode == MODES[channels]
    np.testing.assert_array_equal(np.atleast_3d(opened(file)), pixels)
    np.testing.assert_array_equal(stoker.decode(file, "unchanged"), pixels)


@pytest.mark.parametrize("channels", MODES)
@pytest.mark.parametrize("order", "<>")
def test_a_png_keeps_16_bits(channels, order):
    pixels = picture(45, 67, channels, np.uint16)
    file = stoker.encode(pixels.astype(f"{order}u2"), "png")
    np.testing.assert_array_equal(stoker.decode(file, "unchanged"), pixels, strict=True)
    # Pillow keeps all bits only of grey, and gives grey with alpha as RGBA.
    expected = {1: pixels, 2: pixels[..., [0, 0, 0, -1]] >> 8}.get(channels, pixels >> 8)
    np.testing.assert_array_equal(np.atleast_3d(opened(file)), expected)


def test_every_filter_is_chosen_where_it_suits_and_the_size_is_like_pillows():
    pixels = picture(120, 160, 3)
    file = stoker.encode(pixels, "png")
    assert row_filters(file) == {0, 1, 2, 3, 4}
    assert len(file) < 1.05 * len(encode(pixels, "png"))


def test_noise_and_rows_of_over_a_mebibyte():
    noise = np.random.default_rng(0).integers(0, 256, (2, 270_000, 4), np.uint8)
    np.testing.assert_array_equal(opened(stoker.encode(noise, "png")), noise)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quality", [1, 50, None, 100])
def test_a_jpeg_has_the_pixels_and_size_of_pillows(channels, quality):
    noise = np.random.default_rng(0).integers(0, 256, (200, 200, channels), np.uint8)
    for pixels in (picture(1, 1, channels), picture(45, 67, channels), noise):
        file = stoker.encode(pixels, "jpeg", quality=quality)
        expected = encode(pixels, "jpeg", quality=quality or 95)
        np.testing.assert_array_equal(opened(file), opened(expected))
        assert len(file) == len(expected)


@pytest.mark.parametrize(("format", "dtype"), [("png", "u1"), ("png", "u2"), ("jpeg", "u1")])
def test_the_layout_in_memory_changes_nothing(format, dtype):
    pixels = picture(20, 30, 3, dtype)
    unaligned = np.frombuffer(b"\0" + pixels.tobytes(), dtype, offset=1).reshape(pixels.shape)
    planar = np.ascontiguousarray(pixels.transpose(2, 0, 1)).transpose(1, 2, 0)
    views = [pixels[::-1], pixels[:, ::-2], pixels[..., ::-1], pixels[2:9, 3:8], pixels[..., 1]]
    views += [planar, unaligned, pixels.swapaxes(0, 1), np.broadcast_to(pixels[0, 0], (5, 6, 3))]
    for view in views:
        assert stoker.encode(view, format) == stoker.encode(view.copy(order="C"), format)


@pytest.mark.parametrize("format", ["png", "jpeg"])
@pytest.mark.parametrize("threads", [0, 1, 3])
def test_many_images_keep_their_order_whatever_the_threads(format, threads, monkeypatch):
    monkeypatch.setattr(_encode, "_IMAGES_A_THREAD", 4)
    ragged = [picture(5 + n, 40 - n, 1 + n % 2 * 2, seed=n) for n in range(29)]
    stack = np.stack([picture(9, 8, 3, seed=n) for n in range(29)])
    for images in (ragged, stack, stack[::-2], stack[..., 0], stack[:0], []):
        alone = [stoker.encode(image, format) for image in images]
        assert encode_images(images, format, threads) == alone


def test_a_pillow_image_is_taken_unless_its_numbers_would_change_meaning():
    image = Image.fromarray(picture(9, 8, 3))
    np.testing.assert_array_equal(opened(stoker.encode(image, "png")), image)
    for mode in ("P", "CMYK", "YCbCr"):
        with pytest.raises(ValueError, match=f"mode '{mode}'.*convert"):
            stoker.encode(image.convert(mode), "png")


@pytest.mark.parametrize(
    ("shape", "dtype", "format", "quality", "error", "message"),
    [
        ((4, 4), "f4", "png", None, TypeError, "uint8 or uint16, not float32"),
        ((4, 4), "i2", "png", None, TypeError, "not int16"),
        ((4, 4), "u4", "png", None, TypeError, "not uint32"),
        ((4,), "u1", "png", None, ValueError, r"not the shape \(4,\)"),
        ((2, 4, 4, 3), "u1", "png", None, ValueError, "not the shape"),
        ((3, 8, 8), "u1", "png", None, ValueError, "1 to 4 channels, not 8"),
        ((4, 4, 0), "u1", "png", None, ValueError, "1 to 4 channels, not 0"),
        ((0, 4), "u1", "png", None, ValueError, "4x0 has no pixels"),
        ((2**14 + 1, 2**14), "u1", "png", None, ValueError, "over the limits"),
        ((2**14, 2**14, 3), "u2", "png", None, ValueError, "over the limits"),
        ((1, 2**31), "u1", "png", None, ValueError, "sides under"),
        ((4, 4), "u1", "png", 90, ValueError, "lossless"),
        ((4, 4), "u1", "gif", None, ValueError, "one of 'png', 'jpeg'"),
        ((4, 4), "u2", "jpeg", None, ValueError, "only uint8"),
        ((4, 4, 4), "u1", "jpeg", None, ValueError, "alpha needs a PNG"),
        ((1, 65501), "u1", "jpeg", None, ValueError, "at most 65500"),
        ((4, 4), "u1", "jpeg", 0, ValueError, "at least 1"),
        ((4, 4), "u1", "jpeg", 101, ValueError, "at most 100"),
        ((4, 4), "u1", "jpeg", 0.9, TypeError, "an integer"),
    ],
)
def test_what_cannot_be_encoded_is_refused(shape, dtype, format, quality, error, message):
    with pytest.raises(error, match=message):
        stoker.encode(np.broadcast_to(np.zeros((), dtype), shape), format, quality=quality)
