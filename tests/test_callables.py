"""Python steps among native ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

import stoker
from loading import load_images
from samples import photos, picture, pillow_decode, pillow_resize
from stoker import transforms as T


def test_a_callable_gets_an_array_in_the_current_layout():
    seen = []

    def note(image):
        seen.append((image.shape, image.dtype.name, image.flags.c_contiguous))
        return image

    T.Compose([T.Resize((8, 9)), note, T.ToTensor(), note])(picture(20, 20))
    assert seen == [((8, 9, 3), "uint8", True), ((3, 8, 9), "float32", True)]


def test_steps_around_a_callable_give_the_right_pixels():
    files = photos(5)
    transform = T.Compose([T.Resize((20, 30)), np.invert, T.CenterCrop(10), T.ToImage()])
    expected = [255 - pillow_resize(pillow_decode(file), 20, 30)[5:15, 10:20] for file in files]
    assert_array_equal(load_images(files, transform), np.transpose(expected, (0, 3, 1, 2)))


def test_a_callable_may_keep_and_change_its_argument():
    kept = []

    def blacken(image):
        kept.append(image)
        image[0] = 0
        return image

    stored = np.stack([picture(6, 6, seed) for seed in range(4)])
    original = stored.copy()
    result = load_images(stored, blacken, threads=1)
    assert_array_equal(stored, original)
    assert_array_equal(kept, result)
    assert not result[:, 0].any()


def test_rng_is_seeded_by_sample_and_place():
    def noise(image, rng):
        return np.concatenate([image, rng.integers(0, 256, (1, 8, 1), np.uint8)])

    stored = np.zeros((20, 1, 8, 1), np.uint8)
    transform = T.Compose([noise, noise])
    first = load_images(stored, transform, threads=1)
    assert_array_equal(load_images(stored, transform, threads=3), first)
    assert len(np.unique(first[:, 1:].reshape(40, 8), axis=0)) == 40
    assert not np.array_equal(load_images(stored, transform, seed=1), first)


def test_pil_hands_over_a_pillow_image():
    image = picture(12, 14)
    assert_array_equal(T.PIL(ImageOps.equalize)(image), ImageOps.equalize(Image.fromarray(image)))
    with pytest.raises(TypeError, match="before ToTensor"):
        T.Compose([T.ToTensor(), T.PIL(ImageOps.equalize)])(image)


def test_results_stack_where_their_shapes_agree():
    files = photos(4)
    assert load_images(files, lambda image: image[:8, :8] / 255).dtype == np.float32
    assert load_images(files, lambda image: image[:8, :8, 0]).shape == (4, 8, 8, 1)
    for result, file in zip(load_images(files, lambda image: image), files, strict=True):
        assert_array_equal(result, pillow_decode(file))


@pytest.mark.parametrize("on_error", ["raise", "skip", "replace"])
@pytest.mark.parametrize("kind", [ZeroDivisionError, stoker.BadSampleError, SystemExit])
def test_a_callables_exception_is_never_a_bad_sample(on_error, kind):
    def fail(image):
        raise kind("mine")

    with pytest.raises(kind, match="mine") as caught:
        load_images(photos(3), fail, on_error=on_error)
    assert "sample '0'" in caught.value.__notes__[0]
    assert caught.traceback[-1].name == "fail"


@pytest.mark.parametrize(
    ("result", "message"),
    [(None, "NoneType"), (np.zeros(3), r"\(3,\)"), (np.zeros((2, 2), int), "int64")],
)
def test_a_result_that_is_no_image_is_named(result, message):
    with pytest.raises((TypeError, ValueError), match=message):
        load_images(photos(2), lambda image: result)


def test_a_callable_may_use_stoker():
    files = photos(6)
    result = load_images(files, lambda image: T.Resize((5, 6))(image))
    assert_array_equal(result, [pillow_resize(pillow_decode(file), 5, 6) for file in files])


def test_an_overridden_call_is_not_silently_dropped():
    class Mine(T.Resize):
        def __call__(self, image):
            return 255 - super().__call__(image)

    with pytest.raises(TypeError, match="Mine overrides __call__"):
        T.Compose([Mine(8)])


def test_stop_iteration_in_a_callable_does_not_end_the_epoch_quietly():
    with pytest.raises(RuntimeError) as caught:
        load_images(photos(2), lambda image: next(iter(())))
    assert isinstance(caught.value.__cause__, StopIteration)


def test_a_transform_inside_a_callable_draws_for_each_sample_and_call():
    crop = T.RandomCrop(2)
    stored = np.broadcast_to(picture(200, 200), (20, 200, 200, 3))
    twice = lambda image: np.concatenate([crop(image), crop(image)])  # noqa: E731
    result = load_images(stored, twice, threads=1)
    assert len(np.unique(result.reshape(40, -1), axis=0)) == 40
    assert_array_equal(load_images(stored, twice, threads=3), result)
