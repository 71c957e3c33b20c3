"""The colour transforms against torchvision, OpenCV and Albumentations."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from references import assert_same_distribution, draws_of, fixed, runs_natively
from samples import picture, to_pillow
from stoker import transforms as T

pytestmark = pytest.mark.full

NOISE = np.random.default_rng(0).integers(0, 256, (67, 96, 3), np.uint8)
# Random colours, greys, and smooth shapes.
IMAGE = np.concatenate([NOISE, NOISE[:3, :, [0, 0, 0]], picture(50, 96) // 2 + 20])
DULL = picture(61, 83) // 3 + 40


def as_floats(image):
    return image.astype(np.float32) / 255


def gaps(ours, theirs):
    assert ours.dtype == theirs.dtype
    return abs(ours.astype(float) - np.atleast_3d(theirs))


TORCHVISION = [
    *(
        ("ColorJitter", fixed(**{name: factor}))
        for name in ("brightness", "contrast", "saturation")
        for factor in (0, 0.3, 1.7)
    ),
    *(("ColorJitter", fixed(hue=turn)) for turn in (-0.5, -0.13, 0.001, 0.31)),
    ("Grayscale", {}),
    ("Grayscale", {"num_output_channels": 3}),
    ("RandomGrayscale", {"p": 1}),
    ("RandomInvert", {"p": 1}),
    *(("RandomPosterize", {"bits": bits, "p": 1}) for bits in (1, 3, 8)),
    ("RandomSolarize", {"threshold": 0.4, "p": 1}),
    ("RandomAutocontrast", {"p": 1}),
    ("RandomEqualize", {"p": 1}),
    ("RGB", {}),
]


@pytest.mark.parametrize(("name", "arguments"), TORCHVISION, ids=str)
def test_pixels_are_torchvisions(torch, v2, name, arguments):
    ours, theirs = getattr(T, name)(**arguments), getattr(v2, name)(**arguments)
    for image in (IMAGE, DULL, DULL[:, :, :1]):
        assert gaps(ours(image), np.asarray(theirs(to_pillow(image)))).max() == 0
        tensor = torch.from_numpy(as_floats(image)).permute(2, 0, 1)
        assert gaps(ours(as_floats(image)), theirs(tensor).permute(1, 2, 0).numpy()).max() < 2e-6


def test_torchvisions_instances_are_translated(v2):
    from torchvision import transforms as v1

    others = [("RandomChannelPermutation", {}), ("RandomPhotometricDistort", {})]
    for (name, arguments), module in itertools.product(TORCHVISION + others, (v1, v2)):
        if hasattr(module, name):
            theirs = getattr(module, name)(**arguments)
            assert runs_natively(theirs), theirs
            assert_array_equal(T.Compose([theirs])(DULL, 3), getattr(T, name)(**arguments)(DULL, 3))


PROBE = np.array([[[200, 90, 30], [20, 60, 110], [128, 128, 128], [250, 240, 100]]], np.uint8)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("ColorJitter", (0.4, 1.3, 0.7, 0.2)),
        ("RandomPhotometricDistort", ()),
        ("RandomChannelPermutation", ()),
        ("RandomGrayscale", ()),
    ],
)
def test_draws_are_torchvisions(v2, name, arguments):
    theirs, image = getattr(v2, name)(*arguments), to_pillow(PROBE)
    assert_same_distribution(
        draws_of(getattr(T, name)(*arguments), PROBE, 8000),
        [np.asarray(theirs(image)) for _ in range(1500)],
    )


@pytest.mark.parametrize(
    ("source", "target"), list(itertools.permutations(["RGB", "BGR", "GRAY", "YUV", "HSV"], 2))
)
def test_conversions_are_opencvs(source, target):
    import cv2

    def convert(image, source, target):
        if source == target:
            return image
        if not hasattr(cv2, f"COLOR_{source}2{target}"):
            return convert(convert(image, source, "RGB"), "RGB", target)
        return np.atleast_3d(cv2.cvtColor(image, getattr(cv2, f"COLOR_{source}2{target}")))

    ours = T.ConvertColor(source, target)
    given = convert(IMAGE, "RGB", source)
    assert gaps(ours(given), convert(given, source, target)).max() <= (source == "HSV")
    if (source, target) != ("YUV", "HSV"):  # where rounding gives greys any hue
        given = convert(as_floats(IMAGE), "RGB", source)
        assert_allclose(ours(given), convert(given, source, target), rtol=1e-4, atol=2e-6)


# With the most that a level of uint8 may differ, and a float in 255ths.
ALBUMENTATIONS = [
    *(
        (
            "RandomBrightnessContrast",
            fixed(brightness_limit=brightness, contrast_limit=contrast) | options,
            0,
            0.001,
        )
        for brightness, contrast in [(0.13, 0.27), (-0.21, -0.33), (0.6, -1.9)]
        for options in [{}, {"brightness_by_max": False}, {"ensure_safe_range": True}]
    ),
    ("RGBShift", fixed(r_shift_limit=30.7, g_shift_limit=-0.25, b_shift_limit=-9.6), 0, 0.001),
    ("RandomGamma", fixed(gamma_limit=120), 0, 0.001),
    ("RandomGamma", fixed(gamma_limit=45), 0, 0.001),
    ("ToSepia", {}, 1, 0.001),
    ("RandomToneCurve", {"scale": 0}, 0, 0.501),
    *(
        ("HueSaturationValue", fixed(hue_shift_limit=h, sat_shift_limit=s, val_shift_limit=v), 1, 7)
        for h, s, v in [(0, 0, 0), (17, 0, 0), (-171, 40, -25), (0, -127.5, 60)]
    ),
    *(
        ("RandomSnow", {"brightness_coeff": gain} | fixed(snow_point_range=point), 5, None)
        for gain, point in [(2.5, 0.5), (1.3, 0.12), (0.6, 0.9)]
    ),
]


@pytest.mark.parametrize(("name", "arguments", "for_bytes", "for_floats"), ALBUMENTATIONS, ids=str)
def test_pixels_are_albumentations(albumentations, name, arguments, for_bytes, for_floats):
    ours, theirs = (getattr(module, name)(**arguments, p=1) for module in (T, albumentations))
    assert gaps(ours(IMAGE), theirs(image=IMAGE)["image"]).max() <= for_bytes
    if for_floats:
        image = as_floats(IMAGE)
        assert gaps(ours(image), theirs(image=image)["image"]).max() <= for_floats / 255


def test_hue_shifts_round_down_as_in_albumentations(albumentations):
    arguments = fixed(hue_shift_limit=-10.3, sat_shift_limit=-20.7, val_shift_limit=20.7)
    theirs = albumentations.HueSaturationValue(**arguments, p=1)(image=IMAGE)["image"]
    assert gaps(T.HueSaturationValue(**arguments, p=1)(IMAGE), theirs).max() <= 1


@pytest.mark.parametrize("grid", [(8, 8), (3, 5), (1, 1), (7, 4)])
@pytest.mark.parametrize("limit", [1, 3.7, 40])
def test_clahe_is_albumentations(albumentations, grid, limit):
    ours, theirs = (module.CLAHE((limit, limit), grid, p=1) for module in (T, albumentations))
    for image in (IMAGE, DULL, DULL[:3, :2].copy()):
        grey = image[:, :, :1].copy()
        assert gaps(ours(grey), theirs(image=grey)["image"]).max() == 0
        for given, white in ((image, 255), (as_floats(image), 1)):
            differences = gaps(ours(given), theirs(image=given)["image"]) * 255 / white
            assert differences.mean() < 0.15
            assert differences.max() < 5.01


@pytest.mark.parametrize("mode", ["blackbody", "cied"])
def test_illuminants_are_albumentations(albumentations, mode):
    grey = np.full((1, 1, 3), 0.5, np.float32)
    theirs = albumentations.PlanckianJitter(mode)
    least, most = theirs.temperature_limit
    lights = np.array([theirs.apply(grey, kelvin)[0, 0] for kelvin in range(least, most + 1, 5)])
    ours = draws_of(T.PlanckianJitter(mode, p=1), grey, 300)[:, 0, 0]
    assert abs(ours[:, None] - lights).max(axis=2).min(axis=1).max() < 0.005


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("RandomBrightnessContrast", {}),
        ("HueSaturationValue", {"p": 1}),
        ("RGBShift", {"g_shift_limit": 100, "b_shift_limit": 0.1}),
        ("RandomGamma", {}),
        ("RandomToneCurve", {"p": 1}),
        ("RandomToneCurve", {"scale": 0.4, "per_channel": True, "p": 1}),
        ("ChannelDropout", {"channel_drop_range": (1, 2), "fill": 7}),
        ("PlanckianJitter", {}),
        ("PlanckianJitter", {"mode": "cied", "sampling_method": "gaussian", "p": 1}),
        ("PlanckianJitter", {"temperature_limit": (4000, 9000), "p": 1}),
    ],
    ids=str,
)
def test_draws_are_albumentations(albumentations, name, arguments):
    theirs = getattr(albumentations, name)(**arguments)
    theirs.set_random_seed(0)
    assert_same_distribution(
        draws_of(getattr(T, name)(**arguments), PROBE[:, :2], 8000),
        [theirs(image=PROBE[:, :2])["image"] for _ in range(1500)],
    )


@pytest.mark.parametrize("name", ["RandomSnow", "CLAHE"])
def test_strengths_are_drawn_as_in_albumentations(albumentations, name):
    ramp = np.arange(64, 128, dtype=np.uint8).repeat(192).reshape(64, 64, 3)
    image, arguments = (ramp[:, :, :1].copy(), (4, (1, 1))) if name == "CLAHE" else (ramp, ())
    theirs = getattr(albumentations, name)(*arguments)
    theirs.set_random_seed(0)
    assert_same_distribution(
        draws_of(getattr(T, name)(*arguments), image, 1000).std(axis=(1, 2, 3)),
        [theirs(image=image)["image"].std() for _ in range(600)],
    )
