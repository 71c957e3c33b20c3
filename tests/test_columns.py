"""Dicts of arrays, paths and labels."""

import tracemalloc

import numpy as np
import pytest

import stoker
from archives import column, picture, shades, write_files
from stoker import transforms as T


def pixels(shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def one_batch(data, *fields, **options):
    with stoker.Loader(data, len(data), fields=fields, **options) as loader:
        (batch,) = loader
    return batch


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("shape", [(4, 6, 5), (4, 6, 5, 3), (4, 6, 5, 7)])
def test_an_array_can_be_the_image(shape, dtype):
    array = pixels(shape, dtype)[::-1]
    data = stoker.open({"image": array})
    (images,) = one_batch(data, "image", transform=T.RandomHorizontalFlip(1), mode="unchanged")
    np.testing.assert_array_equal(images, array.reshape(4, 6, 5, -1)[:, :, ::-1], strict=True)


def test_a_memmap_is_not_copied(tmp_path):
    shape = (100_000, 128, 128, 3)
    array = np.lib.format.open_memmap(tmp_path / "a.npy", "w+", np.uint8, shape)
    array[77_777] = 9
    tracemalloc.start()
    data = stoker.open({"image": array, "corner": array[:, :2, 0]})
    sample = data[77_777]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (sample["image"] == 9).all()
    assert sample["corner"].tolist() == [[9] * 3] * 2
    assert peak < 10_000_000


@pytest.mark.parametrize(
    ("array", "advice"),
    [
        (pixels((2, 3, 8, 8)), r"transpose\(0, 2, 3, 1\)"),
        (pixels((2, 8, 8, 3), np.float64), "float64; convert it"),
        (pixels((2, 64)), "reshape"),
        (list(pixels((2, 3, 8, 8))), r"transpose\(1, 2, 0\)"),
    ],
)
def test_other_arrays_pass_through_until_a_transform_needs_them(array, advice):
    data = stoker.open({"image": array})
    np.testing.assert_array_equal(one_batch(data, "image")[0], array)
    with pytest.raises(ValueError, match=advice):
        one_batch(data, "image", transform=T.Resize(4))


@pytest.mark.parametrize("convert", [list, np.array, lambda paths: list(map(str, paths))])
def test_paths_and_named_labels(tmp_path, convert):
    files = {"x/0.png": picture(0), "y/no-suffix": picture(1), "x/2.png": picture(2)}
    write_files(tmp_path, files)
    paths = convert([tmp_path / name for name in files])
    data = stoker.open({"image": paths, "label": convert(["dog", "cat", "dog"])})
    assert (shades(data), column(data, "key")) == ([0, 1, 2], list(files))
    assert (list(data.classes), column(data, "label")) == (["cat", "dog"], [1, 0, 1])


def test_other_columns_of_paths_are_read_by_kind(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"m.png": picture(4), "a.json": b"[1]", "a.x": b"raw"}))
    columns = {"mask": ["m.png"], "meta": ["a.json"], "raw": [tmp_path / "a.x"], "name": ["b.png"]}
    data = stoker.open(columns)
    monkeypatch.chdir("/")
    sample = data[0]
    assert sample["mask"][0, 0, 0] == 4
    assert (sample["meta"], sample["raw"], sample["name"]) == ([1], b"raw", "b.png")


def test_encoded_pictures():
    assert shades(stoker.open({"image": [picture(3), bytearray(picture(4, "BMP"))]})) == [3, 4]


def test_arrays_of_different_sizes():
    arrays = [pixels((5, 4, 3)), pixels((7, 9, 3))[:, ::2], pixels((6, 6))]
    (images,) = one_batch(stoker.open({"image": arrays}), "image", mode="unchanged")
    for image, array in zip(images, arrays, strict=True):
        np.testing.assert_array_equal(image, np.atleast_3d(array))


def test_lists_become_arrays_where_they_can():
    columns = {
        "label": range(2),
        "hot": [[0.5, 1], [1, 0]],
        "boxes": [[1], [2, 3]],
        "caption": ["a cat", "a" * 5000 + "\0"],
        "key": ["first", "second"],
    }
    labels, hot, boxes, captions, keys = one_batch(stoker.open(columns), *columns)
    assert (labels.dtype, labels.tolist(), hot.tolist()) == (np.int64, [0, 1], columns["hot"])
    assert (boxes, captions, keys) == (columns["boxes"], columns["caption"], columns["key"])


def test_arrays_of_one_shape_become_one():
    hot = np.eye(3, dtype=np.float32)
    data = stoker.open({"label": list(hot), "ragged": [np.ones(size) for size in range(3)]})
    labels, ragged = one_batch(data, "label", "ragged")
    assert isinstance(labels, np.ndarray)
    np.testing.assert_array_equal(labels, hot, strict=True)
    assert list(map(len, ragged)) == [0, 1, 2]


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"image": pixels((3, 4, 4)), "label": [1, 2]}, ValueError, "'image' has 3, 'label' has 2"),
        ({}, ValueError, "no samples"),
        ({"label": []}, ValueError, "no samples"),
        ({"label": ["cat", float("nan")]}, ValueError, "row 1 is nan"),
        ({"label": [1, None, 2]}, ValueError, "row 1 is None; drop such rows"),
        ({"label": np.array([None, 2])}, ValueError, "row 0 is None"),
        ({"label": [np.ones(2), None]}, ValueError, "row 1 is None"),
        ({"index": [1]}, ValueError, "index"),
        ({"label": 3}, TypeError, "'label' must be an array or a list"),
        ({"label": np.zeros(2, ">i4")}, ValueError, "big-endian"),
        ({"image": ["absent.png"]}, FileNotFoundError, "absent.png"),
        ({"image": ["a.png", "s3://bucket/a.png"]}, ValueError, "both URLs and local"),
        ({"image": "folder"}, FileNotFoundError, "folder does not exist"),
    ],
)
def test_bad_columns_are_explained(columns, error, message):
    with pytest.raises(error, match=message):
        stoker.open(columns)


@pytest.mark.full
def test_tensors_are_columns():
    import torch

    array = pixels((3, 5, 5, 3))
    data = stoker.open({"image": torch.from_numpy(array), "label": torch.arange(3)})
    images, labels = one_batch(data, "image", "label")
    np.testing.assert_array_equal(np.stack(images), array)
    assert labels.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "numbers",
    [[2**60 + 1, 2**63 + 1], [[2**60 + 1], [2**63 + 1]], [-1, 2**63 + 1], [0.5, 2**60 + 1]],
    ids=["hashes", "nested", "signed", "among floats"],
)
@pytest.mark.parametrize("mapped", [False, True])
def test_large_integers_are_not_rounded(numbers, mapped):
    data = stoker.open({"id": [0, 1] if mapped else numbers})
    options = {"map": lambda sample: {"id": numbers[sample["index"]]}} if mapped else {}
    (ids,) = one_batch(data, "id", **options)
    assert [np.asarray(each).tolist() for each in ids] == numbers


def test_large_integers_have_the_fingerprint_of_saved_states():
    data = stoker.open({"a": [1, 2**63 + 1], "b": [-1, 2**63 + 1], "key": [1, 2**63 + 1]})
    assert data._fingerprint == "b7e2f90e016ceffea6b61f6a162150ab"
    assert data[1]["key"] == str(2**63 + 1)
