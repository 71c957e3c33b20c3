"""Filters against NumPy and Pillow."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageFilter

from references import assert_parts_equal_the_whole, assert_same_distribution, draws_of, name_of
from samples import encode, picture, pillow_decode, to_pillow
from stoker import transforms as T

SHAPES = [(1, 1, 3), (1, 30, 1), (30, 1, 3), (2, 3, 2), (23, 45, 3), (10, 64, 1), (9, 11, 5)]
WHITE = {np.uint8: 255, np.uint16: 65535, np.float32: 1}
TOLERANCE = {np.uint8: 0.75, np.uint16: 0.6, np.float32: 1e-5}


def images(dtype):
    for height, width, channels in SHAPES:
        yield (picture(height, width, channels=channels) * (WHITE[dtype] / 255)).astype(dtype)


def windows(image, height, width, mode="reflect"):
    padded = np.pad(image, [(height // 2,) * 2, (width // 2,) * 2, (0, 0)], mode)
    return sliding_window_view(padded, (height, width), (0, 1))


def correlate(image, weights):
    return np.einsum("...yx,yx", windows(image.astype(float), *np.shape(weights)), weights)


def gaussian(side, sigma):
    weights = np.exp(-0.5 * ((np.arange(side) - side // 2) / sigma) ** 2)
    return weights / weights.sum()


def disc(radius):
    inside = np.hypot(*np.mgrid[-radius : radius + 1, -radius : radius + 1]) <= radius
    return inside / inside.sum()


LINEAR = [
    (T.GaussianBlur(5, 2), np.outer(gaussian(5, 2), gaussian(5, 2))),
    (T.GaussianBlur((7, 1), 1.5), gaussian(7, 1.5)[None]),
    (T.GaussianBlur(23, 0.5), np.outer(gaussian(23, 0.5), gaussian(23, 0.5))),
    (T.GaussianBlur((3, 23), 2), np.outer(gaussian(23, 2), gaussian(3, 2))),
    (T.GaussianBlur((255, 3), 99), np.outer(gaussian(3, 99), gaussian(255, 99))),
    *((T.Blur((n, n), p=1), np.full((n, n), 1 / n**2)) for n in (3, 5, 11, 13, 15, 17, 35)),
    (T.MotionBlur((5, 5), False, (0, 0), (1, 1), p=1), np.array([[0, 0, 1, 1, 1]]) / 3),
    (T.MotionBlur(3, False, (45, 45), (0, 0), p=1), np.eye(3) / 3),
    (T.Defocus((9, 9), (0.01, 0.01), p=1), disc(9)),
    (T.Sharpen((0.3, 0.3), (0.5, 0.5), p=1), np.pad([[3.25]], 1, constant_values=-0.3)),
    (T.Sharpen((0, 0), p=1), [[1]]),
    (
        T.Sharpen((1, 1), method="gaussian", p=1),
        np.pad([[2]], 2) - np.outer(gaussian(5, 1), gaussian(5, 1)),
    ),
    (T.Emboss((0.5, 0.5), (1, 1), p=1), [[-1, -0.5, 0], [-0.5, 1, 0.5], [0, 0.5, 1]]),
]


@pytest.mark.parametrize("dtype", WHITE)
@pytest.mark.parametrize(("transform", "weights"), LINEAR)
def test_linear_filters(transform, weights, dtype):
    for image in images(dtype):
        result = transform(image, channels_first=False)
        assert result.dtype == dtype
        expected = correlate(image, weights).clip(0, WHITE[dtype])
        assert_allclose(result, expected, rtol=0, atol=TOLERANCE[dtype])


@pytest.mark.parametrize("side", [3, 5, 15, 31, 63, 255])
def test_blurs_keep_every_flat_level(side):
    levels = np.arange(256, dtype=np.uint8).reshape(1, 1, 256)
    for blur in (T.Blur((side, side), p=1), T.GaussianBlur(side, side / 4)):
        assert_array_equal(blur(levels, channels_first=False), levels)


@pytest.mark.parametrize("transform", [T.GaussianBlur(5), T.MotionBlur(p=1), T.MedianBlur(p=1)])
def test_blurs_do_not_clamp_normalised_images(transform):
    image = np.full((9, 9, 3), [-2, 0, 3], np.float32)
    assert_allclose(transform(image), image, atol=1e-5)


@pytest.mark.parametrize("dtype", WHITE)
@pytest.mark.parametrize("side", [3, 5, 7, 9, 21])
def test_median(side, dtype):
    noise = np.random.default_rng(side).uniform(0, WHITE[dtype], (30, 30, 3)).astype(dtype)
    for image in [*images(dtype), noise]:
        expected = np.median(windows(image, side, side, "edge"), axis=(3, 4))
        assert_array_equal(T.MedianBlur((side, side), p=1)(image, channels_first=False), expected)


def test_the_largest_median_counts_its_whole_window():
    image = np.full((2, 3, 3), [0, 77, 255], np.uint8)
    assert_array_equal(T.MedianBlur((255, 255), p=1)(image), image)


def test_nan_spoils_only_the_medians_around_it():
    image = np.ones((9, 9, 1), np.float32)
    image[:2] = np.nan
    assert_array_equal(T.MedianBlur(3, p=1)(image)[3:], 1)


@pytest.mark.parametrize("dtype", WHITE)
def test_unsharp_mask(dtype):
    # Differences from this blur are whole 16ths of a level, so none is near the threshold.
    weights, threshold = np.outer([1, 2, 1], [1, 2, 1]) / 16, 10.03
    transform = T.UnsharpMask(3, alpha=(0.5, 0.5), threshold=threshold, p=1)
    for image in images(dtype):
        difference = image - correlate(image, weights)
        mask = correlate(abs(difference) > threshold / 255 * WHITE[dtype], weights)
        expected = image + mask * ((image + difference / 2).clip(0, WHITE[dtype]) - image)
        result = transform(image, channels_first=False)
        assert_allclose(result, expected, rtol=0, atol=TOLERANCE[dtype])


def by_pillow(function, image):
    return np.dstack([function(to_pillow(plane)) for plane in np.moveaxis(image, 2, 0)])


def assert_floats_are_close(transform, image, expected, levels):
    result = transform((image / 255).astype(np.float32), channels_first=False)
    assert_allclose(result * 255, expected, rtol=0, atol=levels)


@pytest.mark.parametrize("factor", [0, 0.1, 0.73, 1, 1.9, 5, 1000])
def test_sharpness_is_pillows(factor):
    transform = T.RandomAdjustSharpness(factor, p=1)
    for image in images(np.uint8):
        expected = by_pillow(lambda plane: ImageEnhance.Sharpness(plane).enhance(factor), image)
        assert_array_equal(transform(image, channels_first=False), expected)
        assert_floats_are_close(transform, image, expected, 1 + abs(factor - 1) / 2)


@pytest.mark.parametrize("alpha", [0, 0.6, 1])
@pytest.mark.parametrize(
    ("mode", "kernel", "levels"),
    [("edge", ImageFilter.EDGE_ENHANCE, 0), ("detail", ImageFilter.DETAIL, 1)],
)
def test_enhance_blends_pillows_filter(mode, kernel, levels, alpha):
    transform = T.Enhance(mode, (alpha, alpha), p=1)
    for image in images(np.uint8):
        expected = by_pillow(lambda plane: Image.blend(plane, plane.filter(kernel), alpha), image)
        result = transform(image, channels_first=False)
        assert_allclose(result.astype(int), expected, rtol=0, atol=levels)
        assert_floats_are_close(transform, image, expected, 1.5)


def round_trip(image, quality):
    return pillow_decode(encode(image, quality=quality), "L" if image.shape[2] == 1 else "RGB")


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_pillows_at_every_quality(channels):
    rng = np.random.default_rng(channels)
    sizes = [(1, 1), (9, 4), (9, 5), (2, 200), (32, 64), *rng.integers(1, 70, (95, 2))]
    for quality, size in zip(rng.permutation(100).tolist(), sizes, strict=True):
        extreme = rng.choice(np.uint8([0, 255]), (*size, channels))
        for image in (picture(*size, quality, channels), extreme):
            result = T.JPEG(quality + 1)(image, channels_first=False)
            assert_array_equal(result, round_trip(image, quality + 1))


def test_jpeg_draws_each_quality_of_its_range():
    image = picture(16, 16)
    qualities = {round_trip(image, quality).tobytes(): quality for quality in range(20, 30)}
    drawn = [qualities[result.tobytes()] for result in draws_of(T.JPEG((23, 26)), image, 1000)]
    assert_same_distribution(drawn, [23, 24, 25, 26] * 250)


def test_enhance_draws_alpha_uniformly():
    image = np.pad(np.float32([[0.1]]), 1)[:, :, None]
    alphas = (draws_of(T.Enhance(p=1), image, 1000)[:, 1, 1, 0] - 0.1) / 0.4
    assert_same_distribution(alphas, np.linspace(0.5, 1, 1000))


def test_jpeg_refuses_other_images():
    with pytest.raises(ValueError, match="uint8"):
        T.JPEG(50)(np.zeros((8, 8, 3), np.float32))
    with pytest.raises(ValueError, match="1 or 3 channels, not 4"):
        T.JPEG(50)(np.zeros((8, 8, 4), np.uint8))


@pytest.mark.parametrize(
    "transform",
    [
        T.GaussianBlur((9, 23)),
        T.Blur((3, 99), p=1),
        T.MedianBlur((3, 11), p=1),
        T.MotionBlur((3, 15), p=1),
        T.Defocus(p=1),
        T.RandomAdjustSharpness(2, p=1),
        T.Sharpen(p=1),
        T.Sharpen(method="gaussian", p=1),
        T.UnsharpMask((3, 15), p=1),
        T.Enhance(p=1),
        T.Emboss(p=1),
    ],
    ids=name_of,
)
def test_parts_equal_the_whole(transform):
    assert_parts_equal_the_whole(transform, picture(41, 53), seeds=16)
    assert_parts_equal_the_whole(transform, picture(5, 4, channels=2))
    assert_parts_equal_the_whole(transform, picture(20, 17).astype(np.float32) / 255, seeds=4)


@pytest.mark.parametrize("shape", [(70, 85, 3), (34, 18, 3), (40, 4, 3), (41, 53, 1)])
def test_parts_of_a_jpeg_equal_the_whole(shape):
    image = picture(*shape[:2], channels=shape[2])
    assert_parts_equal_the_whole(T.JPEG((5, 95)), image, seeds=50)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.GaussianBlur(4), "kernel_size must be odd, not 4"),
        (lambda: T.GaussianBlur(257), "at most 255, not 257"),
        (lambda: T.GaussianBlur((3, 3, 3)), r"\(3, 3, 3\)"),
        (lambda: T.GaussianBlur(3, 0), "sigma must be positive, not 0"),
        (lambda: T.Blur((7, 3)), "blur_limit.*7, 3"),
        (lambda: T.MedianBlur(256), "at most 255, not 256"),
        (lambda: T.MotionBlur(direction_range=(0, 2)), "direction_range.*not 2"),
        (lambda: T.Defocus(0), "radius.*not 0"),
        (lambda: T.RandomAdjustSharpness(-1), "sharpness_factor.*not -1"),
        (lambda: T.Sharpen(method="laplace"), "not 'laplace'"),
        (lambda: T.UnsharpMask(alpha=1.5), "alpha.*not 1.5"),
        (lambda: T.Enhance("blur"), "not 'blur'"),
        (lambda: T.Emboss(strength=(0, 11)), "strength.*not 11"),
        (lambda: T.JPEG((50, 101)), "quality.*not 101"),
    ],
)
def test_impossible_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_blur_limit_is_made_odd_with_a_warning():
    assert T.Blur(9).blur_limit == (3, 9)
    with pytest.warns(UserWarning, match=r"taken as \(3, 7\)"):
        assert T.Blur((0, 6)).blur_limit == (3, 7)
