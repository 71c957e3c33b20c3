"""The core's operations that stand for timm's, without timm. See frameworks/test_timm.py too."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ImageFilter

from references import assert_parts_equal_the_whole
from samples import picture, to_pillow
from stoker import transforms as T

BLUR, ACTIONS = 18, 20  # as in transform/policy/timm_action.c


class Raw(T.Transform):
    def __init__(self, name, *arguments):
        self.name, self.arguments = name, arguments

    def _emit(self, program):
        program.add_move(self.name, *self.arguments, size="varied")


def action(number, amount):
    magnitude, scale = (0, 0, False, 10), (amount, 0, False, False, amount, amount)
    return Raw("timm_action", number, 1, 2, *magnitude, *scale, 7)


@pytest.mark.parametrize("shape", [(1, 1), (2, 19), (17, 3), (30, 41)])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_blur_is_pillows(shape, channels):
    image = picture(*shape, channels=channels)
    for sigma in (0, 0.1, 0.77, 1.41, 1.42, 2, 8):
        expected = np.atleast_3d(to_pillow(image).filter(ImageFilter.GaussianBlur(sigma)))
        assert_array_equal(action(BLUR, sigma)(image, channels_first=False), expected)


@pytest.mark.parametrize("number", range(ACTIONS))
def test_parts_equal_the_whole(number):
    assert_parts_equal_the_whole(action(number, 0.3 if number < 6 else 2), picture(40, 45), 3)


def test_what_an_action_cannot_take_is_an_error():
    with pytest.raises(ValueError, match="8-bit"):
        action(0, 0.1)(np.zeros((4, 4, 3), np.float32))
    with pytest.raises(ValueError, match="no action 20"):
        action(ACTIONS, 0)(picture(4, 4))
    with pytest.raises(ValueError, match="sigma from 0 to 8"):
        action(BLUR, 9)(picture(4, 4))


def test_one_axis_is_cropped_while_the_other_is_padded():
    image = picture(9, 4)
    expected = np.pad(image[2:8], [(0, 0), (1, 2), (0, 0)], constant_values=5)
    assert_array_equal(Raw("crop_or_pad", 6, 7, False, 0, 5)(image), expected)
