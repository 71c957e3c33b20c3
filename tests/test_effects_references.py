"""Noise, and things laid over the image, against torchvision and Albumentations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from references import assert_same_distribution, draws_of, runs_natively
from stoker import transforms as T

pytestmark = pytest.mark.full

BYTES = np.random.default_rng(0).integers(0, 256, (45, 70, 3), np.uint8)
# Each image, with the tolerance for it.
IMAGES = [(BYTES, 1), (BYTES / np.float32(255), 1e-5)]


def torchvision_draws(transform, image, count):
    import torch

    tensor = torch.from_numpy(image).permute(2, 0, 1)
    return np.stack([transform(tensor).permute(1, 2, 0).numpy() for _ in range(count)])


def assert_draws_agree(albumentations, name, arguments, image, describe, count=1000):
    reference = getattr(albumentations, name)(**arguments)
    reference.set_random_seed(0)
    theirs = [describe(reference(image=image)["image"]) for _ in range(count)]
    ours = draws_of(getattr(T, name)(**arguments), image, count)
    assert_same_distribution([describe(result) for result in ours], theirs)


def extent_of(result):
    rows, columns = np.nonzero(result[..., 0])
    if len(rows) == 0:
        return [0] * 5
    return [len(rows), rows.min(), columns.min(), np.ptp(rows), np.ptp(columns)]


def test_torchvisions_instances_are_translated(v2):
    from torchvision import transforms as v1

    image = BYTES / np.float32(255)
    pairs = [(v2.GaussianNoise(0.1, 0.3, False), T.GaussianNoise(0.1, 0.3, False))]
    for value in (0.5, (1, 2, 3), "random"):
        arguments = (1, (0.1, 0.2), (0.5, 1), value)
        pairs += [
            (each.RandomErasing(*arguments), T.RandomErasing(*arguments)) for each in (v1, v2)
        ]
    for theirs, ours in pairs:
        theirs, ours = (T.Compose([T.ToImage(), each]) for each in (theirs, ours))
        assert runs_natively(theirs)
        assert_array_equal(theirs(image), ours(image))


@pytest.mark.parametrize("arguments", [{}, {"p": 1, "scale": (0.4, 0.9), "ratio": (0.1, 2)}])
def test_erased_rectangles(v2, arguments):
    image = np.zeros((20, 31, 1), np.float32)
    ours = draws_of(T.RandomErasing(value=1, **arguments), image, 2000)
    theirs = torchvision_draws(v2.RandomErasing(value=1, **arguments), image, 2000)
    assert_same_distribution(list(map(extent_of, ours)), list(map(extent_of, theirs)))


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomErasing", (1, (0.5, 0.5), (1, 1), "random")),
        ("GaussianNoise", (0.002, 0.005)),
        ("GaussianNoise", (-0.1, 0.44)),
        ("GaussianNoise", (0.1, 0.44, False)),
    ],
)
def test_noisy_levels(v2, name, arguments, dtype):
    image = np.full((100, 100, 3), 100 if dtype == "uint8" else 0.4, dtype)
    theirs = torchvision_draws(getattr(v2, name)(*arguments), image, 1)
    assert_same_distribution(getattr(T, name)(*arguments)(image).ravel(), theirs.ravel())


@pytest.mark.parametrize(("image", "tolerance"), IMAGES)
@pytest.mark.parametrize("effect_type", ["brighten", "darken"])
def test_illumination(albumentations, image, tolerance, effect_type):
    fixed = {"intensity_range": (0.2, 0.2), "effect_type": effect_type, "p": 1}
    cases = [{"angle_range": (angle, angle)} for angle in (*range(0, 361, 45), 30, 200, 226, 300)]
    cases.append({"mode": "gaussian", "center_range": (0.3, 0.3), "sigma_range": (0.2, 0.2)})
    for case in cases:
        expected = albumentations.Illumination(**fixed, **case)(image=image)["image"]
        assert_allclose(T.Illumination(**fixed, **case)(image), expected, rtol=0, atol=tolerance)

    intensity = 0.2 if effect_type == "brighten" else -0.2
    corner = albumentations.Illumination("corner")
    corners = np.array(
        [corner.apply(image, intensity=intensity, corner=n) for n in range(4)], float
    )
    results = draws_of(T.Illumination("corner", **fixed), image, 20)
    errors = abs(results[:, None] - corners).max((2, 3, 4))
    assert errors.min(1).max() <= tolerance
    assert set(errors.argmin(1)) == {0, 1, 2, 3}


@pytest.mark.parametrize("mode", ["linear", "corner", "gaussian"])
def test_illuminations_draws(albumentations, mode):
    image = np.full((5, 8, 3), 0.5, np.float32)
    assert_draws_agree(
        albumentations, "Illumination", {"mode": mode, "p": 1}, image, lambda lit: lit[::2, ::3, 0]
    )


@pytest.mark.parametrize("roughness", [0.5, 3])
@pytest.mark.parametrize(("shape", "count"), [((5, 5), 1500), ((12, 7), 1000), ((100, 70), 200)])
def test_plasma_patterns(albumentations, roughness, shape, count):
    def describe(result):
        pattern = result[..., 0]
        steps = [abs(np.diff(pattern[::far, ::far])).mean() for far in (1, 2, 4)]
        return [*steps, pattern.mean(), *pattern[:3, :3].ravel(), *pattern[-2:, -2:].ravel()]

    arguments = {"roughness": roughness, "p": 1}
    image = np.ones((*shape, 3), np.float32)
    assert_draws_agree(albumentations, "PlasmaShadow", arguments, image, describe, count)


@pytest.mark.parametrize(("image", "tolerance"), IMAGES)
def test_plasmas_with_one_pattern(albumentations, image, tolerance):
    ones = np.ones(image.shape[:2], np.float32)
    pattern = 1 - T.PlasmaShadow((1, 1), p=1)(ones)
    expected = albumentations.PlasmaShadow().apply(image, intensity=0.6, plasma_pattern=pattern)
    assert_allclose(T.PlasmaShadow((0.6, 0.6), p=1)(image), expected, rtol=0, atol=tolerance)

    # Albumentations ignores negative factors, and clips highlights halfway through the contrast.
    dim = (image / 2).astype(image.dtype)
    pattern = T.PlasmaBrightnessContrast((1, 1), (0, 0), p=1)(ones * 0)
    for given, brightness, contrast in ((image, 0.3, 0), (dim, 0, 0.9), (dim, 0.2, 0.3)):
        expected = albumentations.PlasmaBrightnessContrast().apply(
            given, brightness_factor=brightness, contrast_factor=contrast, plasma_pattern=pattern
        )
        ours = T.PlasmaBrightnessContrast((brightness,) * 2, (contrast,) * 2, p=1)
        assert_allclose(ours(given), expected, rtol=0, atol=tolerance)


def both_rains(albumentations, image, slant, **arguments):
    """Our result and theirs, with the drops where we put them."""
    upright = T.RandomRain((0, 0), 12, blur_value=1, p=1)(np.zeros_like(image), 1)[..., 0] > 0
    drops = np.argwhere(np.diff(upright.astype(int), axis=0, prepend=0) == 1)[:, ::-1]
    assert len(drops) == len(image) // 3
    theirs = albumentations.RandomRain(**arguments)
    return (
        T.RandomRain((slant, slant), 12, p=1, **arguments)(image, 1),
        theirs.apply(image, slant=slant, drop_length=12, rain_drops=drops),
    )


def grown(mask):
    """By a pixel each way."""
    return np.lib.stride_tricks.sliding_window_view(np.pad(mask, 1), (3, 3)).any((2, 3))


@pytest.mark.parametrize("slant", [-45, -12, -7.5, -1, 0, 3.7, 12, 13, 30])
def test_rain_streaks(albumentations, slant):
    black = np.zeros((30, 3000, 3), np.uint8)
    sharp = {"blur_value": 1, "brightness_coefficient": 1, "drop_color": (10, 20, 30)}
    assert_array_equal(*both_rains(albumentations, black, slant, **sharp))
    for width in (2, 3, 5, 12):
        rains = both_rains(albumentations, black, slant, drop_width=width, **sharp)
        ours, theirs = (result[..., 0] > 0 for result in rains)
        assert not (ours & ~grown(theirs)).any() and not (theirs & ~grown(ours)).any()
        assert width < 5 or (ours != theirs).sum() <= 0.1 * theirs.sum()


def test_rain_blurs_and_darkens(albumentations):
    image = np.random.default_rng(0).integers(0, 256, (30, 3000, 3), np.uint8)
    assert_allclose(*both_rains(albumentations, image, 5), rtol=0, atol=1)
    assert_allclose(*both_rains(albumentations, image / np.float32(255), 5), atol=1.5 / 255)
    coloured = {"drop_color": (255, 90, 0), "blur_value": 3}
    assert_allclose(*both_rains(albumentations, image, -5, **coloured), rtol=0, atol=1)


@pytest.mark.parametrize("rain_type", ["default", "drizzle", "heavy", "torrential"])
def test_rains_draws(albumentations, rain_type):
    def describe(result):
        return [result.sum(), result[:8].sum(), result[-8:].sum(), result[:, :20].sum()]

    arguments = {"rain_type": rain_type, "blur_value": 1, "p": 1}
    image = np.zeros((50, 120, 3), np.uint8)
    assert_draws_agree(albumentations, "RandomRain", arguments, image, describe, 300)


@pytest.mark.parametrize("name", ["SaltAndPepper", "PixelDropout"])
def test_scattered_pixels(albumentations, name):
    def describe(result):
        return [(result == 0).sum(), (result == 255).sum(), (result[:5, :9] != 9).sum()]

    assert_draws_agree(albumentations, name, {}, np.full((20, 30, 3), 9, np.uint8), describe)


@pytest.mark.parametrize("sides", [((0.1, 0.2), (0.1, 0.5)), ((3, 50), (1, 4))])
def test_holes(albumentations, sides):
    arguments = {"hole_height_range": sides[0], "hole_width_range": sides[1], "fill": 1}
    image = np.zeros((27, 20, 3), np.uint8)
    assert_draws_agree(albumentations, "CoarseDropout", arguments, image, extent_of)
