"""A transform that is called on one image, with what users of other libraries give it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from samples import MEAN, STD, picture
from stoker import transforms as T

IMAGE = picture(24, 30)
CLASSES = np.random.default_rng(0).choice(np.array([0, 7, 200], np.uint8), IMAGE.shape[:2])


@pytest.fixture
def types(v2):
    from torchvision import tv_tensors

    return tv_tensors


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV", "PA"])
def test_rgb_converts_from_pillows_other_modes(mode):
    image = Image.fromarray(IMAGE).convert(mode)
    expected = ImageOps.mirror(image).convert("RGB")
    assert_array_equal(T.Compose([T.RandomHorizontalFlip(1), T.RGB()])(image), expected)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "HSV"])
def test_other_modes_turn_grey_by_their_colours_and_otherwise_keep_their_channels(mode):
    image = Image.fromarray(IMAGE).convert(mode)
    assert_array_equal(T.Grayscale()(image)[..., 0], image.convert("RGB").convert("L"))
    assert_array_equal(T.RandomHorizontalFlip(1)(image), ImageOps.mirror(image))


def test_a_python_step_does_not_take_cmyk_for_rgba():
    image = Image.fromarray(IMAGE).convert("CMYK")
    assert_array_equal(T.PIL(lambda each: each.convert("RGB"))(image), image.convert("RGB"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("channels", [2, 4])
def test_a_doubtful_layout_gets_a_warning(channels):
    planes = T.ToImage()(np.dstack([IMAGE, CLASSES])[..., :channels])
    flip, cut = T.RandomHorizontalFlip(1), T.CutMix(num_classes=2)
    with pytest.warns(UserWarning, match="taken as HWC, with 30 channels"):
        flip(planes)
    with pytest.warns(UserWarning, match="channels_first="):
        cut(np.stack([planes, planes]), [0, 1], seed=0)
    assert_array_equal(flip(planes, channels_first=True), planes[..., ::-1])


@pytest.mark.parametrize("second", [CLASSES, Image.fromarray(CLASSES), {"boxes": []}])
def test_a_target_in_the_place_of_the_seed_is_explained(second):
    with pytest.raises(TypeError, match=r"one image and a seed.{0,150}targets=$"):
        T.Resize(8)(IMAGE, second)


@pytest.mark.full
def test_a_tensor_may_be_said_to_have_its_channels_last(torch):
    result = T.RandomHorizontalFlip(1)(torch.tensor(IMAGE), channels_first=False)
    assert_array_equal(result, IMAGE[:, ::-1])


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["uint8", "int64", "bool", "float32"])
@pytest.mark.parametrize("planes", [(), (2,)])
def test_a_mask_gets_what_torchvision_gives_it(torch, v2, types, dtype, planes):
    mask = types.Mask(np.resize(CLASSES, (*planes, 23, 30)).astype(dtype))

    def recipe(module):
        return module.Compose(
            [
                module.Resize((46, 90)),
                module.ColorJitter(0.5, 0.5),
                module.Pad((1, 2), fill=1),
                module.Pad(1, fill={types.Image: (1, 2, 3), "others": 0}),
                module.GaussianBlur(3),
                module.RandomHorizontalFlip(1),
                module.ToDtype(torch.float32, scale=True),
                module.Normalize(MEAN, STD),
            ]
        )

    expected = recipe(v2)(mask).numpy().reshape(-1, 52, 94)
    assert_array_equal(recipe(T)(mask), expected, strict=True)


@pytest.mark.full
def test_a_mask_stays_with_the_image_of_its_seed(v2, types):
    transform = T.Compose(
        [
            T.RandomApply([T.Lambda(np.copy, geometric=False), T.RandomCrop(20)]),
            T.RandomChoice([T.Grayscale(3), T.D4(), v2.RandomRotation(40)]),
            T.RandomOrder([T.RGB(), T.RandomVerticalFlip(), T.RandomZoomOut()]),
            T.ToImage(),
            v2.RandomAffine(30),
        ]
    )
    for seed in range(20):
        image = transform(np.dstack([CLASSES] * 3), seed)
        assert_array_equal(transform(types.Mask(CLASSES), seed), image[:1])


@pytest.mark.full
def test_a_policy_only_moves_a_mask(types):
    for seed in range(20):
        assert np.isin(T.RandAugment(4)(types.Mask(CLASSES), seed), CLASSES).all()


@pytest.mark.full
def test_a_mask_under_python_code_is_an_image_with_a_warning(types):
    with pytest.warns(UserWarning, match="Mask is taken for an image"):
        result = T.Lambda(lambda planes: planes[:, ::-1])(types.Mask(CLASSES))
    assert_array_equal(result[0], CLASSES[::-1])


@pytest.mark.full
def test_coordinates_are_not_taken_for_pixels(types):
    size = {"canvas_size": (24, 30)}
    boxes = types.BoundingBoxes([[1.0, 2, 8, 9]], format="xyxy", **size)
    for coordinates in (boxes, types.KeyPoints([[1.0, 2]], **size)):
        with pytest.raises(TypeError, match="are not an image"):
            T.RandomHorizontalFlip(1)(coordinates)
