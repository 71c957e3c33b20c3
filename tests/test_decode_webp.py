import struct

import numpy as np
import pytest
from PIL import Image

import stoker
from image_files import MODES, assert_as_pillow, assert_crops_match, by_pillow, picture, saved
from loading import load_images
from samples import run_python
from sanitizing import SANITIZED
from stoker import transforms as T


def riff_chunk(kind, data):
    return kind + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


def container(*chunks):
    return riff_chunk(b"RIFF", b"WEBP" + b"".join(chunks))


def triples(*numbers):
    return b"".join(number.to_bytes(3, "little") for number in numbers)


def large(lossless):
    """Past the size that is decoded in one call."""
    return saved(picture().resize((2100, 2000), 0), "WEBP", lossless=lossless, method=0, quality=0)


def shortened(encoded):
    """Its container is in order, and its bitstream is not."""
    return container(riff_chunk(encoded[12:16], encoded[20 : len(encoded) * 9 // 10]))


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("stored", ["RGB", "RGBA"])
@pytest.mark.parametrize("size", [(53, 37), (1, 1), (16, 2)])
def test_stills_and_their_crops(size, stored, lossless):
    encoded = saved(picture(stored, size), "WEBP", lossless=lossless)
    assert_as_pillow(encoded)
    for mode in MODES:
        assert_crops_match(encoded, mode)


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("stored", ["RGB", "RGBA"])
def test_an_animation_gives_its_first_frame(stored, lossless):
    later = [picture(stored).transpose(Image.Transpose.ROTATE_180)]
    assert_as_pillow(
        saved(picture(stored), "WEBP", lossless=lossless, save_all=True, append_images=later)
    )


@pytest.mark.parametrize("flags", [0x02, 0x12], ids=["opaque", "alpha"])
def test_a_first_frame_smaller_than_its_canvas(flags):
    still = saved(picture(size=(9, 7)), "WEBP", lossless=True)[12:]
    encoded = container(
        riff_chunk(b"VP8X", struct.pack("<I", flags) + triples(19, 15)),
        riff_chunk(b"ANIM", b"\xff\xff\xff\xff\0\0"),
        riff_chunk(b"ANMF", triples(2, 1, 8, 6, 100) + b"\0" + still),
    )
    assert np.array_equal(stoker.decode(encoded)[2:9, 4:13], picture(size=(9, 7)))
    assert_as_pillow(encoded)


@pytest.mark.parametrize("lossless", [False, True])
def test_a_large_image_is_decoded_in_parts(lossless):
    encoded = large(lossless)
    assert np.array_equal(stoker.decode(encoded), by_pillow(encoded, "RGB"))
    with pytest.raises(stoker.BadSampleError):
        stoker.decode(shortened(encoded))


@pytest.mark.parametrize("lossless", [False, True])
def test_damage_below_the_crop_is_reported(lossless):
    encoded = saved(picture(size=(64, 200)), "WEBP", lossless=lossless)
    with pytest.raises(stoker.BadSampleError, match="ends early"):
        load_images([encoded[:-1]], T.CenterCrop(2))
    with pytest.raises(stoker.BadSampleError):
        load_images([shortened(encoded)], T.CenterCrop(2))


def test_stray_bytes_are_accepted():
    assert_as_pillow(saved(picture(), "WEBP") + b"stray")


@pytest.mark.skipif(SANITIZED, reason="it is about glibc's malloc")
def test_damage_is_no_lack_of_memory_where_the_heap_cannot_grow(tmp_path):
    """malloc then maps its memory instead, and leaves ENOMEM in errno."""
    (path := tmp_path / "a.webp").write_bytes(shortened(large(True)))
    code = """
        import ctypes, mmap, sys, pytest, stoker
        libc = ctypes.CDLL(None)
        libc.sbrk.restype = libc.mmap.restype = ctypes.c_void_p
        libc.malloc_trim(0)
        end = (libc.sbrk(0) + (1 << 20)) & -mmap.PAGESIZE
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        assert libc.mmap(ctypes.c_void_p(end), mmap.PAGESIZE, 0, flags, -1, 0) == end
        for _ in range(10):
            with pytest.raises(stoker.BadSampleError):
                stoker.decode(sys.argv[1])
    """
    run_python(code, path)
