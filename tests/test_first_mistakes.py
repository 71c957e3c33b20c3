"""What a new user is likely to try first, and is told."""

import math

import numpy as np
import pytest

import stoker
from archives import column, picture, write_files, write_tar
from stoker import transforms as T

pytestmark = pytest.mark.filterwarnings("error")


def folder(root, *names):
    return write_files(root, dict.fromkeys(names, picture(0)))


@pytest.mark.parametrize(
    ("classes", "advice"),
    [
        (["train", "val"], r"splits, open one, such as .*/train$"),
        (["Testing", "Training", "extra"], "splits, open one"),
        (["seg_pred", "seg_test", "seg_train"], "splits, open one"),
        (["test_images", "train_images"], "splits, open one"),
        (["testA", "testB", "trainA", "trainB"], "splits, open one"),
        (["images"], "every label is 0, because the only subfolder is images"),
        (["val2017"], "every label is 0"),
        (["images", "masks"], r"open \{'image': '.*/images', 'mask': '.*/masks'\}"),
        (["JPEGImages", "SegmentationClass"], "to pair images with masks"),
    ],
)
def test_a_folder_above_the_data(tmp_path, classes, advice):
    with pytest.warns(UserWarning, match=advice):
        data = stoker.open(folder(tmp_path, *(f"{name}/a.png" for name in classes)))
    assert data.classes == classes


def test_classes_that_only_sound_like_those(tmp_path):
    assert len(stoker.open(folder(tmp_path, "train/a.png", "mask/a.png", "bus/a.png"))) == 3


@pytest.mark.parametrize("classes", ["bullet_train test_tube", "contest constrain", "good"])
def test_ordinary_classes_raise_no_doubt(tmp_path, classes):
    names = [f"{name}/a.png" for name in classes.split()]
    shard = write_tar(tmp_path / "a.tar", dict.fromkeys(names, picture(0)))
    for source in (folder(tmp_path / "root", *names), shard):
        assert stoker.open(source).classes == sorted(classes.split())


def test_a_folder_that_only_wraps_the_classes(tmp_path):
    folder(tmp_path, "scenes/forest/a.png", "scenes/sea/a.png")
    with pytest.warns(UserWarning, match="every label is 0.*scenes; if the folders inside it"):
        assert column(stoker.open(tmp_path), "label") == [0, 0]
    assert column(stoker.open(tmp_path / "scenes"), "label") == [0, 1]


def test_the_classes_of_several_folders_are_judged_together(tmp_path):
    folder(tmp_path, "tiny/cat/images/a.png", "tiny/dog/images/a.png")
    with pytest.warns(UserWarning, match="every label is 0") as caught:
        stoker.open(tmp_path / "tiny/*")
    assert len(caught) == 1
    folder(tmp_path, "parts/1/cat/x/a.png", "parts/1/cat/y/a.png", "parts/2/dog/x/a.png")
    assert column(stoker.open(tmp_path / "parts/*"), "label") == [0, 0, 1]


@pytest.mark.parametrize(
    ("classes", "advice"),
    [
        (["test", "train"], "splits, make an archive of each"),
        (["cars_test", "cars_train"], "splits, make an archive of each"),
        (["images", "masks"], "to pair images with masks"),
        (["jpg"], "every label is 0"),
        (["val"], "every label is 0"),
    ],
)
def test_an_archive_of_folders_that_are_no_classes(tmp_path, classes, advice):
    shard = write_tar(tmp_path / "a.tar", {f"set/{name}/a.png": picture(0) for name in classes})
    for _ in ("indexed", "cached"):
        with pytest.warns(UserWarning, match=advice):
            assert stoker.open(shard).classes == classes
    assert stoker.open(shard, layout="folders").classes == classes


@pytest.mark.parametrize(
    ("labels", "advice", "numbers"),
    [
        ([1, 0, math.nan, 2, math.nan], "row 2 is NaN", [1, 0, math.nan, 2, math.nan]),
        (["dog", "", "cat"], "row 1 is empty", [2, 0, 1]),
        (list(map(str, range(11))), "'10' becomes 2", [0, 1, *range(3, 11), 2]),
    ],
)
def test_labels_from_a_csv_file(labels, advice, numbers):
    with pytest.warns(UserWarning, match=advice):
        data = stoker.open({"label": labels})
    np.testing.assert_array_equal(column(data, "label"), numbers)


@pytest.mark.parametrize(
    "labels", [[0.5, math.inf], [[1, math.nan], [0, 1]], ["1", "0", "2"], ["10115", "2000"]]
)
def test_ordinary_labels_raise_no_doubt(labels):
    assert len(stoker.open({"label": labels})) == len(labels)


@pytest.mark.parametrize("name", [".trashed-1700000000-a.png", ".thumbnails/a.png"])
def test_a_phones_leftovers(tmp_path, name):
    folder(tmp_path, "cat/a.png", f"cat/{name}")
    for _ in ("listed", "cached"):
        with pytest.warns(UserWarning, match=rf"hidden files \({name[:8]}"):
            assert len(stoker.open(tmp_path)) == 2


def test_captions_beside_the_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path / "photos", {"a.png": picture(0), "a.txt": b"a cat"})
    with pytest.raises(ValueError, match="paired by name") as raised:
        stoker.Loader(stoker.open("photos"), 1, fields=("image", "txt"))
    advice = str(raised.value).partition("as in ")[2].partition(";")[0]
    assert column(eval(advice), "txt") == ["a cat"]


def test_a_broken_file():
    with pytest.raises(stoker.BadSampleError) as raised:
        list(stoker.Loader(stoker.open({"image": [b"broken"]}), 1))
    assert 'on_error="skip"' in raised.value.__notes__[0]


def test_a_forgotten_compose():
    data, steps = stoker.open({"image": [picture(0)]}), [T.Resize(4), T.ToTensor()]
    with pytest.warns(UserWarning, match="2 views .* in a Compose"):
        stoker.Loader(data, 1, transform=steps)
    for views in ([T.Compose(steps), T.ToTensor()], [T.ToTensor()] * 2, steps[:1] * 2):
        stoker.Loader(data, 1, transform=views)


def test_one_fraction():
    with pytest.raises(TypeError, match=r"as in \[0.8, 0.2\]"):
        stoker.open({"x": [1, 2]}).split(0.8)


def test_a_url_of_hugging_face():
    with pytest.raises(ValueError, match="hf download"):
        stoker.open("hf://datasets/ethz/food101/data/train-*.parquet")
