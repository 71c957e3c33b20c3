"""Folders whose files are paired by name."""

import gzip
import os
import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from loading import first_batch
from samples import encode, picture
from stoker import transforms as T


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """Writes files that hold their own paths, and opens columns of them."""
    monkeypatch.chdir(tmp_path)

    def open_files(paths, unpaired="raise", **columns):
        for path in paths.split():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(path)
        return stoker.open(columns or {"a": "a", "b": "b/"}, unpaired=unpaired)

    return open_files


def pairs(data):
    return {sample["key"]: f"{sample['a']} {sample['b']}" for sample in data}


@pytest.mark.parametrize(
    ("expected", "columns"),
    [
        ({"x/1": "a/x/1.txt b/x/1.TEXT", "y/1": "a/y/1.text b/y/1.txt"}, {}),
        ({"1": "a/1.txt b/1_mask.txt", "10": "a/10.txt b/10_mask.txt"}, {}),
        ({"u_19": "a/u_19_leftImg8bit.txt b/u_19_gtFine_labelIds.txt"}, {}),
        ({"10": "a/10L.txt b/10Mask.txt", "20": "a/20L.txt b/20Mask.txt"}, {}),
        ({"c_1": "a/c_1_0000.txt b/c_1.txt", "c_2": "a/c_2_0000.txt b/c_2.txt"}, {}),
        ({"v1.2": "a/v1.2.txt b/v1.2.jpg.txt", "v1.3": "a/v1.3.txt b/v1.3.png.txt"}, {}),
        ({"1": "1.txt 1_mask.txt", "2": "2.txt 2_mask.txt"}, {"a": "*.txt", "b": "*_mask.txt"}),
        ({"1": "d/1.txt d/1_m.txt", "2": "d/2.txt d/2_m.txt"}, {"a": "d", "b": "d/*_m.*"}),
        ({"7": "7_10.txt 7_11.txt", "8": "8_10.txt 8_11.txt"}, {"a": "*_10.txt", "b": "*_11.txt"}),
        ({"1": "img1.txt seg_1.txt", "2": "img2.txt seg_2.txt"}, {"a": "img*", "b": "seg_*.txt"}),
        (
            {"p": "p/ct.txt p/seg.txt", "q": "q/ct.txt q/seg.txt"},
            {"a": "*/ct.txt", "b": "*/seg.txt"},
        ),
        ({"p": "p/ct.txt p/seg.txt", "q": "q/ct.txt q/seg.txt"}, {"a": "*/ct.*", "b": "*/seg.*"}),
        ({"p/1": "p/i/1.txt p/m/1.txt", "q/1": "q/i/1.txt q/m/1.txt"}, {"a": "*/i", "b": "*/m/"}),
        ({"p/q/1": "p/q/i/1.txt p/q/m/1.txt"}, {"a": "**/i/*.txt", "b": "**/m/*.txt"}),
        ({"p/q/1": "p/q/i/1.txt p/q/m/1.txt"}, {"a": "**/i", "b": "**/m/"}),
        ({"p/1": "a/p/1.txt b/p/1.txt", "q/1": "a/q/1.txt b/q/1.txt"}, {"a": "a/{p,q}", "b": "b"}),
    ],
)
def test_names_pair(opened, expected, columns):
    assert pairs(opened(" ".join(expected.values()), **columns)) == expected


def test_more_images_than_masks(opened):
    files = "a/09.txt a/10.txt a/11.txt a/20.txt a/21.txt b/10_m.txt b/20_m.txt"
    with pytest.raises(ValueError, match=r"3 of the 5 files of 'a'.*'b': 09.txt.*unpaired=.skip"):
        opened(files)
    data = opened(f"{files} b/30_m.txt b/._10_m.txt b/.DS_Store b/Thumbs.db", "skip")
    assert pairs(data) == {"10": "a/10.txt b/10_m.txt", "20": "a/20.txt b/20_m.txt"}
    assert data.ignored == {"txt": 4, "db": 1}


def test_a_pattern_picks_among_a_samples_files(opened):
    kinds = ("left.txt", "gt_color.txt", "gt_ids.txt", "gt_polygons.json")
    files = [f"{'ba'[kind == kinds[0]]}/{c}/{c}_19_{kind}" for c in "uv" for kind in kinds]
    with pytest.raises(ValueError, match=r"'b' has u/u_19_gt_color.txt.*with a pattern"):
        opened(" ".join(files), "skip")
    data = opened("", a="a", b="b/*/*_ids.txt")
    assert pairs(data)["v/v_19"] == "a/v/v_19_left.txt b/v/v_19_gt_ids.txt"


@pytest.mark.parametrize(
    ("files", "columns", "error", "words"),
    [
        ("a/1.txt a/2.txt b/3.txt b/4.txt", {}, ValueError, "no name is in every column"),
        ("a/x_1.txt a/y_1.txt b/x_2.txt b/y_2.txt", {}, ValueError, "no name"),
        ("a/x1.txt a/y1.txt b/x2.txt b/y2.txt", {}, ValueError, "no name"),
        ("a/cat.txt b/dog.txt", {}, ValueError, "no name"),
        ("a/x_cat.txt a/y_cat.txt b/x/cat.txt b/y/cat.txt", {}, ValueError, "no name"),
        ("a/train/1.txt b/val/1.txt", {}, ValueError, "no name"),
        ("a/1.txt b/1.png b/1.gif", {}, ValueError, r"1.gif and 1.png.*\*\.png"),
        ("a/1.txt b/1.png b/1.json", {}, ValueError, "like 1.json or like 1.png"),
        ("a/1.txt", {"a": "a", "b": "a/*"}, ValueError, "both take"),
        ("a/1.txt", {"image": "a"}, FileNotFoundError, r"no pictures.*1 \.txt"),
        ("a/1.txt", {"a": "a", "b": [1]}, TypeError, "no names to be paired by"),
        ("a/1.txt", {"a": "a/1.txt"}, ValueError, "the one file"),
        ("a/1.txt", {"key": "a"}, ValueError, "not 'key'"),
        ("a/1.txt", {}, FileNotFoundError, "b/ does not exist"),
    ],
)
def test_nothing_is_paired_by_guess(opened, files, columns, error, words):
    with pytest.raises(error, match=words):
        opened(files, "skip", **columns)


def test_each_kind_of_file_is_read(tmp_path):
    names = ("image", "mask", "depth", "boxes", "caption", "xml")
    folders = {name: tmp_path / name for name in names}
    for folder in folders.values():
        folder.mkdir()
    mask = picture(8, 10, channels=1)[:, :, 0] % 5
    for number, format in enumerate(("JPEG", "PNG")):
        (folders["image"] / f"{number}.{format}").write_bytes(encode(picture(8, 10), format))
        (folders["mask"] / f"{number}_mask.png").write_bytes(encode(mask + number, "PNG"))
        np.save(folders["depth"] / f"{number}.npy", mask / 2)
        (folders["boxes"] / f"{number}.json.gz").write_bytes(gzip.compress(b"[[1, 2, 3, 4]]"))
        (folders["caption"] / f"{number}.txt").write_text(f"number {number}")
        (folders["xml"] / f"{number}.xml").write_text("<a/>")
    data = stoker.open(folders)
    assert_array_equal(data[1]["mask"], mask + 1, strict=True)
    targets = {"depth": "mask", "boxes": "boxes"}
    batch = first_batch(data, 2, transform=T.RandomHorizontalFlip(1), targets=targets)
    assert_array_equal(batch["mask"], [mask[:, ::-1], mask[:, ::-1] + 1])
    assert_array_equal(batch["depth"][0], mask[:, ::-1] / 2)
    assert batch["boxes"][0].tolist() == [[7, 2, 9, 4]]
    assert (batch["caption"][1], bytes(batch["xml"][1])) == ("number 1", b"<a/>")


def test_listings_are_cached_and_the_data_can_move(opened, monkeypatch):
    columns = {"a": "here/a", "b": "here/b"}
    state = stoker.Loader(opened("here/a/1.txt here/b/1.txt", **columns), 1).state_dict()
    with monkeypatch.context() as patch:
        patch.delattr(os, "scandir")
        assert len(stoker.open(columns)) == 1
    shutil.copytree("here", "there")
    stoker.Loader(stoker.open({"b": "there/b", "a": "there/a"}), 1).load_state_dict(state)
    grown = opened("here/a/x/2.txt here/b/x/2.txt", **columns)
    assert list(pairs(grown)) == ["1", "x/2"]
    with pytest.raises(ValueError, match="the same data"):
        stoker.Loader(grown, 1).load_state_dict(state)
