"""Stored values of the wrong form, and what the core does after a sample has failed."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import stoker
from annotated import transformed
from loading import load_images
from samples import encode, picture
from stoker import transforms as T


@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("channels", [2, 3, 4])
def test_a_mode_takes_the_high_bytes_of_16_bit_colour(channels, mode):
    pixels = np.random.default_rng(0).integers(0, 2**16, (9, 13, channels), np.uint16)
    expected = np.asarray(Image.fromarray((pixels >> 8).astype(np.uint8)).convert(mode))
    assert_array_equal(np.squeeze(load_images([pixels], mode=mode)), expected)


@pytest.mark.parametrize(("channels", "dtype"), [(3, np.float32), (5, np.uint8)])
def test_other_pixels_have_no_mode(channels, dtype):
    with pytest.raises(ValueError, match="only integer pixels of up to 4 channels"):
        load_images([np.zeros((9, 13, channels), dtype)], mode="L")


def test_keypoints_must_be_as_many_as_are_mirrored():
    targets = {"keypoints": stoker.Keypoints(mirrored=[1, 0])}
    sample = {"image": picture(20, 30), "keypoints": np.ones((3, 2), np.float32)}
    with pytest.raises(stoker.BadSampleError, match="3 keypoints a set, but `mirrored` has 2"):
        transformed(T.RandomHorizontalFlip(1), targets=targets, **sample)


@pytest.mark.filterwarnings("ignore:.*a.jpg")
def test_a_failed_decode_gives_its_room_in_the_cache_back(tmp_path):
    """There is room for one image. Only a cached one hides a change of its file."""
    whole = encode(picture(100, 100))
    (tmp_path / "a.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "b.jpg").write_bytes(whole)
    options = {"fields": ("image",), "shuffle": False, "on_error": "skip", "max_bad_share": 1}
    with stoker.Loader(stoker.open(tmp_path), 2, threads=1, cache=45_000, **options) as loader:
        list(loader)
        (tmp_path / "b.jpg").write_bytes(bytes(len(whole)))
        for _ in range(2):
            ((images,),) = loader
            assert_array_equal(images, [stoker.decode(whole)])
