"""Arguments that are assigned later, or given in another library's order."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import stoker
from samples import picture
from stoker import transforms as T

IMAGE = picture(24, 30)
CLASSES = np.random.default_rng(0).choice(np.array([0, 7, 200], np.uint8), IMAGE.shape[:2])


def mask_from_loader(transform):
    data = stoker.open({"image": IMAGE[None], "mask": CLASSES[None]})
    with stoker.Loader(data, 1, targets={"mask": "mask"}, transform=transform) as loader:
        return next(iter(loader))["mask"][0]


def changed(transform, **attributes):
    for name, value in attributes.items():
        setattr(transform, name, value)
    return transform


@pytest.mark.filterwarnings("error")
def test_albumentations_height_and_width_are_not_silently_a_padding():
    for height, width in ((224, 224), (320, 256), (32, 32)):
        with pytest.warns(UserWarning, match=rf"write RandomCrop\(\({height}, {width}\)\)"):
            T.RandomCrop(height, width)
    T.RandomCrop(32, 4)
    T.RandomCrop(224, padding=28)
    T.RandomCrop(224, (224, 224))


def test_a_changed_padding_is_read_as_the_argument_is():
    pad = changed(T.Pad(1, fill=(9, 0, 0)), padding=(2, 3))
    assert_array_equal(pad(IMAGE), ImageOps.expand(Image.fromarray(IMAGE), (2, 3), (9, 0, 0)))


def test_a_changed_shift_has_its_own_unit():
    expected = np.pad(IMAGE, ((0, 0), (3, 0), (0, 0)))[:, :-3]
    assert_array_equal(changed(T.Affine(p=1), translate_px={"x": 3})(IMAGE), expected)
    in_pixels = T.Affine(translate_px=5, p=1)
    with pytest.raises(ValueError, match="not both"):
        changed(in_pixels, translate_percent={"x": 0.1})(IMAGE)
    assert_array_equal(changed(in_pixels, translate_px=None)(IMAGE), expected)


def test_changed_holes_have_their_own_unit():
    dropout = changed(T.CoarseDropout((1, 1), p=1), hole_height_range=(4, 4))
    white = np.full((24, 30), 255, np.uint8)
    with pytest.raises(ValueError, match="both be whole pixels"):
        dropout(white)
    assert (changed(dropout, hole_width_range=(5, 5))(white) == 0).sum() == 4 * 5


def test_a_changed_shear_or_policy_equals_a_new_transform():
    red = {"fill": (9, 0, 0)}
    for old, new in (
        (changed(T.RandomAffine(0, **red), shear=(5, 20)), T.RandomAffine(0, shear=(5, 20), **red)),
        (changed(T.AutoAugment(), policy="svhn"), T.AutoAugment("svhn")),
    ):
        for seed in range(5):
            assert_array_equal(old(IMAGE, seed), new(IMAGE, seed))


def test_a_changed_fill_mask_reaches_the_mask():
    shift = changed(T.Affine(translate_px={"x": 3}, p=1), fill_mask=255)
    expected = np.pad(CLASSES, ((0, 0), (3, 0)), constant_values=255)[:, :-3]
    assert_array_equal(mask_from_loader(shift), expected)
    expected = np.pad(CLASSES, ((3, 3), (0, 0)), constant_values=255)
    assert_array_equal(mask_from_loader(changed(T.LetterBox(30), fill_mask=255)), expected)
