"""Transforms at the extremes: large images, slivers, and floats that are not finite."""

import ast
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from references import EXAMPLES, name_of
from samples import picture, run_python
from sanitizing import SANITIZED
from stoker import transforms as T

TILE_SIDE = 8192
FILTERS = [
    T.GaussianBlur(9, 2),
    T.Blur((13, 13), p=1),
    T.MedianBlur((9, 9), p=1),
    T.RandomAdjustSharpness(4, 1),
    T.UnsharpMask(p=1),
    T.JPEG(30),
]


@pytest.mark.parametrize("transform", FILTERS, ids=name_of)
@pytest.mark.parametrize("axis", [0, 1])
def test_a_filter_leaves_no_seam_between_its_tiles(transform, axis):
    image = np.random.default_rng(0).integers(0, 256, (TILE_SIDE + 200, 5, 3), np.uint8)
    image = image.swapaxes(0, axis)
    # The end is short enough to be one tile, and starts where one of JPEG's blocks does.
    whole = transform(image, 0).swapaxes(0, axis)
    end = transform(np.split(image, [TILE_SIDE - 128], axis)[1], 0).swapaxes(0, axis)
    assert_array_equal(whole[-290:], end[-290:])


def growth_in_images(shape, transform):
    """By how many times the size of an image a Loader raises its process's peak memory."""
    code = f"""
        import re, numpy as np, stoker
        from stoker import transforms as T

        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

        images = np.full((1, *{shape}), 100, np.uint8)
        data = stoker.open({{"image": images}})
        loader = stoker.Loader(data, 1, transform={transform}, threads=1, prefetch=1)
        before = peak()
        next(iter(loader))
        print((peak() - before) / images.nbytes)
    """
    return float(run_python(code))


@pytest.mark.skipif(SANITIZED, reason="sanitizers keep memory")
@pytest.mark.parametrize(
    ("shape", "transform"),
    [
        ((1500, 2000, 3), "T.Compose([T.GaussianBlur(3), T.RandomVerticalFlip(1)] * 20)"),
        ((1500, 2000, 3), "T.AugMix(chain_depth=20, mixture_width=2)"),
        (
            (1500, 2000, 3),
            "[T.Compose([T.GaussianBlur(3), T.RandomEqualize(1), T.Resize(8)])] * 20",
        ),
        ((1, 1_000_000, 3), "T.MedianBlur((9, 9), p=1)"),
        ((1, 1_000_000, 3), "T.GaussianBlur(31, 9)"),
        ((1_000_000, 1, 3), "T.JPEG(50)"),
    ],
)
def test_scratch_memory_is_a_few_images(shape, transform):
    assert growth_in_images(shape, transform) < 12


def test_a_resize_refuses_to_widen_a_sliver_past_max_pixels_before_it_shortens_it():
    with pytest.raises(stoker.BadSampleError, match="past max_pixels"):
        T.Resize((224, 224))(np.zeros((2_000_000, 1, 1), np.uint8))


def test_a_plasma_refuses_a_sliver_whose_pattern_would_dwarf_it():
    with pytest.raises(stoker.BadSampleError, match="65535 rows"):
        T.PlasmaShadow(p=1)(np.zeros((70_000, 1, 1), np.uint8))


@pytest.mark.parametrize(
    ("shape", "transform"),
    [
        ((4000, 6000, 3), T.Defocus((63, 63), p=1)),
        ((1, 24_000_000, 3), T.Defocus((63, 63), p=1)),
        ((4000, 6000, 3), T.Compose([T.ToTensor(), T.MedianBlur((99, 99), p=1)])),
        ((4000, 6000, 3), T.AugMix(chain_depth=32)),
    ],
)
def test_close_interrupts_a_slow_transform(shape, transform):
    data = stoker.open({"image": np.zeros((1, *shape), np.uint8)})
    assert_closes_quickly(stoker.Loader(data, 1, transform=transform, threads=1))


def test_close_interrupts_the_following_of_many_boxes():
    boxes = np.tile(np.float32([2, 2, 20, 20]), (200_000, 1))
    data = stoker.open({"image": [picture(30, 30)], "boxes": [boxes]})
    transform = T.ThinPlateSpline(p=1)
    targets = {"boxes": "boxes"}
    assert_closes_quickly(stoker.Loader(data, 1, transform=transform, targets=targets, threads=1))


def assert_closes_quickly(loader):
    """In CPU time, which a busy machine does not stretch."""
    with ThreadPoolExecutor(1) as pool:
        taking = pool.submit(next, iter(loader))
        time.sleep(0.2)
        started = time.process_time()
        loader.close()
        with pytest.raises(RuntimeError, match="closed"):
            taking.result()
    assert time.process_time() - started < (15 if SANITIZED else 1)


def checksums_of_odd_floats():
    image = picture(110, 130).astype(np.float32) / 255
    odd = np.float32([np.nan, np.inf, -np.inf, 3e38, -3e38, -0.0, 1e-42, 3e9])
    image.reshape(-1)[::61] = np.resize(odd, image.size // 61 + 1)
    sums = {}
    for transform in EXAMPLES:
        if not isinstance(transform, T.JPEG | T.RandomSolarize):
            for dtype in (np.float32, np.uint8):
                result = T.Compose([transform, T.ToDtype(dtype, scale=True)])(image, 5)
                # Which of two NaNs a sum keeps is the compiler's choice.
                result = np.where(result == result, result, 77)
                sums[name_of(transform), dtype.__name__] = stoker._core.checksum(result.tobytes())
    return sums


def test_floats_that_are_not_finite_give_the_same_in_plain_c(monkeypatch):
    expected = checksums_of_odd_floats()
    monkeypatch.setenv("STOKER_SIMD", "c")
    code = "import test_transform_limits as t; print(t.checksums_of_odd_floats())"
    assert ast.literal_eval(run_python(code)) == expected
