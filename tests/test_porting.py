"""Recipes and habits that come from torchvision and Albumentations."""

import functools
import json
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from annotated import scene, transformed
from loading import first_batch
from samples import MEAN, STD, encode, picture, write_shard
from stoker import transforms as T

SEGMENTED = {name: scene()[name] for name in ("image", "mask")}


@pytest.mark.parametrize(
    ("fill", "levels"),
    [
        ({"image": 9, "others": 255}, (9, 255)),
        ({"mask": 255, "others": 9}, (9, 255)),
        ({"others": 9}, (9, 0)),
        ({"image": 255}, (255, 0)),
    ],
)
def test_others_stands_for_the_kind_that_is_not_named(fill, levels):
    with warnings.catch_warnings(action="error"):
        (result,) = transformed(T.Pad(1, fill), **SEGMENTED)
    assert (result["image"][0, 0, 0], result["mask"][0, 0]) == levels


def test_an_ignore_index_that_the_mask_would_not_get_is_pointed_out():
    with pytest.warns(UserWarning, match="the mask gets 0"):
        transformed(T.Pad(1, 255), **SEGMENTED)


@pytest.mark.parametrize("first", [T.CenterCrop((96, 128)), T.RandomZoomOut(p=0)])
def test_a_dict_of_dtypes_casts_the_mask_without_scaling(first):
    cast = T.ToDtype({"image": "float32", "mask": "int64"}, scale=True)
    (result,) = transformed(T.Compose([first, cast]), **SEGMENTED)
    assert_array_equal(result["mask"], SEGMENTED["mask"].astype(np.int64), strict=True)
    assert result["image"].max() == pytest.approx(200 / 255)


@pytest.mark.parametrize("step", [T.ColorJitter(0.1), T.RandAugment(), T.GaussianNoise()])
def test_a_transform_that_clips_warns_after_normalize(step):
    normalize = T.Normalize(MEAN, STD)
    with pytest.warns(UserWarning, match=f"{type(step).__name__} .* before Normalize"):
        T.Compose([T.ToTensor(), normalize, T.RandomApply([step])])
    harmless = [T.RandomErasing(), T.GaussianBlur(3), T.GaussianNoise(clip=False), T.Pad(1)]
    with warnings.catch_warnings(action="error"):
        T.Compose([T.Normalize(0, 255), step, normalize, *harmless])


def test_stored_labels_that_were_not_declared_are_pointed_out(tmp_path):
    samples = {
        count: {
            "png": encode(picture(20, 20), "PNG"),
            "box.json": json.dumps([[0, 0, 4, 4]] * count).encode(),
            "kinds.json": json.dumps([7] * count).encode(),
        }
        for count in (1, 2, 3)
    }
    write_shard(tmp_path / "a.tar", samples)
    options = {"fields": ("png", "box.json", "kinds.json"), "targets": {"box.json": "boxes"}}
    with pytest.warns(UserWarning, match="'kinds.json' has an item for each box"):
        first_batch(stoker.open(tmp_path / "a.tar"), 3, transform=T.CenterCrop(8), **options)


def test_transforms_inside_a_batch_callable_draw_from_the_loaders_seed():
    def change(images, labels):
        noisy = [T.GaussianNoise()(image) for image in images]
        return noisy, T.MixUp(num_classes=2)(images, labels)[1]

    data = stoker.open({"image": np.full((2, 8, 8, 3), 99, np.uint8), "label": np.arange(2)})
    options = {"fields": ("image", "label"), "batch_transform": change}
    one, again, other = (first_batch(data, 2, seed=seed, **options) for seed in (1, 1, 2))
    assert not np.array_equal(*one[0])
    for field in (0, 1):
        assert_array_equal(one[field], again[field])
        assert not np.array_equal(one[field], other[field])


def test_boxes_that_were_not_asked_for_do_not_stop_cutmix():
    masks = np.arange(2, dtype=np.uint8).repeat(400).reshape(2, 20, 20)
    data = stoker.open({"image": masks[..., None], "mask": masks, "boxes": [[[0, 0, 9, 9]]] * 2})
    options = {"fields": ("image", "mask"), "targets": {"mask": "mask", "boxes": "boxes"}}
    images, mixed = first_batch(data, 2, batch_transform=T.CutMix(), **options)
    assert_array_equal(mixed, images[..., 0])
    assert mixed[0].any()


def test_a_callable_that_makes_views_is_told_how():
    with pytest.raises(TypeError, match="a list of transforms"):
        T.Lambda(lambda image: [image, image])(picture(4, 4))


def test_an_array_without_axes_is_a_number():
    given = T.RandomPosterize(np.array(3), np.array(0.25))
    assert (given.bits, given.p) == (3, 0.25)


@pytest.mark.full
def test_torchvisions_presets_for_detection_and_segmentation_are_native(torch, v2):
    from torchvision.tv_tensors import BoundingBoxFormat, Image, Mask

    steps = [
        v2.ToImage(),
        v2.Identity(),
        v2.Pad(2, {Mask: 255, "others": 0}),
        v2.ToDtype({Image: torch.float32, Mask: torch.int64, "others": None}, scale=True),
        v2.ConvertBoundingBoxFormat(BoundingBoxFormat.XYXY),
        v2.SanitizeBoundingBoxes(),
    ]
    sample = scene()
    (result,) = transformed(v2.Compose(steps), **sample)
    image, mask = v2.Compose(steps[:4])(sample["image"], Mask(sample["mask"]))
    assert_array_equal(result["image"], image.numpy(), strict=True)
    assert_array_equal(result["mask"], mask.numpy(), strict=True)
    assert_array_equal(result["boxes"], sample["boxes"] + 2)
    with pytest.raises(ValueError, match="not as 'cxcywh'"):
        transformed(v2.ConvertBoundingBoxFormat("CXCYWH"), **sample)


@pytest.mark.full
def test_the_advised_wrappers_do_not_switch_torchvisions_steps_off(v2):
    invert = type("Invert", (v2.RandomInvert,), {})(1)
    with pytest.raises(ValueError, match=r"T\.PIL\(function, geometric=False\)"):
        transformed(invert, **SEGMENTED)
    for wrapper in (T.PIL, T.Lambda):
        (result,) = transformed(wrapper(invert, geometric=False), **SEGMENTED)
        assert_array_equal(result["image"], 255 - SEGMENTED["image"])


@pytest.mark.full
def test_albumentations_instances_are_refused_with_a_remedy_that_works(albumentations):
    flip = albumentations.HorizontalFlip(p=1)
    for step in (flip, albumentations.Compose([flip])):
        with pytest.raises(TypeError, match=r'step\(image=image\)\["image"\]'):
            T.Compose([step])
    image = picture(5, 6)
    assert_array_equal(T.Lambda(lambda image: flip(image=image)["image"])(image), image[:, ::-1])


@pytest.mark.full
def test_torchvisions_steps_are_found_deep_inside_a_wrapper(v2):
    class Chain:
        def __init__(self, steps):
            self.steps = steps

        def __call__(self, image):
            return functools.reduce(lambda value, step: step(value), self.steps, image)

    invert, image = v2.RandomInvert(1), picture(5, 6)
    by_name = {"train": invert}
    for wrapper in (
        Chain([Chain((invert,))]),
        lambda given: by_name["train"](given),
        lambda given: v2.RandomInvert(1)(given),
        functools.partial(lambda given, step: step(given), step=invert),
    ):
        assert_array_equal(T.Compose([wrapper])(image), 255 - image)
