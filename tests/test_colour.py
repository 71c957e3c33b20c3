"""The colour transforms, against Pillow and against each other."""

import colorsys
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageEnhance, ImageOps

from references import assert_parts_equal_the_whole, draws_of, name_of
from samples import MEAN, STD, picture, to_pillow
from stoker import transforms as T

NOISE = np.random.default_rng(0).integers(0, 256, (37, 71, 3), np.uint8)
DULL = picture(61, 83) // 3 + 40
# A pixel, slivers, a row longer than a strip, and one flat colour.
ODD = [picture(1, 1), picture(40, 1), picture(1, 33), picture(2, 2101), DULL * 0 + 77]


def jitter(**factors):
    return T.ColorJitter(**{name: (factor, factor) for name, factor in factors.items()})


def turn_hue(image, turn):
    if image.mode == "L":
        return image
    hue, *others = image.convert("HSV").split()
    turned = hue.point(lambda level: (level + int(turn * 255)) % 256)
    return Image.merge("HSV", (turned, *others)).convert("RGB")


LIKE_PILLOW = [
    (jitter(brightness=1.3), lambda image: ImageEnhance.Brightness(image).enhance(1.3)),
    (jitter(contrast=0.6), lambda image: ImageEnhance.Contrast(image).enhance(0.6)),
    (jitter(saturation=0.1), lambda image: ImageEnhance.Color(image).enhance(0.1)),
    (jitter(saturation=900), lambda image: ImageEnhance.Color(image).enhance(900)),
    (jitter(hue=-0.2), lambda image: turn_hue(image, -0.2)),
    (T.Grayscale(), lambda image: image.convert("L")),
    (T.Grayscale(3), lambda image: image.convert("L").convert("RGB")),
    (T.RandomGrayscale(1), lambda image: image.convert("L").convert(image.mode)),
    (T.RGB(), lambda image: image.convert("RGB")),
    (T.RandomInvert(1), ImageOps.invert),
    (T.RandomPosterize(3, 1), lambda image: ImageOps.posterize(image, 3)),
    (T.RandomSolarize(99.5, 1), lambda image: ImageOps.solarize(image, 99.5)),
    (T.RandomAutocontrast(1), ImageOps.autocontrast),
    (T.RandomEqualize(1), ImageOps.equalize),
]


@pytest.mark.parametrize(("transform", "reference"), LIKE_PILLOW, ids=lambda given: repr(given)[:9])
def test_bytes_are_pillows(transform, reference):
    for image in (NOISE, DULL, DULL[:, :, :1], *ODD):
        expected = np.atleast_3d(reference(to_pillow(image)))
        assert_array_equal(transform(image, channels_first=False), expected)


def test_every_hue_is_pillows():
    """A hue depends only on the channels' differences, and these colours have them all."""
    faces = [np.full((256, 256), 255), *np.mgrid[:256, :256]]
    image = np.concatenate([np.roll(np.dstack(faces), by, 2) for by in range(3)]).astype(np.uint8)
    assert_array_equal(jitter(hue=0.1)(image), turn_hue(to_pillow(image), 0.1))


def test_autocontrast_truncates_as_pillow_does():
    for lowest, highest in np.sort(np.random.default_rng(0).integers(0, 256, (200, 2))):
        image = np.arange(256).clip(lowest, highest).astype(np.uint8).reshape(16, 16)
        assert_array_equal(T.RandomAutocontrast(1)(image), ImageOps.autocontrast(to_pillow(image)))


ANY_CHANNELS = [
    T.ColorJitter(brightness=0.5),
    T.RandomInvert(1),
    T.RandomPosterize(4, 1),
    T.RandomAutocontrast(1),
    T.RandomEqualize(1),
    T.RandomGamma(p=1),
    T.RandomToneCurve(p=1),
    T.RandomBrightnessContrast(ensure_safe_range=True, p=1),
]
GREY_OR_RGB = [
    T.ColorJitter(contrast=0.5),
    T.ColorJitter(saturation=0.5),
    T.ColorJitter(hue=0.3),
    T.RandomPhotometricDistort(p=1),
    T.Grayscale(),
    T.RandomGrayscale(1),
    T.HueSaturationValue(p=1),
    T.RGBShift(p=1),
    T.ToSepia(1),
    T.CLAHE(tile_grid_size=(3, 2), p=1),
]
ONLY_RGB = [T.PlanckianJitter(p=1), T.RandomSnow(1.2, (0.9, 1), p=1), T.ConvertColor("RGB", "YUV")]
EVERY = [
    *ANY_CHANNELS,
    *GREY_OR_RGB,
    *ONLY_RGB,
    T.RandomBrightnessContrast(brightness_by_max=False, p=1),
    T.RandomToneCurve(per_channel=True, p=1),
    T.RandomChannelPermutation(),
    T.ChannelDropout((1, 2), p=1),
]


def in_dtype(image, dtype):
    if dtype == np.float32:
        return image / np.float32(255)
    return image.astype(dtype) * dtype(np.iinfo(dtype).max // 255)


@pytest.mark.parametrize("transform", EVERY, ids=name_of)
def test_dtypes_agree(transform):
    greys = [] if transform in ONLY_RGB or isinstance(transform, T.ChannelDropout) else [1]
    for image in (DULL, *(DULL[:, :, :channels] for channels in greys), *ODD):
        small, wide, floats = (
            transform(in_dtype(image, dtype), 5, channels_first=False)
            for dtype in (np.uint8, np.uint16, np.float32)
        )
        assert_allclose(
            wide / 65535,
            floats,
            atol=1e-4 if transform.__class__ is not T.RandomPosterize else 4e-3,
        )
        assert abs(small - floats * 255).mean() < 2.5


@pytest.mark.parametrize("transform", EVERY, ids=name_of)
def test_parts_equal_the_whole(transform):
    assert_parts_equal_the_whole(transform, DULL, 4)
    assert_parts_equal_the_whole(transform, in_dtype(DULL, np.float32), 2)


@pytest.mark.parametrize("transform", EVERY, ids=name_of)
def test_rows_may_lie_anywhere(transform):
    moves = [T.CenterCrop((50, 70)), T.RandomVerticalFlip(1)]
    first, second = (
        T.Compose([*steps, transform])(image, 1)
        for steps, image in [(moves, DULL), ([T.RGB(), T.RGB()], T.Compose(moves)(DULL))]
    )
    assert_array_equal(first, second)


@pytest.mark.parametrize("transform", ANY_CHANNELS, ids=name_of)
@pytest.mark.parametrize("channels", [2, 4, 5])
def test_channels_are_mapped_by_themselves(transform, channels):
    image = picture(30, 41, channels=channels) // 2 + np.arange(channels, dtype=np.uint8) * 20
    for given in (image, in_dtype(image, np.float32)):
        planes = [transform(plane.copy(), 2) for plane in np.moveaxis(given, 2, 0)]
        assert_array_equal(transform(given, 2), np.dstack(planes))


@pytest.mark.parametrize("transform", GREY_OR_RGB + ONLY_RGB, ids=name_of)
def test_other_numbers_of_channels_are_refused(transform):
    for channels in (2, 4, *[1] * (transform in ONLY_RGB)):
        with pytest.raises(ValueError, match=f"channels.* {channels}"):
            transform(picture(8, 8, channels=channels))


def test_merged_maps_equal_separate_ones():
    steps = [
        T.RGBShift((9, 9), (-30, -30), (4, 4), 1),
        T.RandomGamma((70, 70), 1),
        jitter(contrast=1.4),
        T.RandomSolarize(150, 1),
        T.RandomEqualize(1),
        jitter(brightness=0.8),
        T.RandomPosterize(6, 1),
    ]
    ending = T.Compose([T.ToTensor(), T.Normalize(MEAN, STD)])
    expected = NOISE
    for count, step in enumerate(steps, 1):
        expected = step(expected)
        assert_array_equal(T.Compose(steps[:count])(NOISE), expected)
        assert_array_equal(T.Compose([*steps[:count], ending])(NOISE), ending(expected))


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_channels_come_in_every_order(dtype, channels):
    image = np.arange(2 * channels, dtype=dtype).reshape(1, 2, channels)
    drawn = draws_of(T.RandomChannelPermutation(), image, 300)[:, 0]
    assert set(map(tuple, drawn[:, 0].tolist())) == set(itertools.permutations(range(channels)))
    assert_array_equal(drawn[:, 1], drawn[:, 0] + channels)


@pytest.mark.parametrize("width", [1, 17, 18, 33, 34, 65, 66, 67, 200])
def test_long_rows_are_shuffled_like_one_pixel(width):
    image, shuffle = picture(1, width), T.RandomChannelPermutation()
    for seed in range(12):
        order = shuffle(np.uint8([[[0, 1, 2]]]), seed)[0, 0]
        assert_array_equal(shuffle(image, seed), image[:, :, order])


def test_dropout_fills_some_channels():
    image = np.full((2, 2, 5), -3, np.float32)
    drawn = draws_of(T.ChannelDropout((2, 3), fill=1.5, p=1), image, 100)
    assert set(np.unique(drawn)) == {-3, 1.5}
    assert set((drawn == 1.5).sum(axis=(1, 2, 3))) == {8, 12}
    with pytest.raises(ValueError, match="may drop 3 of the image's 3"):
        T.ChannelDropout((1, 3), p=1)(DULL)


def test_rgb_leaves_alpha_out():
    for channels in (2, 4):
        image = picture(9, 11, channels=channels)
        assert_array_equal(T.RGB()(image), to_pillow(image).convert("RGB"))
    with pytest.raises(ValueError, match="not 5"):
        T.RGB()(picture(9, 11, channels=5))


def test_hsv_has_each_dtypes_scale():
    image = NOISE[:9]
    expected = np.apply_along_axis(lambda rgb: colorsys.rgb_to_hsv(*rgb / 255), 2, image)
    for dtype, scale, most in [
        (np.uint8, (180, 255, 255), 0.004),
        (np.uint16, 65535, 1e-5),
        (np.float32, (360, 1, 1), 1e-5),
    ]:
        gaps = T.ConvertColor("RGB", "HSV")(in_dtype(image, dtype)) / scale - expected
        assert abs(gaps - gaps.round()).max() < most


@pytest.mark.parametrize(("space", "most"), [("BGR", 0), ("YUV", 2), ("HSV", 2)])
def test_conversions_come_back(space, most):
    there, back = T.ConvertColor("RGB", space), T.ConvertColor(space, "RGB")
    assert abs(back(there(DULL)).astype(int) - DULL).max() <= most
    floats = in_dtype(DULL, np.float32)
    assert_allclose(back(there(floats)), floats, atol=1e-3)
    for image in (DULL, floats):
        grey = T.ConvertColor(space, "GRAY")(there(image))
        assert_allclose(grey[:, :, 0], image @ [0.299, 0.587, 0.114], rtol=0.04)
        assert_array_equal(T.ConvertColor("GRAY", space)(grey), there(grey.repeat(3, 2)))


def test_clahe_with_one_tile_and_no_limit_is_the_cumulative_histogram():
    grey = DULL[:, :, 0].copy()
    shares = np.bincount(grey.ravel()).cumsum() / grey.size
    assert_allclose(T.CLAHE((0, 0), (1, 1), 1)(grey), 255 * shares[grey], atol=0.501)


@pytest.mark.parametrize("transform", EVERY, ids=name_of)
def test_floats_may_be_anything(transform):
    image = np.resize(np.float32([np.nan, np.inf, -np.inf, -5, 0, 1e30, 0.5]), (6, 5, 3))
    assert transform(image).shape[:2] == (6, 5)


def test_a_threshold_for_bytes_is_refused_for_floats():
    with pytest.raises(ValueError, match="at most 1 for a float image, not 128"):
        T.RandomSolarize(128, 1)(in_dtype(DULL, np.float32))


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (T.ColorJitter, {"brightness": -0.1}, "brightness.*-0.1"),
        (T.ColorJitter, {"contrast": (2, 1)}, r"contrast.*\(2, 1\)"),
        (T.ColorJitter, {"hue": 0.6}, "hue.*0.6"),
        (T.RandomPhotometricDistort, {"saturation": 0.5}, "saturation.*0.5"),
        (T.Grayscale, {"num_output_channels": 2}, "num_output_channels.*2"),
        (T.RandomPosterize, {"bits": 9}, "bits.*9"),
        (T.RandomInvert, {"p": 1.5}, "p.*1.5"),
        (T.ConvertColor, {"source": "RGB", "target": "Lab"}, "target.*Lab"),
        (T.HueSaturationValue, {"hue_shift_limit": 181}, "hue_shift_limit.*181"),
        (T.RGBShift, {"g_shift_limit": (0, 256)}, "g_shift_limit.*256"),
        (T.RandomGamma, {"gamma_limit": (0.8, 1.2)}, "gamma_limit.*0.8"),
        (T.RandomToneCurve, {"scale": 2}, "scale.*2"),
        (T.PlanckianJitter, {"temperature_limit": (7000, 9000)}, "include 6000.*7000"),
        (T.PlanckianJitter, {"mode": "cied", "temperature_limit": (3000, 9000)}, "4000.*3000"),
        (T.CLAHE, {"tile_grid_size": (8, 257)}, "tile_grid_size.*257"),
        (T.CLAHE, {"tile_grid_size": 8}, "tile_grid_size.*8"),
        (T.ChannelDropout, {"channel_drop_range": (0, 1)}, "channel_drop_range.*0"),
        (T.RandomSnow, {"method": "texture"}, "method.*texture"),
        (T.RandomSnow, {"brightness_coeff": 0}, "brightness_coeff.*0"),
    ],
)
def test_impossible_arguments_are_named(kind, arguments, message):
    with pytest.raises(ValueError, match=message):
        kind(**arguments)
