"""Filters against torchvision and Albumentations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from references import assert_same_distribution, draws_of, fixed, runs_natively
from samples import picture, to_pillow
from stoker import transforms as T

pytestmark = pytest.mark.full

IMAGE = picture(75, 90)
FLOATS = (IMAGE / 255).astype(np.float32)


def assert_within(ours, theirs, tolerance):
    assert ours.dtype == theirs.dtype
    assert_allclose(ours.astype(float), theirs, rtol=0, atol=tolerance)


def impulse(side):
    image = np.zeros((side, side, 1), np.float32)
    image[side // 2, side // 2] = 1
    return image


@pytest.mark.parametrize(
    ("name", "arguments", "levels"),
    [
        ("GaussianBlur", (5, 2.0), 1),
        ("GaussianBlur", ((3, 9), 1.3), 1),
        ("GaussianBlur", (23, 0.1), 0),
        ("GaussianBlur", (23, 0.4), 1),
        ("GaussianBlur", (23, 2.0), 1),
        ("GaussianBlur", (63, 30.0), 1),
        ("GaussianBlur", (101, 20.0), 1),
        ("RandomAdjustSharpness", (0.1, 1), 0),
        ("RandomAdjustSharpness", (1.9, 1), 0),
        ("JPEG", (50,), 0),
    ],
)
def test_torchvisions_pixels(torch, v2, name, arguments, levels):
    ours, theirs = getattr(T, name)(*arguments), getattr(v2, name)(*arguments)
    assert_within(ours(IMAGE), np.asarray(theirs(to_pillow(IMAGE))), levels)
    assert runs_natively(theirs)
    assert_array_equal(T.Compose([theirs])(IMAGE), ours(IMAGE))
    if name != "JPEG":
        expected = theirs(torch.from_numpy(FLOATS).permute(2, 0, 1)).permute(1, 2, 0).numpy()
        assert_within(ours(FLOATS), expected, 1e-5)


def test_torchvisions_first_version_is_translated_within_the_limits():
    from torchvision import transforms

    assert runs_natively(transforms.GaussianBlur((3, 5)))
    assert runs_natively(transforms.RandomAdjustSharpness(2))
    assert not runs_natively(transforms.GaussianBlur(257))


def test_torchvisions_sigmas(torch, v2):
    blur, image = v2.GaussianBlur(5), impulse(9)
    theirs = [blur(torch.from_numpy(image).permute(2, 0, 1))[0, 4].numpy() for _ in range(500)]
    assert_same_distribution(draws_of(T.GaussianBlur(5), image, 2000)[:, 4], theirs)


@pytest.mark.parametrize(
    ("name", "arguments", "levels"),
    [
        *(("Blur", fixed(blur_limit=side), 0) for side in (3, 5, 7, 9, 11, 13, 63)),
        ("Blur", fixed(blur_limit=149), 1),
        *(("MedianBlur", fixed(blur_limit=side), 0) for side in (3, 5, 7, 9, 31)),
        ("Sharpen", fixed(alpha=0.37, lightness=0.8), 1),
        ("Sharpen", fixed(alpha=0.93, lightness=10), 1),
        ("Emboss", fixed(alpha=0.37, strength=0.6), 1),
        ("Emboss", fixed(alpha=0.93, strength=10), 1),
        *(("Defocus", fixed(radius=r, alias_blur=0.4), 1) for r in (1, 3, 7, 8, 9, 20)),
        ("Defocus", fixed(radius=4, alias_blur=0), 1),
    ],
)
def test_albumentations_pixels(albumentations, name, arguments, levels):
    ours, theirs = (getattr(library, name)(**arguments, p=1) for library in (T, albumentations))
    assert_within(ours(IMAGE), theirs(image=IMAGE)["image"], levels)
    assert_within(ours(FLOATS), theirs(image=FLOATS)["image"], 1e-5)


def test_albumentations_lines_of_motion(albumentations):
    rng = np.random.default_rng(0)
    for _ in range(60):
        arguments = fixed(
            blur_limit=int(rng.choice([3, 5, 9, 15])),
            angle_range=rng.choice([0, 30, 45, 90, rng.uniform(0, 360)]),
            direction_range=rng.choice([-1, 0, 0.5, rng.uniform(-1, 1)]),
        )
        ours = T.MotionBlur(**arguments, allow_shifted=False, p=1)
        theirs = albumentations.MotionBlur(**arguments, allow_shifted=False, p=1)
        assert_within(ours(IMAGE), theirs(image=IMAGE)["image"], 1)
        assert_within(ours(FLOATS), theirs(image=FLOATS)["image"], 1e-5)


@pytest.mark.parametrize(("side", "sigma"), [(3, 0), (5, 0), (7, 0), (9, 0), (11, 0), (7, 1.5)])
def test_albumentations_unsharp_mask(albumentations, side, sigma):
    """A difference that is within rounding of the threshold may fall on either side of it."""
    arguments = fixed(blur_limit=side, sigma_limit=sigma, alpha=0.5)
    ours, theirs = T.UnsharpMask(**arguments, p=1), albumentations.UnsharpMask(**arguments, p=1)
    expected = theirs(image=IMAGE)["image"]
    assert_within(ours(IMAGE), expected, 2)
    assert abs(ours(IMAGE).astype(int) - expected).mean() < 0.05
    floats = np.random.default_rng(0).uniform(0.4, 0.6, (40, 40, 3)).astype(np.float32)
    assert_within(ours(floats), theirs(image=floats)["image"], 1e-5)


def test_albumentations_gaussian_sharpening(albumentations):
    """Its uint8 differences wrap around, so floats are the reference for both."""
    arguments = {"alpha": (0.4, 0.4), "method": "gaussian", "kernel_size": 7, "sigma": 1.5, "p": 1}
    expected = albumentations.Sharpen(**arguments)(image=FLOATS)["image"]
    assert_within(T.Sharpen(**arguments)(FLOATS), expected, 1e-5)
    assert_within(T.Sharpen(**arguments)(IMAGE), np.rint(expected * 255).astype(np.uint8), 1)


@pytest.mark.parametrize(
    "name", ["Blur", "MedianBlur", "MotionBlur", "Defocus", "Sharpen", "UnsharpMask", "Emboss"]
)
def test_albumentations_default_distributions(albumentations, name):
    image = (picture(15, 15, channels=1) // 2 + 64) / np.float32(255)
    transform = getattr(albumentations, name)()
    transform.set_random_seed(0)
    theirs = np.array([transform(image=image)["image"] for _ in range(1000)])
    ours = draws_of(getattr(T, name)(), image, 2000)
    assert_same_distribution(ours[:, 7, ::3], theirs[:, 7, ::3])


def test_albumentations_shifted_lines(albumentations):
    transform = albumentations.MotionBlur((9, 9), p=1)
    transform.set_random_seed(0)
    theirs = np.array([transform(image=impulse(19))["image"] for _ in range(2000)])
    ours = draws_of(T.MotionBlur((9, 9), p=1), impulse(19), 4000)
    places = np.mgrid[-9:10, -9:10]
    moments = np.array([*places, *places**2, places.prod(0)])
    ours, theirs = (np.einsum("nyxc,myx->nm", kernels, moments) for kernels in (ours, theirs))
    assert_same_distribution(ours, theirs)
