"""RandAugment, TrivialAugmentWide, AutoAugment and AugMix."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ImageEnhance, ImageOps

from annotated import scene, transformed
from references import (
    assert_parts_equal_the_whole,
    assert_same_distribution,
    assert_same_outcomes,
    draws_of,
    greatest_gap,
    name_of,
    runs_natively,
    tally,
)
from samples import picture, to_pillow
from stoker import transforms as T

# Its levels leave room for autocontrast.
IMAGE = np.clip(picture(23, 31), 9, 247)
FILL = (9, 100, 200)
POLICIES = [
    T.RandAugment(3, 20, interpolation="bilinear", fill=7),
    T.TrivialAugmentWide(interpolation="bicubic"),
    T.AutoAugment("svhn"),
    T.AugMix(10),
]


def test_rand_augment_picks_evenly_among_pillow_s_operations():
    image = to_pillow(IMAGE)

    def warped(*terms):
        return image.transform(image.size, 0, terms, fillcolor=FILL)

    expected = 2 * [
        image,
        ImageOps.posterize(image, 5),
        ImageOps.solarize(image, 63.75),
        ImageOps.autocontrast(image),
        ImageOps.equalize(image),
    ]
    for sign in (-1, 1):
        kinds = (ImageEnhance.Brightness, ImageEnhance.Color, ImageEnhance.Contrast)
        factor = 1 + sign * float(np.float32(0.675))
        expected += [kind(image).enhance(factor) for kind in (*kinds, ImageEnhance.Sharpness)]
        expected += [
            warped(1, sign * 0.225, 0, 0, 1, 0),
            warped(1, 0, 0, sign * 0.225, 1, 0),
            warped(1, 0, sign * 10, 0, 1, 0),
            warped(1, 0, 0, 0, 1, sign * 7),
            image.rotate(sign * 22.5, fillcolor=FILL),
        ]
    ours = draws_of(T.RandAugment(1, 3, 5, fill=FILL), IMAGE, 2800)
    assert greatest_gap(ours, map(np.asarray, expected)) <= 1
    counts = np.sort(list(tally(ours).values()))
    assert_allclose(counts, [100] * 18 + [200] * 5, atol=45)


def test_rand_augment_s_operations_are_drawn_apart():
    assert_array_equal(T.RandAugment(0)(IMAGE), IMAGE)
    assert len(tally(draws_of(T.RandAugment(2, 15), IMAGE, 500))) > 200


@pytest.mark.parametrize("transform", POLICIES, ids=name_of)
def test_parts_equal_the_whole(transform):
    assert_parts_equal_the_whole(transform, picture(45, 52), seeds=60)
    assert_parts_equal_the_whole(transform, picture(20, 17).astype(np.float32) / 255, seeds=20)


@pytest.mark.parametrize("transform", POLICIES, ids=name_of)
@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 40, 1), (37, 2, 3)])
def test_slivers_of_every_dtype(transform, shape):
    image = picture(*shape[:2], channels=shape[2])
    for given in (image, image.astype(np.uint16) * 257, image.astype(np.float32) / 255):
        results = draws_of(transform, given, 60)
        assert (results.shape[1:], results.dtype) == (shape, given.dtype)
        assert np.isfinite(results).all() and (results != given).any()


@pytest.mark.parametrize("transform", [T.RandAugment(1, 7), T.AugMix(chain_depth=1)], ids=name_of)
def test_uint16_is_float32_on_another_scale(transform):
    # No level sits on a threshold of solarizing.
    words = IMAGE.astype(np.uint16) * 256 + 99
    floats = draws_of(transform, (words / 65535).astype(np.float32), 100)
    gaps = abs(draws_of(transform, words, 100) / 65535 - floats)
    assert gaps.mean((1, 2, 3)).max() < 1e-3


@pytest.mark.parametrize("transform", POLICIES, ids=name_of)
def test_an_unsuitable_image_fails_whatever_is_drawn(transform):
    for seed in range(10):
        with pytest.raises(ValueError, match="1 or 3 channels"):
            transform(picture(5, 5, channels=4), seed)
        with pytest.raises(ValueError, match="fill has 3 values"):
            type(transform)(fill=FILL)(IMAGE[..., :1], seed)


@pytest.mark.parametrize(
    "transform",
    [T.RandAugment(2, 15), T.TrivialAugmentWide(), T.AutoAugment("svhn")],
    ids=name_of,
)
def test_masks_and_boxes_follow(transform):
    sample = scene()
    # Black and white survive every change of colour, though they may swap.
    sample["image"] = np.dstack([np.where(sample["mask"], 255, 0).astype(np.uint8)] * 3)
    results = transformed(transform, 60, **sample)
    assert sum((result["mask"] != sample["mask"]).any() for result in results) > 10
    for result in results:
        mask, level = result["mask"], result["image"][..., 0]
        if mask.any() and np.ptp(level) > 200 and len(np.unique(level)) == 2:
            assert len(np.unique(level[mask > 0])) == 1
        for label, box in zip(result["labels"], result["boxes"], strict=True):
            rows, columns = np.nonzero(mask == label)
            assert (columns + 1.5 > box[0]).all() and (columns - 0.5 < box[2]).all()
            assert (rows + 1.5 > box[1]).all() and (rows - 0.5 < box[3]).all()


def test_a_mask_has_its_own_fill():
    transform = T.RandAugment(fill={"image": 5, "mask": 255})
    masks = [result["mask"] for result in transformed(transform, 30, **scene())]
    assert set(np.unique(masks)) == {0, 1, 2, 3, 255}


def test_no_target_follows_aug_mix():
    with pytest.raises(ValueError, match=r"cannot follow AugMix.*use RandAugment"):
        transformed(T.AugMix(), **scene())


@pytest.mark.parametrize("alpha", [1e-6, 0.3, 5])
def test_aug_mix_weighs_its_chains_by_dirichlet_draws(alpha):
    # At the least severity all nine operations keep this image, but for posterizing and
    # solarizing white.
    image = np.array([[[0.0], [1.0]]], np.float32)
    white = draws_of(T.AugMix(1, 4, 1, alpha, all_ops=False), image, 4000)[:, 0, 1, 0]
    rng = np.random.default_rng(0)
    chains = rng.choice([1, 15 / 16, 0], (4000, 4), p=np.array([7, 1, 1]) / 9)
    own = rng.beta(alpha, alpha, 4000)
    expected = own + (1 - own) * (rng.dirichlet([alpha] * 4, 4000) * chains).sum(1)
    assert_same_distribution(white + 1e-4, expected + 1e-4)


def test_aug_mix_sums_uint8_as_it_does_floats():
    image = np.array([[[0], [255]] * 700], np.uint8)
    transform = T.AugMix(1, 32, 1, all_ops=False)
    levels = draws_of(transform, image, 20).astype(float)
    exact = draws_of(transform, (image / 255).astype(np.float32), 20) * 255
    assert abs(levels + 0.4 - exact).max() < 0.8


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        (T.RandAugment, {"num_ops": -1}),
        (T.RandAugment, {"magnitude": 31}),
        (T.RandAugment, {"interpolation": "lanczos"}),
        (T.TrivialAugmentWide, {"num_magnitude_bins": 1}),
        (T.AutoAugment, {"policy": "mnist"}),
        (T.AugMix, {"severity": 11}),
        (T.AugMix, {"mixture_width": 33}),
        (T.AugMix, {"chain_depth": 33}),
        (T.AugMix, {"alpha": -1}),
    ],
)
def test_impossible_arguments_are_named(kind, arguments):
    ((name, value),) = arguments.items()
    with pytest.raises(ValueError, match=f"{name}.*{value}"):
        kind(**arguments)


def results_of(theirs, image, count):
    """torchvision's, for a Pillow image if it is uint8 and otherwise for a tensor."""
    import torch

    torch.manual_seed(0)
    if image.dtype == np.uint8:
        given = to_pillow(image)
        return [np.atleast_3d(theirs(given)) for _ in range(count)]
    given = torch.from_numpy(image).permute(2, 0, 1)
    return [theirs(given).permute(1, 2, 0).numpy() for _ in range(count)]


def gap_to_torchvision(theirs, image, count):
    assert runs_natively(theirs)
    return greatest_gap(draws_of(theirs, image, count), results_of(theirs, image, count))


@pytest.mark.full
@pytest.mark.parametrize("magnitude", [0, 2, 9, 19, 30])
def test_each_operation_equals_torchvision_s(v2, magnitude):
    def gap(image, interpolation, fill):
        return gap_to_torchvision(v2.RandAugment(1, magnitude, 31, interpolation, fill), image, 250)

    assert gap(IMAGE, "nearest", FILL) == gap(IMAGE[..., :1], "nearest", None) == 0
    assert gap(IMAGE, "bicubic" if magnitude % 2 else "bilinear", FILL) <= 1
    floats = (IMAGE / 255).astype(np.float32)
    assert gap(floats, "bilinear", 0.5 if magnitude % 2 else None) < 1e-4


@pytest.mark.full
def test_trivial_augment_has_torchvision_s_outcomes_as_often(v2):
    theirs, image = v2.TrivialAugmentWide(4), np.clip(picture(40, 30), 9, 247)
    ours, expected = draws_of(theirs, image, 3000), results_of(theirs, image, 3000)
    assert tally(ours).keys() == tally(expected).keys()
    assert_same_outcomes(ours, expected)


@pytest.mark.full
@pytest.mark.parametrize("name", ["imagenet", "cifar10", "svhn"])
def test_auto_augment_has_torchvision_s_outcomes_as_often(v2, name):
    theirs = v2.AutoAugment(v2.AutoAugmentPolicy(name))
    ours = draws_of(T.AutoAugment(T.AutoAugmentPolicy(name)), IMAGE, 2500)
    assert_array_equal(ours, draws_of(theirs, IMAGE, 2500))
    assert_same_outcomes(ours, results_of(theirs, IMAGE, 2500))


@pytest.mark.full
@pytest.mark.parametrize(("fill", "all_ops"), [(None, True), (list(FILL), False)])
def test_aug_mix_s_operations_equal_torchvision_s(torch, v2, monkeypatch, fill, all_ops):
    # All of the weight goes to the chain; with our least alpha, to it or to the image.
    monkeypatch.setattr(
        v2.AugMix, "_sample_dirichlet", lambda _, alphas: torch.eye(alphas.shape[1])[-1:]
    )
    theirs = v2.AugMix(7, 1, 1, 1e-6, all_ops, fill=fill)
    ours = draws_of(theirs, IMAGE, 4000)
    assert greatest_gap(ours, results_of(theirs, IMAGE, 1500)) <= 1


@pytest.mark.full
def test_aug_mix_is_distributed_as_torchvision_s(v2):
    def measures(images):
        changes = np.array(images, float) - IMAGE
        return np.column_stack([abs(changes).mean((1, 2, 3)), changes.std((1, 2, 3))])

    theirs = v2.AugMix()
    assert_same_distribution(
        measures(draws_of(theirs, IMAGE, 4000)), measures(results_of(theirs, IMAGE, 800))
    )


@pytest.mark.full
def test_v1_instances_are_translated():
    from torchvision import transforms as v1

    for name, arguments in [
        ("RandAugment", (3, 5, 11, v1.InterpolationMode.BILINEAR, [1, 2, 3])),
        ("TrivialAugmentWide", (9, v1.InterpolationMode.BICUBIC, 4)),
        ("AutoAugment", (v1.AutoAugmentPolicy.SVHN, v1.InterpolationMode.BILINEAR, 4)),
        ("AugMix", (5, 2, 2, 0.5, False, v1.InterpolationMode.NEAREST, 4)),
    ]:
        ours, theirs = (draws_of(getattr(each, name)(*arguments), IMAGE, 20) for each in (T, v1))
        assert_array_equal(ours, theirs)
    changed = v1.AutoAugment()
    changed.policies = [(("Invert", 1.0, None), ("Rotate", 0.0, 3))]
    assert runs_natively(changed)
    assert_array_equal(draws_of(changed, IMAGE, 1)[0], 255 - IMAGE)
