"""What a new user is likely to try first, and is told."""

import pytest

import stoker
from archives import column, picture, write_files
from stoker import transforms as T

pytestmark = pytest.mark.filterwarnings("error")


def folder(root, *names):
    return write_files(root, dict.fromkeys(names, picture(0)))


@pytest.mark.parametrize(
    ("classes", "advice"),
    [
        (["train", "val"], r"splits, open one, such as .*/train$"),
        (["Testing", "Training", "extra"], "splits, open one"),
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
