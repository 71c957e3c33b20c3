"""What holds for every transform, and for any chain of them."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from references import EXAMPLES, name_of, runs_natively
from samples import MEAN, STD, encode, picture, pillow_decode, run_python
from stoker import transforms as T

# These change nothing that a picture could show, or are shown in another way.
UNSHOWN = {
    *("Transform", "Compose", "RandomApply", "RandomChoice", "RandomOrder", "Lambda", "PIL"),
    *("ToTensor", "ToImage", "ToDtype", "PILToTensor", "ConvertImageDtype", "ToPureTensor"),
    *("Normalize", "RGB", "D4", "RandomIoUCrop", "SanitizeBoundingBoxes", "MixUp", "CutMix"),
}


def test_the_gallery_shows_every_transform():
    kinds = {name for name, kind in inspect.getmembers(T, inspect.isclass)}
    shown = {type(each).__name__ for each in EXAMPLES}
    assert kinds - shown - UNSHOWN == {"InterpolationMode", "AutoAugmentPolicy"}


@pytest.mark.parametrize("transform", EXAMPLES, ids=name_of)
def test_each_is_native_repeatable_and_leaves_its_input(transform):
    image = picture(110, 130) // 2
    given = image.copy()
    results = [transform(given, seed) for seed in range(3)]
    assert_array_equal(given, image)
    assert any(not np.array_equal(result, image) for result in results)
    assert runs_natively(transform)
    upside_down = image[::-1].copy()[::-1]
    assert_array_equal(pickle.loads(pickle.dumps(transform))(upside_down, 2), results[2])


def chains(count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        steps = [T.RandomCrop((101, 107), pad_if_needed=True)]
        for index in rng.choice(len(EXAMPLES), 4):
            steps += [EXAMPLES[index], T.RGB(), T.RandomCrop((101, 107), pad_if_needed=True)]
        yield [*steps, T.RandomCrop((40, 67)), T.ToTensor(), T.Normalize(MEAN, STD)]


def test_a_chain_from_a_jpeg_equals_its_steps_one_by_one():
    """Merged tables and narrowed work must change no bit. A Python step forbids both."""
    file = encode(picture(150, 170))
    stored, decoded = (stoker.open({"image": [value]}) for value in (file, pillow_decode(file)))
    for steps in chains(60):
        batches = []
        for data, between in ((stored, T.ToPureTensor()), (decoded, np.copy)):
            transform = T.Compose(each for step in steps for each in (step, between))
            with stoker.Loader(data, 1, transform=transform, threads=1) as loader:
                batches.append(next(iter(loader))["image"])
        assert_array_equal(*batches, err_msg=repr(steps))


def checksums():
    image = picture(110, 130)
    inputs = (image, image.astype(np.float32) / 255, image * np.uint16(257))
    sums = []
    for transform in EXAMPLES:
        for given in inputs:
            try:
                sums.append(stoker._core.checksum(transform(given, 5).tobytes()))
            except ValueError:
                assert given is not image
    return sums


def test_no_transform_depends_on_the_simd_level(monkeypatch):
    expected = checksums()
    monkeypatch.setenv("STOKER_SIMD", "c")
    assert run_python("import test_chains; print(test_chains.checksums())") == f"{expected}\n"
