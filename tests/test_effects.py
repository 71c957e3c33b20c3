"""Noise, and things laid over the image, checked with NumPy alone."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stoker
from references import assert_parts_equal_the_whole, draws_of, name_of
from stoker import transforms as T

WHITES = {"uint8": 255, "uint16": 65535, "float32": 1}

# These do the same to every dtype, as a share of white.
SCALED = [
    T.GaussianNoise(0.02, 0.2),
    T.RandomErasing(1),
    T.SaltAndPepper((0.1, 0.9), p=1),
    T.PixelDropout(0.3, p=1),
    T.PixelDropout(0.3, per_channel=True, drop_value=None, p=1),
    T.CoarseDropout((2, 6), (0.1, 0.6), (0.1, 0.6), p=1),
    T.CoarseDropout((2, 6), (1, 30), (2, 9), "random", p=1),
    T.CoarseDropout(fill="random_uniform", p=1),
    T.Illumination("linear", p=1),
    T.Illumination("corner", p=1),
    T.Illumination("gaussian", p=1),
    T.PlasmaBrightnessContrast((-1, 1), (0, 0), p=1),
    T.PlasmaBrightnessContrast((-0.5, 0.5), (-1, 1), roughness=0.5, p=1),
    T.PlasmaShadow(p=1),
    T.RandomRain(p=1),
    T.RandomRain((-45, 45), 9, 6, blur_value=1, brightness_coefficient=1, p=1),
]
EFFECTS = [*SCALED, T.RandomErasing(1, value="random"), T.GaussianNoise(0, 2, clip=False)]


def picture(height=37, width=45, channels=3, dtype="uint8"):
    levels = np.random.default_rng(0).integers(0, 256, (height, width, channels))
    return (levels * WHITES[dtype] / 255).astype(dtype)


def normal_noise(count, shape):
    return draws_of(T.GaussianNoise(0, 1, clip=False), np.zeros(shape, np.float32), count)


def uniform_noise(count, shape):
    whole = T.CoarseDropout((1, 1), (9999, 9999), (9999, 9999), "random", p=1)
    return draws_of(whole, np.zeros(shape, np.float32), count)


def assert_counts_fit(counts, expected):
    assert abs((counts - expected) / np.sqrt(expected)).max() < 4.5


def standardised(values):
    return (values - values.mean(dtype=float)) / values.std(dtype=float)


def test_normal_noise_is_normal_into_its_tails():
    values = normal_noise(2, (1024, 1024, 3))
    edges = np.linspace(-4.5, 4.5, 91)
    below = [0, *(math.erfc(-edge / 2**0.5) / 2 for edge in edges), 1]
    inside = np.histogram(values, 90, (-4.5, 4.5))[0]
    counts = np.array([(values < -4.5).sum(), *inside, (values > 4.5).sum()])
    assert_counts_fit(counts, np.diff(below) * values.size)
    assert abs(values.std(dtype=float) - 1) < 1e-3


def test_uniform_noise_is_uniform_in_its_high_and_low_bits():
    values = uniform_noise(1, (512, 512, 3)).ravel()
    assert values.min() >= 0 and values.max() < 1
    bits = (values * 2**24).astype(np.int32)
    for byte in (bits >> 16, bits & 255):
        assert_counts_fit(np.bincount(byte), values.size / 256)


@pytest.mark.parametrize("noise", [normal_noise, uniform_noise])
@pytest.mark.parametrize("power", [1, 2])
def test_noise_is_uncorrelated_at_every_distance_and_between_keys(noise, power):
    first, second = standardised(standardised(noise(2, (128, 256, 4))) ** power).reshape(2, -1)
    ours, other = np.fft.rfft(first), np.fft.rfft(second)
    for partner, skipped in ((ours, 1), (other, 0)):
        scores = np.fft.irfft(ours * partner.conj())[skipped:] / math.sqrt(first.size)
        assert abs(scores).max() < 5.7
        assert abs(scores.std() - 1) < 0.02


def test_noise_does_not_repeat_in_a_large_image():
    rows = normal_noise(1, (2100, 1024, 1))[0, :, :8, 0]
    assert len(np.unique(rows, axis=0)) == len(rows)


@pytest.mark.parametrize("transform", EFFECTS, ids=name_of)
def test_parts_equal_the_whole(transform):
    for dtype in WHITES:
        for shape in ((37, 45, 3), (9, 70, 1), (6, 5, 5), (1, 1, 3), (1, 600, 1), (300, 2, 3)):
            image = picture(*shape, dtype)
            assert_parts_equal_the_whole(transform, image, seeds=2)
            assert_array_equal(image, picture(*shape, dtype))


@pytest.mark.parametrize("transform", SCALED, ids=name_of)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_dtypes_agree(transform, channels):
    for seed in range(3):
        image = picture(channels=channels, dtype="float32")
        exact = transform(image, seed)
        assert exact.dtype == np.float32 and not np.array_equal(exact, image)
        for dtype in ("uint8", "uint16"):
            result = transform(picture(channels=channels, dtype=dtype), seed)
            assert result.dtype == dtype
            assert_allclose(result, exact * WHITES[dtype], rtol=0, atol=1.6)


@pytest.mark.parametrize("clip", [True, False])
def test_gaussian_noise_on_uint8_truncates_the_change(clip):
    image = picture()
    noise = T.GaussianNoise(0, 1, clip=False)(np.zeros(image.shape, np.float32))
    levels = image + (np.float32(25.5) + noise * np.float32(127.5)).astype(int)
    expected = levels.clip(0, 255) if clip else levels % 256
    assert_array_equal(T.GaussianNoise(0.1, 0.5, clip)(image), expected)


def test_erasing_paints_one_rectangle():
    for result in draws_of(T.RandomErasing(1, value=(1, 2, 3)), np.zeros((20, 30, 3), "u1"), 20):
        rows, columns = np.nonzero(result[..., 0])
        inside = result[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        assert (inside == (1, 2, 3)).all()
        assert 0.01 < len(rows) / 600 < 0.4


def test_erasing_gives_up_if_nothing_fits():
    assert_array_equal(T.RandomErasing(1, (1, 1))(picture()), picture())


@pytest.mark.parametrize(("amount", "share"), [(0.0567, 0.43), (0.5, 0), (1, 0.75), (0, 1)])
def test_salt_and_pepper_changes_an_exact_number_of_pixels(amount, share):
    transform = T.SaltAndPepper((amount, amount), (share, share), p=1)
    results = draws_of(transform, np.full((31, 33, 3), 9, np.uint8), 50)
    count = int(31 * 33 * amount)
    assert (results == results[..., :1]).all()
    assert ((results[..., 0] != 9).sum((1, 2)) == count).all()
    assert ((results[..., 0] == 255).sum((1, 2)) == int(count * share)).all()


def test_salt_falls_evenly():
    transform = T.SaltAndPepper((0.2, 0.2), (0.5, 0.5), p=1)
    results = draws_of(transform, np.full((6, 10, 1), 9, np.uint8), 2000)
    assert_counts_fit((results == 255).sum(0), 200)


@pytest.mark.parametrize("per_channel", [False, True])
def test_pixel_dropout_takes_its_share(per_channel):
    result = T.PixelDropout(0.2, per_channel, (1, 2, 3), p=1)(np.zeros((100, 100, 3), np.uint8))
    dropped = result == (1, 2, 3)
    assert (dropped | (result == 0)).all()
    assert_counts_fit(dropped.sum((0, 1)), 2000)
    assert_counts_fit(dropped.all(2).sum(), 80 if per_channel else 2000)


@pytest.mark.parametrize("roughness", [1e-300, 0.5, 3, 1e300])
@pytest.mark.parametrize("shape", [(2, 2), (33, 20), (3, 1100), (520, 40)])
def test_a_plasma_runs_from_0_to_1(roughness, shape):
    pattern = T.PlasmaShadow((1, 1), roughness=roughness, p=1)(np.ones(shape, np.float32))
    assert_allclose([pattern.min(), pattern.max()], [0, 1], atol=1e-4)


@pytest.mark.parametrize(("brightness", "contrast"), [(-0.3, 0), (0, -0.6), (0.3, 0.8)])
def test_plasma_brightness_and_contrast_follow_their_formulas(brightness, contrast):
    image = picture(dtype="float32")
    pattern = T.PlasmaBrightnessContrast((1, 1), (0, 0), p=1)(np.zeros_like(image))
    lit = (image + brightness * pattern).clip(0, 1)
    expected = (lit + contrast * pattern * (lit - lit.mean())).clip(0, 1)
    transform = T.PlasmaBrightnessContrast((brightness,) * 2, (contrast,) * 2, p=1)
    assert_allclose(transform(image), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", WHITES)
def test_coloured_rain_is_grey_rain_in_each_channel(dtype):
    image, colour = picture(dtype=dtype), (255, 90, 0)
    greys = [T.RandomRain(drop_color=level, p=1)(image) for level in colour]
    expected = np.dstack([grey[..., channel] for channel, grey in enumerate(greys)])
    assert_array_equal(T.RandomRain(drop_color=colour, p=1)(image), expected)


@pytest.mark.parametrize(
    ("transform", "size"),
    [
        (T.SaltAndPepper(p=1), 20_000),
        (T.PlasmaShadow(p=1), 20_000),
        (T.RandomRain(p=1), (70_000, 1)),
    ],
)
def test_huge_images_are_refused_even_for_a_small_part(transform, size):
    with pytest.raises(stoker.BadSampleError, match="takes up to"):
        T.Compose([T.Resize(size), transform, T.CenterCrop(1)])(picture())


@pytest.mark.parametrize(
    "transform",
    [
        T.RandomErasing(1, value=(1, 2, 3)),
        T.CoarseDropout(fill=(1, 2, 3), p=1),
        T.RandomRain(drop_color=(1, 2, 3), p=1),
    ],
    ids=name_of,
)
def test_a_colour_must_suit_the_channels(transform):
    with pytest.raises(ValueError, match="has 3 values, but the image has 4 channels"):
        transform(picture(channels=4))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (T.GaussianNoise, "sigma", -1),
        (T.GaussianNoise, "mean", math.nan),
        (T.RandomErasing, "scale", (0.5, 0.1)),
        (T.RandomErasing, "ratio", (0, 1)),
        (T.RandomErasing, "value", "noise"),
        (T.RandomErasing, "value", ()),
        (T.SaltAndPepper, "amount", (0, 2)),
        (T.CoarseDropout, "num_holes_range", (1, 10**6)),
        (T.CoarseDropout, "hole_height_range", (8, 16)),
        (T.CoarseDropout, "fill", "inpaint_ns"),
        (T.CoarseDropout, "fill_mask", 0),
        (T.PixelDropout, "mask_drop_value", 0),
        (T.Illumination, "mode", "radial"),
        (T.Illumination, "intensity_range", (0.1, 0.5)),
        (T.PlasmaShadow, "roughness", 0),
        (T.PlasmaBrightnessContrast, "plasma_size", 64),
        (T.RandomRain, "blur_value", 4),
        (T.RandomRain, "drop_color", (0, 0, 256)),
        (T.RandomRain, "rain_type", "hail"),
    ],
)
def test_impossible_arguments_fail_at_construction(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})
