"""Arguments and data that are refused, with a message that names the fault."""

import gzip

import numpy as np
import pytest

import stoker
from samples import photos, write_shard
from stoker import transforms as T

IMAGES = np.zeros((2, 6, 8, 3), np.uint8)
BOXES = [np.array([[0, 0, 2, 2]], np.float32)] * 2
CLIP = stoker.Clip(2, start="center")


def opened(**columns):
    return stoker.open({"image": IMAGES, **columns})


def load(data=None, **options):
    with stoker.Loader(opened(label=[0, 1]) if data is None else data, 2, **options) as loader:
        return list(loader)


def with_target(kind, values):
    return load(opened(boxes=BOXES, other=values), targets={"boxes": "boxes", "other": kind})


def restore(state):
    stoker.Loader(opened(), 2).load_state_dict(state)


REFUSED = [
    (lambda: stoker.Loader([1, 2], 2), TypeError, "must come from stoker.open"),
    (lambda: load(opened().subset([])), ValueError, "has no samples"),
    (lambda: load(fields=()), ValueError, "must name a field"),
    (lambda: load(fields=("label",), dtype="float32"), ValueError, "dtype= is for the image"),
    (lambda: load(max_bad_share="1%"), TypeError, "max_bad_share must be a number"),
    (lambda: load(clip=16), TypeError, "clip must be like"),
    (lambda: restore("state.json"), TypeError, "the dict from state_dict"),
    (lambda: restore({"version": 99}), ValueError, "version 99; upgrade"),
    (lambda: opened()[-3], IndexError, "no sample -3 among 2"),
    (lambda: opened().subset([0.5]), TypeError, "list of integers or a mask of 2"),
    (lambda: opened(label=np.eye(2)).split([1], stratify=True), ValueError, "one label a sample"),
    (lambda: stoker.mix([]), ValueError, "at least one dataset"),
    (lambda: stoker.decode("a\0.jpg"), ValueError, "NUL"),
    (lambda: load(targets=["label"]), TypeError, "targets must be a dict"),
    (lambda: load(targets={"image": "mask"}), ValueError, "cannot be its own target"),
    (lambda: with_target("boxes", BOXES), ValueError, "only one field can be the boxes"),
    (lambda: with_target("keypoints", [[[1]], [[1, 2]]]), ValueError, "row 0 .* keypoints must"),
    (lambda: with_target("keypoints", [[[1, 2]], [[1, 2, 1]]]), ValueError, "differ in shape"),
    (lambda: with_target("mask", [[[2**40]], [[1, 2]]]), ValueError, "do not fit int32"),
    (lambda: with_target("mask", [[1], [1, 2]]), ValueError, "a height and a width"),
    (lambda: with_target("masks", [[[1]], [[1, 2]]]), ValueError, r"\(boxes, height, width\)"),
    (lambda: T.Resize((4, 4), max_size=8), ValueError, "needs size to be one number"),
    (lambda: T.Resize(4)(np.zeros(5, np.uint8)), ValueError, "2 or 3 axes"),
    (lambda: T.MixUp()(IMAGES, np.arange(2)), ValueError, "only be mixed with num_classes"),
    (lambda: T.MixUp()(IMAGES, [0]), ValueError, "a label for each"),
    (lambda: T.Resize(4)(np.zeros((5, 5), np.int64)), TypeError, "uint16 or float, not int64"),
    (lambda: T.Affine(scale=(0, 1)), ValueError, "scale must be above 0"),
    (lambda: T.RandomIoUCrop(sampler_options=[]), ValueError, "must hold a number"),
    (lambda: load(distributed=False, rank=0, world_size=2), ValueError, "contradicts"),
    (lambda: stoker.mix([opened()], part_field=1), TypeError, "part_field must be"),
    (lambda: with_target("keypoints", ["a", "b"]), ValueError, "of numbers, not 'a'"),
    (lambda: with_target("mask", [[["a"]], [["a", "b"]]]), ValueError, "lists of numbers"),
    (lambda: with_target("mask", [[[1], [1, 2]], [[1]]]), ValueError, "rows differ in length"),
    (lambda: opened(deep=np.zeros((2,) + (1,) * 9)), ValueError, "10 axes, and the limit"),
    (lambda: stoker.open({"x": [1]}, layout="folders"), ValueError, "not for a dict"),
    (lambda: stoker.open("a.tar", stream=True, io="mmap"), ValueError, "not go with stream"),
    (lambda: stoker.open("s3://a/b.tar", storage_options="key"), TypeError, "a dict, not str"),
    (lambda: load(opened(video=[1, 2]), clip=CLIP), ValueError, "a video in every sample"),
    (lambda: stoker.ClassLabel([1, 2]), TypeError, "the classes' names"),
    (lambda: stoker.Image("png", quality=90), ValueError, "quality goes with"),
    (lambda: stoker.create("", {"x": stoker.Text()}), ValueError, "this one is empty"),
]


@pytest.mark.parametrize(("attempt", "kind", "message"), REFUSED, ids=[row[2] for row in REFUSED])
def test_mistakes(attempt, kind, message):
    with pytest.raises(kind, match=message):
        attempt()


def test_a_transform_does_not_guess_between_two_pictures(tmp_path):
    (file,) = photos(1)
    data = stoker.open(write_shard(tmp_path / "a.tar", {"0": {"a.jpg": file, "b.jpg": file}}))
    with pytest.raises(ValueError, match=r"could be for 'a\.jpg' or for 'b\.jpg'"):
        load(data, fields=("a.jpg", "b.jpg"), transform=T.Resize(8))


def test_a_member_may_unpack_to_max_bytes_and_no_more(tmp_path):
    text = b"a" * 5000
    data = stoker.open(write_shard(tmp_path / "a.tar", {"0": {"txt.gz": gzip.compress(text)}}))
    assert load(data, fields=("txt.gz",), max_bytes=5000) == [([text.decode()],)]
    with pytest.raises(stoker.BadSampleError, match="unpacks to more than max_bytes=4999"):
        load(data, fields=("txt.gz",), max_bytes=4999)


def test_replacing_gives_up_if_every_substitute_is_bad():
    data = stoker.open({"image": [file[:200] for file in photos(2)]})
    with pytest.raises(stoker.BadSampleError, match="100 substitutes in a row"):
        load(data, on_error="replace", max_bad_share=1)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.parquet", {"layout": "folders"}, "not for tables"),
        ("a.jpg", {"layout": "webdataset"}, "these are picture files"),
        ("a.tar", {"unpaired": "skip"}, "unpaired= is for"),
        ("a.tar", {"layout": "folders", "stream": True}, "does not go with stream"),
        ("a.zarr.zip", {}, "unzip it"),
    ],
)
def test_a_file_with_the_wrong_options_or_of_the_wrong_kind(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        stoker.open(write_shard(tmp_path / name, {"0": {"txt": b"a"}}), **options)


def test_the_label_is_not_guessed_between_two_classes(tmp_path):
    data = stoker.open(write_shard(tmp_path / "a.tar", {"0": {"a.cls": b"1", "b.cls": b"2"}}))
    with pytest.raises(ValueError, match="could each be the label"):
        load(data, fields=("label",))
