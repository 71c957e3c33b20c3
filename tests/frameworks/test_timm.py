"""timm's transforms, translated, against timm itself."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from annotated import scene, transformed
from references import (
    assert_same_distribution,
    assert_same_outcomes,
    draws_of,
    greatest_gap,
    runs_natively,
)
from samples import picture, to_pillow
from stoker import transforms as T
from stoker.transforms._compose import compile_views

pytestmark = pytest.mark.full

IMAGE = np.clip(picture(23, 31), 9, 247)
MOVES = ("Rotate", "Shear", "Translate")


@pytest.fixture
def data():
    import timm.data
    import torch

    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    return timm.data


def both(transform, image, count):
    """So many native results, and as many of timm's."""
    assert runs_natively(transform)
    given = to_pillow(image)
    return draws_of(transform, image, count), [
        np.atleast_3d(transform(given)) for _ in range(count)
    ]


def changes(images):
    differences = np.array(images, float) - IMAGE
    measures = abs(differences).mean((1, 2, 3)), differences.std((1, 2, 3))
    return np.column_stack([*measures, differences.mean((1, 2, 3))]).round()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"interpolation": "bicubic", "crop_pct": 0.95},
        {"crop_mode": "squash"},
        {"crop_mode": "border"},
        {"input_size": (3, 24, 40)},
        {"crop_border_pixels": 3},
        {"use_prefetcher": True},
        {"is_training": True, "no_aug": True},
    ],
    ids=str,
)
def test_evaluation_is_timms_bit_for_bit(data, options):
    transform = data.create_transform(**{"input_size": 32} | options)
    # None for which Pillow 13 takes the vertical pass first.
    for shape in [(50, 71), (54, 47), (21, 20)]:
        ours, theirs = both(transform, picture(*shape), 1)
        assert_array_equal(ours[0], theirs[0], strict=True)


@pytest.mark.parametrize(
    "options",
    [
        {"interpolation": "random", "vflip": 0.5, "re_prob": 0.5, "re_mode": "rand", "re_count": 3},
        {"auto_augment": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic", "re_prob": 0.25},
        {"auto_augment": "original-mstd0.5", "train_crop_mode": "rkrc", "use_prefetcher": True},
        {"auto_augment": "3a", "color_jitter_prob": 0.8, "grayscale_prob": 0.2},
        {"auto_augment": "rand-m7-tweights", "train_crop_mode": "rkrr", "gaussian_blur_prob": 0.2},
    ],
    ids=str,
)
def test_training_recipes_are_native_and_distributed_as_timms(data, options):
    ours, theirs = both(data.create_transform(16, is_training=True, **options), IMAGE, 500)
    assert (ours.shape, ours.dtype) == (np.shape(theirs), theirs[0].dtype)
    assert_same_distribution(
        *(np.column_stack([np.mean(each, (2, 3)), np.std(each, (2, 3))]) for each in (ours, theirs))
    )


@pytest.mark.parametrize("magnitude", [0, 3.7, 9, 10, 14])
def test_each_operation_has_timms_pixels(data, magnitude):
    from PIL.Image import Resampling

    policies = data.auto_augment
    for name in policies.NAME_TO_OP.keys() - {"GaussianBlurRand"}:
        moves = name.startswith(MOVES)
        for image, fill, resample in [
            (IMAGE, (9, 100, 200), {}),
            (IMAGE[..., :1], (50,), {"interpolation": Resampling.NEAREST}),
        ]:
            settings = {"translate_const": 9, "img_mean": fill, "magnitude_max": 15} | resample
            ours, theirs = both(policies.AugmentOp(name, 1, magnitude, settings), image, 40)
            assert greatest_gap(ours, theirs) <= (moves and not resample), name


@pytest.mark.parametrize("deviation", [0.5, 4, float("inf")])
@pytest.mark.parametrize("name", ["BrightnessIncreasing", "Solarize", "GaussianBlurRand"])
def test_magnitudes_are_drawn_as_timms(data, name, deviation):
    operation = data.auto_augment.AugmentOp(name, 0.8, 9, {"magnitude_std": deviation})
    assert_same_distribution(*map(changes, both(operation, IMAGE, 1000)))


def test_operations_are_chosen_as_timm_chooses(data):
    policies = data.auto_augment
    weights = {"Invert": 6, "Solarize": 3, "Posterize": 1, "Equalize": 0}
    nearest = {"translate_const": 9, "interpolation": 0}
    for transform in (
        policies.rand_augment_transform("rand-m5-n2-p0.8", transforms=weights),
        policies.rand_augment_transform("rand-m5-n3", transforms=list(weights)),
        policies.rand_augment_transform("rand-m9-n1-inc1", nearest),
        policies.auto_augment_transform("v0", nearest),
    ):
        assert_same_outcomes(*both(transform, IMAGE, 2000))


def test_crops_and_resizes_have_timms_outcomes_as_often(data):
    for transform in (
        data.RandomResizedCropAndInterpolation((20, 24), (0.8, 0.8), (1.3, 1.3), "random"),
        data.RandomCropOrPad((20, 34), fill=(1, 2, 3)),
        data.RandomCropOrPad((26, 29), padding_mode="reflect"),
        data.ResizeKeepRatio((20, 24), 0.3, "random", 0.5, (0.8, 1.2), False, 0.3, (0.8, 1.2)),
        data.ResizeKeepRatio(20, 1, "bicubic", 0.7, (0.7, 1), True),
    ):
        assert_same_outcomes(*both(transform, IMAGE, 1500))


@pytest.mark.parametrize("size", [(20, 34), (22, 28), (26, 26), (60, 70)])
@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_a_central_crop_or_pad_is_timms(data, size, mode):
    assert_array_equal(*both(data.CenterCropOrPad(size, 7, mode), IMAGE, 1))


@pytest.mark.parametrize("mode", ["const", "rand", "pixel"])
def test_erasing_is_distributed_as_timms(data, mode):
    from torchvision.transforms import Compose

    def measures(image):
        rows, columns = np.nonzero(image[0] != 1)
        if len(rows) == 0:
            return [0] * 8
        erased = image[:, rows, columns]
        place = len(rows), rows.min(), columns.max(), np.ptp(rows)
        return *place, erased[0, 0], erased[0, 0] - erased[2, 0], erased[1].std(), erased.mean()

    erasing = data.random_erasing.RandomErasing(0.8, mode=mode, max_count=3, device="cpu")
    results = both(Compose([data.MaybeToTensor(), erasing]), np.full_like(IMAGE, 255), 1500)
    assert_same_distribution(*([measures(image) for image in side] for side in results))


def test_conversions_leave_what_timm_leaves(data):
    from torchvision.transforms import Compose

    assert_array_equal(*both(data.ToNumpy(), IMAGE[..., :1], 1), strict=True)
    twice = Compose([data.MaybePILToTensor(), data.MaybeToTensor()])
    assert_array_equal(*both(twice, IMAGE, 1), strict=True)
    for steps in (
        [data.ToNumpy(), lambda array: array[:, ::-1]],
        [lambda image: image.rotate(180), data.MaybeToTensor()],
        [data.MaybePILToTensor(), lambda tensor: tensor.flip(1), data.MaybeToTensor()],
    ):
        expected = np.asarray(Compose(steps)(to_pillow(IMAGE)))
        assert_array_equal(T.Compose([Compose(steps)])(IMAGE), expected, strict=True)


def test_masks_follow_a_policy(data):
    settings = {"img_mean": (0, 0, 0), "interpolation": 0}
    moves = ["Rotate", "ShearX", "TranslateYRel"]
    policy = data.rand_augment_transform("rand-m9-p1", settings, moves)
    mask = scene()["mask"]
    for result in transformed(policy, 10, image=np.dstack([mask] * 3), mask=mask):
        assert_array_equal(result["image"][..., 0], result["mask"])


def test_what_stays_in_python_says_why(data):
    policies = data.auto_augment
    changed = policies.rand_augment_transform("rand-m9")
    changed.ops[0].aug_fn = lambda image, **_: image
    reasons = {
        "no native counterpart": policies.augment_and_mix_transform("augmix-m3"),
        "AutoContrast is not known": changed,
        "4 layers are too many": policies.rand_augment_transform("rand-n4-tweights"),
        "subclass of RandAugment": type("Mine", (policies.RandAugment,), {})(changed.ops[1:]),
    }
    for reason, transform in reasons.items():
        (note,) = compile_views(transform)[0].notes
        assert "in Python, since" in note and reason in note and "\n" not in note
        assert T.Compose([transform])(IMAGE).shape == IMAGE.shape
