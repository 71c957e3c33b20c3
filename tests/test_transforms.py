"""Each transform's pixels, against Pillow and NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import stoker
from references import places, run
from samples import MEAN, STD, encode, picture, pillow_decode, pillow_resize
from stoker import transforms as T

FILTERS = {
    name: getattr(Image.Resampling, name.upper())
    for name in ("nearest", "bilinear", "bicubic", "lanczos", "box", "hamming")
}


@pytest.mark.parametrize("name", FILTERS)
def test_resize_equals_pillow(name):
    rng = np.random.default_rng(1)
    for case in range(60):
        height, width, new_height, new_width = (2 ** rng.uniform(0, 8.5, 4)).astype(int)
        channels = (3, 3, 1, 2, 4, 5, 19)[case % 7]
        image = rng.integers(0, 256, (height, width, channels), np.uint8)
        if case % 2:  # the extremes are what overshoot
            image = (image > 127) * np.uint8(255)
        result = run(T.Resize((new_height, new_width), name), image)
        assert_array_equal(result, pillow_resize(image, new_height, new_width, FILTERS[name]))


def test_resize_of_a_large_photo_equals_pillow():
    image = picture(1500, 2000)
    for height, width in ((224, 224), (9, 13)):
        expected = Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC)
        assert_array_equal(T.Resize((height, width), "bicubic")(image), expected)


@pytest.mark.parametrize("name", ["nearest", "bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("size", [(20, 31), (70, 100)])
def test_resize_of_wide_dtypes(name, size):
    floats = np.random.default_rng(2).normal(0, 100, (45, 61, 5)).astype(np.float32)
    expected = pillow_resize(floats, *size, FILTERS[name])
    np.testing.assert_allclose(T.Resize(size, name)(floats), expected, atol=1e-4)

    shorts = (floats * 20 + 30000).astype(np.uint16)
    result = T.Resize(size, name)(shorts)
    assert result.dtype == np.uint16
    expected = pillow_resize(shorts.astype(np.float32), *size, FILTERS[name])
    np.testing.assert_allclose(result, expected, atol=1.3)


@pytest.mark.parametrize(
    ("shape", "arguments", "expected"),
    [
        ((375, 500), {"size": 256}, (256, 341)),
        ((500, 333), {"size": [256]}, (384, 256)),
        ((100, 400), {"size": 50, "max_size": 120}, (30, 120)),
        ((100, 400), {"size": None, "max_size": 90}, (22, 90)),
    ],
)
def test_resize_by_one_side(shape, arguments, expected):
    assert T.Resize(**arguments)(np.zeros(shape, np.uint8)).shape == expected


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_pad_equals_numpy(mode, dtype):
    image = picture(7, 9).astype(dtype)
    for left, top, right, bottom in ((1, 2, 3, 4), (0, 0, 5, 0), (20, 15, 30, 16)):
        fill = {"constant_values": 7} if mode == "constant" else {}
        expected = np.pad(image, ((top, bottom), (left, right), (0, 0)), mode, **fill)
        assert_array_equal(T.Pad((left, top, right, bottom), 7, mode)(image), expected)


def test_pad_takes_a_colour_and_negative_sides():
    image = picture(8, 10)
    expected = ImageOps.expand(Image.fromarray(image[:, 2:-2]), (0, 3), (1, 2, 3))
    assert_array_equal(T.Pad((-2, 3), (1, 2, 3))(image), expected)


def test_center_crop_rounds_half_to_even_and_pads():
    image = picture(11, 13)
    assert_array_equal(T.CenterCrop((6, 6))(image), image[2:8, 4:10])
    assert_array_equal(
        T.CenterCrop((14, 5))(image), np.pad(image[:, 4:9], ((1, 2), (0, 0), (0, 0)))
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("channels", [1, 3, 4, 7])
def test_flips(dtype, channels):
    image = picture(9, 70, channels=channels).astype(dtype)
    assert_array_equal(T.RandomHorizontalFlip(1)(image), image[:, ::-1])
    assert_array_equal(T.RandomVerticalFlip(1)(image), image[::-1])
    assert_array_equal(T.RandomHorizontalFlip(0)(image), image)


@pytest.mark.parametrize("channels", [1, 3, 4, 6])
def test_to_tensor_and_normalize(channels):
    image = picture(20, 37, channels=channels)
    mean, std = np.linspace([0.3, 0.2], [0.6, 0.3], channels, dtype=np.float32).T
    expected = ((image.astype(np.float32) / 255 - mean) / std).transpose(2, 0, 1)
    assert_array_equal(T.Compose([T.ToTensor(), T.Normalize(mean, std)])(image), expected)
    scaled = T.ToTensor()(image)
    assert_array_equal(T.Normalize(mean, std)(scaled, channels_first=True), expected)


def test_one_transform_takes_the_result_of_another():
    image = picture(20, 37)
    steps = [T.ToTensor(), T.Resize(10), T.Normalize(MEAN, STD)]
    assert_array_equal(steps[2](steps[1](steps[0](image))), T.Compose(steps)(image))


def test_to_dtype_keeps_white_white():
    whites = {"uint8": 255, "uint16": 65535, "float32": 1.0}
    for (given, white), (wanted, expected) in itertools.product(whites.items(), repeat=2):
        result = T.ToDtype(wanted, scale=True)(np.array([[0, white]], given))
        assert result.dtype == wanted
        # torchvision widens integers by a shift.
        expected = 255 << 8 if (given, wanted) == ("uint8", "uint16") else expected
        assert result.tolist() == [[0, expected]]
    assert T.ToDtype(np.float32)(np.array([[200]], np.uint8)).tolist() == [[200.0]]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_short_floats_round_as_numpy_does(dtype):
    bits = np.random.default_rng(3).integers(0, 2**32, 2**18, np.uint32)
    ties = (np.arange(2**20, dtype=np.uint32) << 12)[::3]
    floats = np.concatenate([bits, ties]).view(np.float32)[None]
    with np.errstate(over="ignore", invalid="ignore"):
        expected = floats.astype(dtype).astype(np.float32)
    assert_array_equal(T.ToDtype(dtype)(floats).astype(np.float32), expected)


def random_step(rng):
    side = lambda: int(rng.integers(3, 70))  # noqa: E731
    mode = rng.choice(["constant", "edge", "reflect", "symmetric"])
    name = rng.choice(list(FILTERS))
    return rng.choice(
        [
            T.Resize((side(), side()), name),
            T.Resize(side(), name),
            T.RandomResizedCrop((side(), side()), interpolation=name),
            T.CenterCrop((side(), side())),
            T.RandomCrop((side(), side()), side() // 8, True, 9, mode),
            T.Pad([side() // 2 for _ in range(4)], 200, mode),
            T.RandomHorizontalFlip(),
            T.RandomVerticalFlip(),
            T.ToTensor(),
        ]
    )


def test_fused_equals_unfused():
    """A callable between two steps makes the first produce all of its pixels."""
    rng = np.random.default_rng(4)
    files = [encode(picture(50, 75, seed), subsampling=seed % 3) for seed in range(3)]
    encoded = stoker.open({"image": files})
    decoded = stoker.open({"image": [pillow_decode(file) for file in files]})
    for seed in range(150):
        steps = [random_step(rng) for _ in range(rng.integers(1, 5))]
        steps += [T.ToTensor(), T.Normalize(MEAN, STD)] * (seed % 2)
        results = []
        for data, between in ((encoded, T.Pad(0)), (decoded, lambda image: image)):
            transform = T.Compose([part for step in steps for part in (step, between)])
            loader = stoker.Loader(data, 3, fields=["image"], transform=transform, seed=seed)
            results.append(next(iter(loader))[0])
        for fused, unfused in zip(*results, strict=True):
            assert_array_equal(fused, unfused, str(steps), strict=True)


def test_random_crop_is_uniform_and_independent_of_the_flip():
    results = places(T.Compose([T.RandomCrop(2), T.RandomHorizontalFlip(0.25)]), 5, 4, 24000)
    flipped = results[:, 0, 0, 1] > results[:, 0, 1, 1]
    cells = np.column_stack([results[:, 0, 0, 0], results[:, 0, :, 1].min(1), flipped])
    seen, counts = np.unique(cells, axis=0, return_counts=True)
    expected = 24000 / 12 * np.where(seen[:, 2], 0.25, 0.75)
    assert len(seen) == 4 * 3 * 2
    assert ((counts - expected) ** 2 / expected).sum() < 60  # 23 degrees of freedom


def test_random_resized_crop_keeps_to_its_bounds():
    transform = T.RandomResizedCrop(100, (0.2, 0.5), (0.5, 2), "nearest")
    results = places(transform, 100, 100, 600).astype(int)
    heights, widths = (results[:, -1, -1] - results[:, 0, 0] + 1).T
    areas, ratios = heights * widths / 1e4, widths / heights
    assert 0.19 < areas.min() < 0.21 and 0.49 < areas.max() < 0.51
    assert 0.48 < ratios.min() < 0.53 and 1.9 < ratios.max() < 2.05
    assert abs(np.log(ratios).mean()) < 0.06


def test_random_resized_crop_falls_back_to_the_centre():
    image = picture(10, 200)
    result = T.RandomResizedCrop((10, 13), scale=(0.9, 1))(image)
    assert_array_equal(result, image[:, 93:106])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: T.Resize(0), "size must be at least 1, not 0"),
        (lambda: T.Resize((1, 2, 3)), r"not \(1, 2, 3\)"),
        (lambda: T.Resize(22.5), "22.5"),
        (lambda: T.Resize(10, "cubic"), "'cubic'"),
        (lambda: T.Resize(10, max_size=10), "max_size must be at least 11"),
        (lambda: T.RandomResizedCrop(8, scale=(1, 0.5)), r"scale must be \(least, most\)"),
        (lambda: T.RandomResizedCrop(8, ratio=(0, 1)), "ratio"),
        (lambda: T.RandomHorizontalFlip(1.5), "1.5"),
        (lambda: T.Pad((1, 2, 3)), "1, 2 or 4"),
        (lambda: T.Pad(1, padding_mode="wrap"), "'wrap'"),
        (lambda: T.Normalize([0, 0], [1, 1, 1]), "a number a channel"),
        (lambda: T.Normalize([0], [0]), "zero"),
        (lambda: T.ToDtype("int32"), "'int32'"),
        (lambda: T.Compose([T.ToTensor]), r"write ToTensor\("),
        (lambda: T.Compose([3]), "must be callable"),
    ],
)
def test_impossible_arguments_fail_at_construction(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (T.Normalize(MEAN, STD), "put ToTensor"),
        (T.Compose([T.ToTensor(), T.Normalize([0, 0], [1, 1])]), "2 values.*3 channels"),
        (T.RandomCrop(30), "pad_if_needed=True"),
        (T.Pad(1, (1, 2)), "fill has 2 values"),
        (T.Pad(-10), "does not suit"),
    ],
)
def test_transforms_that_do_not_suit_the_image_say_so(transform, message):
    with pytest.raises(ValueError, match=message):
        transform(picture(20, 20))


def test_resizing_a_sliver_is_refused_unless_little_of_it_is_needed():
    sliver = np.zeros((1, 60000, 3), np.uint8)
    with pytest.raises(stoker.BadSampleError, match="max_pixels"):
        T.Resize(256)(sliver)
    assert T.Compose([T.Resize(256), T.CenterCrop(224)])(sliver).shape == (224, 224, 3)
