"""Resizing by ratio, zooming out and cropping by overlap, against the libraries that named them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import stoker
from annotated import scene, transformed
from references import assert_same_distribution, runs_natively
from samples import picture, pillow_resize
from stoker import transforms as T

SHAPES = [(375, 500), (333, 97), (64, 64)]


def test_letterbox_equals_pillow():
    image = picture(30, 80)
    expected = np.full((50, 40, 3), 114, np.uint8)
    expected[17:32] = pillow_resize(image, 15, 40)
    assert_array_equal(T.LetterBox((50, 40))(image), expected)
    corner = T.LetterBox((50, 40), position="bottom_right", fill=(1, 2, 3))(image)
    assert_array_equal(corner[35:], expected[17:32])
    assert (corner[:35] == (1, 2, 3)).all()


@pytest.mark.parametrize(("dtype", "white"), [("uint16", 65535), ("float32", 1)])
def test_a_letterbox_is_as_grey_in_any_dtype(dtype, white):
    assert T.LetterBox(4)(np.zeros((2, 4), dtype))[0, 0] == pytest.approx(white * 114 / 255)


def test_an_integer_filter_is_that_of_the_library_that_named_the_transform():
    assert T.Resize(8, 1).interpolation is T.InterpolationMode.LANCZOS
    for one in (1, np.int64(1)):
        assert T.LongestMaxSize(8, interpolation=one).interpolation.value == "bilinear"
    assert (
        T.LongestMaxSize(8, interpolation=Image.Resampling.LANCZOS).interpolation.value == "lanczos"
    )


def test_random_sizes_come_as_lists():
    data = stoker.open({"image": np.zeros((1, 8, 8), np.uint8)})
    for transform in (T.RandomResize(4, 9), T.ScaleJitter((8, 8)), T.RandomZoomOut()):
        assert isinstance(next(iter(stoker.Loader(data, 1, transform=transform)))["image"], list)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: T.RandomResize(20, 20), "max_size .* not 20"),
        (lambda: T.RandomShortestSize([]), r"\[\]"),
        (lambda: T.ScaleJitter((8, 8), (2, 1)), r"\(2, 1\)"),
        (lambda: T.LongestMaxSize(8, interpolation=17), "17"),
        (lambda: T.LetterBox(8, position="middle"), "middle"),
        (lambda: T.RandomZoomOut(side_range=(0.5, 2)), "0.5"),
        (lambda: T.RandomIoUCrop(0.5, 0.4), "0.4"),
        (lambda: T.Pad(1, {"boxes": 0}), "boxes"),
        (lambda: stoker.Keypoints([1, 2, 0]), r"\[1, 2, 0\]"),
        (lambda: stoker.Boxes("yolo"), "yolo"),
    ],
)
def test_impossible_arguments(make, words):
    with pytest.raises(ValueError, match=words):
        make()


@pytest.mark.full
@pytest.mark.parametrize(
    "make",
    [
        lambda m: m.RandomResize(40, 41),
        lambda m: m.RandomShortestSize(70, 100),
        lambda m: m.ScaleJitter((90, 60), (0.73, 0.73)),
        lambda m: m.RandomApply([m.RandomChoice([m.RandomOrder([m.Pad(3)])])], 1),
    ],
)
def test_fixed_parameters_equal_torchvisions(v2, make):
    assert runs_natively(make(v2))
    for shape in SHAPES:
        image = picture(*shape)
        expected = np.asarray(make(v2)(Image.fromarray(image)))
        for transform in (make(T), T.Compose([make(v2)])):
            assert_allclose(transform(image), expected, atol=1)


@pytest.mark.full
@pytest.mark.parametrize("name", ["LongestMaxSize", "SmallestMaxSize"])
def test_sizes_equal_albumentations(albumentations, name):
    for shape in [*SHAPES, (5, 2), (10, 4)]:
        image = np.zeros((*shape, 3), np.uint8)
        for side in (25, 101, 512):
            expected = getattr(albumentations, name)(side)(image=image)["image"]
            assert getattr(T, name)(side)(image).shape == expected.shape


def in_torchvision(transform, sample):
    import torch
    from torchvision import tv_tensors

    size = sample["mask"].shape
    given = {
        "image": Image.fromarray(sample["image"]),
        "mask": tv_tensors.Mask(sample["mask"]),
        "boxes": tv_tensors.BoundingBoxes(sample["boxes"], format="XYXY", canvas_size=size),
        "labels": torch.from_numpy(sample["labels"]),
    }
    return {name: np.asarray(value) for name, value in transform(given).items()}


@pytest.mark.full
def test_targets_equal_torchvisions(v2):
    from torchvision import tv_tensors

    steps = [
        v2.RandomHorizontalFlip(1),
        v2.Resize((192, 256)),
        v2.Pad((5, 0, -150, 9), {tv_tensors.Mask: 255, "others": 7}),
        v2.CenterCrop((150, 120)),
        v2.ClampBoundingBoxes(),
        v2.SanitizeBoundingBoxes(),
    ]
    expected = in_torchvision(v2.Compose(steps), scene())
    (result,) = transformed(v2.Compose(steps), **scene())
    assert len(expected["labels"]) == 2
    for name, value in expected.items():
        assert_array_equal(result[name], value)


@pytest.mark.full
@pytest.mark.parametrize(
    "make",
    [
        lambda m: m.RandomResize(20, 60),
        lambda m: m.RandomShortestSize([20, 30, 50], 60),
        lambda m: m.ScaleJitter((40, 30)),
        lambda m: m.RandomZoomOut(side_range=(1, 3), p=0.7),
        lambda m: m.RandomIoUCrop(),
    ],
)
def test_draws_are_distributed_as_torchvisions(v2, make):
    def features(result):
        return *result["mask"].shape, len(result["boxes"]), *result["boxes"].sum(0)

    sample = scene(48, 64)
    theirs = v2.Compose([make(v2), v2.SanitizeBoundingBoxes()])
    ours = T.Compose([make(T), T.SanitizeBoundingBoxes()])
    assert_same_distribution(
        [features(result) for result in transformed(ours, 400, **sample)],
        [features(in_torchvision(theirs, sample)) for _ in range(400)],
    )
