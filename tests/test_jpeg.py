"""JPEG through the loader: pixels, damage and limits. tests/c/test_jpeg.c covers the sizes."""

import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import stoker
from loading import load_images
from samples import encode, oriented, picture, pillow_decode
from stoker import transforms as T


@pytest.fixture(params=["own", "libjpeg"])
def path(request, monkeypatch):
    monkeypatch.setenv("STOKER_JPEG", request.param)
    return request.param


def crop(left, top, right, bottom):
    """Cuts these margins off."""
    return T.Pad((-left, -top, -right, -bottom))


def scan_start(file):
    marker = file.index(b"\xff\xda")
    return marker + 2 + int.from_bytes(file[marker + 2 : marker + 4])


def variants(height, width):
    image = picture(height, width)
    files = [encode(image[:, :, :1], quality=90), encode(image, keep_rgb=True)]
    for subsampling in range(3):
        for options in ({}, {"progressive": True}, {"restart_marker_blocks": 3, "optimize": True}):
            files.append(encode(image, subsampling=subsampling, quality=92, **options))
    cmyk = io.BytesIO()
    Image.fromarray(image).convert("CMYK").save(cmyk, "JPEG")
    return [*files, cmyk.getvalue()]


@pytest.mark.parametrize("size", [(1, 1), (3, 4), (17, 5), (32, 48), (131, 157)])
def test_any_crop_equals_pillows(path, size):
    files = variants(*size)
    rng = np.random.default_rng(0)
    for mode in ["RGB"] * 25 + ["L"] * 3:
        (top, bottom), (left, right) = (np.sort(rng.integers(0, side, 2)) for side in size)
        margins = crop(left, top, size[1] - 1 - right, size[0] - 1 - bottom)
        for file, result in zip(files, load_images(files, margins, mode=mode), strict=True):
            assert_array_equal(
                result, pillow_decode(file, mode)[top : bottom + 1, left : right + 1]
            )


def test_every_orientation_under_a_crop(path):
    files = [oriented(picture(75, 109), n, subsampling=s) for n in range(1, 9) for s in range(3)]
    files.append(encode(picture(75, 109), xmp=b'<x tiff:Orientation="6"/>'))
    for file, result in zip(files, load_images(files, crop(19, 3, 8, 33)), strict=True):
        upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
        assert_array_equal(result, upright[3:-33, 19:-8])


def test_a_photo_of_many_bands(path):
    image = picture(900, 1300)
    files = [encode(image, subsampling=subsampling) for subsampling in range(3)]
    for file, result in zip(files, load_images(files, crop(101, 47, 15, 1)), strict=True):
        assert_array_equal(result, pillow_decode(file)[47:-1, 101:-15])


def verdicts(file):
    """What a first and a second epoch make of the file under each of three crops."""
    results = set()
    for margins in (None, crop(0, 0, 120, 120), crop(120, 120, 0, 0)):
        for _ in range(2):
            try:
                load_images([file], margins)
                results.add("decoded")
            except stoker.BadSampleError as error:
                results.add(str(error).rpartition(": ")[2])
    return results


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_data_that_ends_early_is_reported_wherever_the_crop_falls(path, options, ending):
    file = encode(picture(128, 128), quality=90, **options)
    for lost in (8, len(file) // 2):
        assert verdicts(file[:-lost] + ending) == {"the JPEG's data ends early"}


def test_invalid_scan_data_is_reported_wherever_the_crop_falls():
    file = encode(picture(128, 128), quality=90)
    middle = len(file) // 2
    assert verdicts(file) == {"decoded"}
    no_code = file[:middle] + b"\xff\x00" * 5 + file[middle + 10 :]
    assert verdicts(no_code) == {"it has an invalid Huffman code"}
    # With the standard tables: a DC of 0, then three runs of 16 zeros, then a run of 15 and a one.
    bits = "00" + "11111111001" * 3 + "1111111111110101" + "1" + "0" * 4
    block = int(bits, 2).to_bytes(len(bits) // 8).replace(b"\xff", b"\xff\x00")
    overrun = file[: scan_start(file)] + block + file[scan_start(file) :]
    assert verdicts(overrun) == {"it has a coefficient past the end of its block"}


def test_random_damage_has_one_verdict_and_pillows_pixels_if_it_passes():
    rng = np.random.default_rng(1)
    reported = 0
    for case in range(40):
        options = {"restart_marker_blocks": 7} if case % 3 == 0 else {}
        file = bytearray(
            encode(picture(128, 128, case), quality=90, subsampling=case % 3, **options)
        )
        place = rng.integers(scan_start(file), len(file) - 20)
        file[place : place + 4] = rng.bytes(4)
        (verdict,) = verdicts(bytes(file))
        if verdict == "decoded":
            assert_array_equal(stoker.decode(file), pillow_decode(file))
        reported += verdict != "decoded"
    # JPEG has no checksum, so much damage is still valid data.
    assert 10 <= reported <= 30


def test_harmless_oddities_are_accepted(path):
    file = encode(picture(64, 64), restart_marker_rows=1)
    tables = file.index(b"\xff\xdb")
    odd = [
        file[:-2],
        file + b"trailing" * 9,
        file[:-2] + b"stray\xff\xff\xd9",
        file[:tables] + b"\0stray\xff" + file[tables:],
        file.replace(b"\xff\xd1", b"\xff\xff\xff\xd1"),
        file.replace(b"\xff\xd1", b"stray bytes here\xff\xd1"),
        file[:-2] + b"\xff\xd3\xff\xd9",
    ]
    for result in load_images(odd):
        assert_array_equal(result, pillow_decode(file))


def test_a_file_without_tables_does_not_borrow_the_last_files(path):
    file = encode(picture(16, 16))
    without = file.replace(b"\xff\xdb", b"\xff\xfe")
    with pytest.raises(stoker.BadSampleError, match=r"sample '1'.*Quantization table"):
        load_images([file, without], threads=1)


def test_limits(path):
    file = encode(picture(16, 16), progressive=True)
    with pytest.raises(stoker.BadSampleError, match="max_scans=3"):
        load_images([file], max_scans=3)
    plain = encode(picture(16, 16))
    huge = plain.replace(b"\x08\x00\x10\x00\x10", b"\x08\xfd\xe8\xfd\xe8")
    with pytest.raises(stoker.BadSampleError, match="65000x65000 pixels, more than max_pixels"):
        load_images([huge])
    with pytest.raises(stoker.BadSampleError, match="max_pixels=255"):
        load_images([plain], max_pixels=255)


def smooth(height, width):
    small = Image.fromarray(picture(height // 60, width // 60))
    return np.asarray(small.resize((width, height), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("side", [200, 100, 40])
def test_draft_is_near_the_full_decode_and_in_the_same_place(path, side):
    image = smooth(1203, 1605)
    files = [oriented(image, n, quality=95, subsampling=n % 3) for n in range(1, 9)]
    files.append(encode(image[:, :, :1], quality=95))
    steps = T.Compose([crop(5, 0, 0, 3), T.RandomResizedCrop(side, scale=(0.6, 1))])
    errors = load_images(files, steps, draft=True).astype(int) - load_images(files, steps)
    assert np.abs(errors).mean((1, 2, 3)).min() > 0
    assert np.abs(errors).mean((1, 2, 3)).max() < {200: 0.9, 100: 1.2, 40: 2}[side]


def test_draft_keeps_twice_the_output():
    files = [encode(picture(399, 500)), encode(picture(900, 900), "PNG")]
    assert_array_equal(
        load_images(files, T.Resize((100, 100)), draft=True),
        load_images(files, T.Resize((100, 100))),
    )


def test_a_tail_of_zeros_is_reported(path):
    for file in variants(128, 128):
        cut = file[: len(file) * 3 // 4] + bytes(len(file))
        assert verdicts(cut) == {"it has zeros in place of its end"}
        assert verdicts(file + bytes(99)) == {"decoded"}
