"""RandomApply, RandomChoice and RandomOrder."""

import collections
import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from samples import picture
from stoker import transforms as T

DRAWS = 3000


def outcomes(transform):
    """How often each result comes, from one pixel that is padded with telling values."""
    data = stoker.open({"image": np.zeros((DRAWS, 1, 1), np.uint8)})
    loader = stoker.Loader(data, DRAWS, fields=("image",), transform=transform)
    (images,) = next(iter(loader))
    return collections.Counter(tuple(image.ravel().tolist()[1:]) for image in images)


def append(value):
    return T.Pad((0, 0, 1, 0), value)


def assert_shares(counted, expected):
    assert set(counted) == set(expected)
    for outcome, share in expected.items():
        spread = (DRAWS * share * (1 - share)) ** 0.5
        assert abs(counted[outcome] - DRAWS * share) <= 4 * spread, counted


def test_apply_runs_all_or_none():
    assert_shares(outcomes(T.RandomApply([append(1), append(2)], 0.3)), {(): 0.7, (1, 2): 0.3})


def test_choice_follows_its_weights():
    choice = T.RandomChoice([append(1), append(2), T.Compose([append(3), append(4)])], [1, 0, 3])
    assert_shares(outcomes(choice), {(1,): 0.25, (3, 4): 0.75})


def test_every_order_is_as_likely():
    expected = dict.fromkeys(itertools.permutations((1, 2, 3)), 1 / 6)
    assert_shares(outcomes(T.RandomOrder([append(1), append(2), append(3)])), expected)


def test_groups_nest_and_draw_independently():
    inner = T.RandomChoice([T.RandomApply([append(1)]), append(2)])
    transform = T.Compose([T.RandomApply([inner]), T.RandomApply([append(3)])])
    first = {(): 0.625, (1,): 0.125, (2,): 0.25}
    expected = {(*start, *end): share / 2 for start, share in first.items() for end in ((), (3,))}
    assert_shares(outcomes(transform), expected)


def test_python_steps_may_be_chosen():
    def in_python(image):
        return np.pad(image, ((0, 0), (0, 1), (0, 0)), constant_values=9)

    transform = T.RandomOrder([in_python, append(1)])
    assert_shares(outcomes(transform), {(9, 1): 0.5, (1, 9): 0.5})


def test_a_choice_of_one_size_gives_an_array():
    data = stoker.open({"image": [picture(30 + index, 40) for index in range(8)]})
    choice = T.RandomChoice([T.Resize((8, 8)), T.CenterCrop(8)])
    for transform in (choice, T.Compose([T.CenterCrop(8), T.RandomApply([choice])])):
        (images,) = next(iter(stoker.Loader(data, 8, fields=("image",), transform=transform)))
        assert images.shape == (8, 8, 8, 3)


def test_an_empty_group_does_nothing():
    image = picture(5, 6)
    assert_array_equal(T.Compose([T.RandomApply([]), T.RandomOrder([])])(image), image)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: T.RandomApply([T.ToImage()], 1.5), "1.5"),
        (lambda: T.RandomApply(T.ToImage()), "takes a list"),
        (lambda: T.RandomChoice([]), "needs a transform"),
        (lambda: T.RandomChoice([T.ToImage()], [1, 2]), r"\[1, 2\]"),
        (lambda: T.RandomChoice([T.ToImage()], [0]), r"\[0\]"),
        (lambda: T.RandomApply([T.ToDtype("float16")]), "chance"),
    ],
)
def test_impossible_arguments(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()


def test_nesting_has_a_limit():
    transform = append(1)
    for _ in range(32):
        transform = T.RandomApply([transform], 0.999999)
    assert transform(np.zeros((1, 1), np.uint8)).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match="nested too deeply"):
        T.RandomApply([transform])
