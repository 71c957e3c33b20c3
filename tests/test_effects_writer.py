"""Erasing and noise after ToTensor, which the writer takes on."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from loading import load_images
from stoker import transforms as T

NORMALIZE = T.Normalize(0.45, 0.23)
NOISE = T.GaussianNoise()
ERASE = T.RandomErasing(1, (0.1, 0.5), value=0.7)
ERASE_RANDOM = T.RandomErasing(1, (0.1, 0.5), value="random")

RECIPES = {
    "table, patch": [T.ToTensor(), NORMALIZE, ERASE],
    "patch inside the table": [T.ToTensor(), ERASE_RANDOM, NORMALIZE],
    "maps, many patches": [T.RandomInvert(1), T.ToTensor(), *[ERASE, ERASE_RANDOM] * 4, NORMALIZE],
    "patch before the table": [T.RandomErasing(1, value=9), T.ToTensor(), NORMALIZE],
    "strips": [T.ToTensor(), NOISE, NORMALIZE],
    "noise over patches": [T.ToTensor(), ERASE, NOISE, ERASE_RANDOM, NORMALIZE, ERASE],
    "crop, noise": [T.CenterCrop((30, 41)), NOISE, T.ToTensor(), NOISE],
    "noise, crop": [T.ToTensor(), NOISE, ERASE, T.CenterCrop((30, 41)), NORMALIZE],
    "interleaved": [T.ToDtype("float32", scale=True), NOISE, ERASE],
}


def batch_of(images, steps, **options):
    return load_images(images, T.Compose(steps), threads=1, **options)


def apart(steps):
    """A Python step at the end keeps the writer from taking any other."""
    return [*steps, T.Lambda(lambda image: image)]


def images_of(channels, dtype="uint8"):
    white = np.iinfo(dtype).max
    return np.random.default_rng(0).integers(0, white + 1, (3, 61, 53, channels), dtype)


def bfloat16_bits(values):
    bits = values.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


@pytest.mark.parametrize("steps", RECIPES.values(), ids=RECIPES)
@pytest.mark.parametrize("channels_last", [False, True])
def test_fused_equals_unfused(steps, channels_last):
    for images in (images_of(3), images_of(1), images_of(5), images_of(3, "uint16")):
        expected = np.ascontiguousarray(batch_of(images, apart(steps)))
        options = {"channels_last": channels_last}
        assert_array_equal(batch_of(images, steps, **options), expected)
        halves = batch_of(images, steps, dtype="float16", **options)
        assert halves.dtype == np.float16
        assert_array_equal(halves, expected.astype(np.float16))
        brains = batch_of(images, steps, dtype="bfloat16", **options)
        assert_array_equal(brains.view(np.uint16), bfloat16_bits(expected))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("noise", [[], [NOISE]])
def test_patches_reach_integer_batches(dtype, channels_last, noise):
    colour = T.RandomErasing(1, value=(0.1, 0.5, 0.9))
    steps = [
        T.ToTensor(),
        colour,
        *noise,
        T.ToDtype(dtype, scale=True),
        T.RandomErasing(1, value=7),
    ]
    batch = batch_of(images_of(3), steps, channels_last=channels_last)
    assert batch.dtype == dtype
    assert_array_equal(batch, batch_of(images_of(3), apart(steps)))


def test_a_patch_lands_on_a_batch_that_is_written_past_the_cache():
    images = np.broadcast_to(np.uint8(200), (64, 224, 224, 3))
    batch = batch_of(images, [T.ToTensor(), T.RandomErasing(1, value=(1, 2, 3))])
    assert_array_equal(
        batch[:2], batch_of(images[:2], apart([T.ToTensor(), T.RandomErasing(1, value=(1, 2, 3))]))
    )
    assert (batch[:, 2] == 3).any((1, 2)).all()


def test_to_tensor_divides_every_level_exactly():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    assert_array_equal(T.ToTensor()(levels)[0], levels[..., 0] / np.float32(255))


def test_float16_rounds_as_numpy_does():
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves[:-1] + halves[1:]) / 2
    values = np.concatenate([halves, ties, np.nextafter(ties, np.float32(0)), [65520, np.nan]])
    image = np.stack([values, -values]).astype(np.float32)
    with np.errstate(over="ignore"):
        assert_array_equal(T.ToDtype("float16")(image), image.astype(np.float16))
