"""Batches of data and options that seldom meet."""

import copy
import pickle

import numpy as np

import stoker
from samples import encode, photos, picture, pillow_decode
from stoker import transforms as T


def only_batch(data, **options):
    with stoker.Loader(data, len(data), **options) as loader:
        (batch,) = loader
    return batch


def test_masks_are_cut_with_their_images_after_a_bad_sample():
    levels = np.array([10, 20, 30, 40], np.uint8)
    masks = np.ones((4, 24, 32), np.uint8) * levels[:, None, None]
    files = [encode(np.stack([mask] * 3, axis=2), "PNG") for mask in masks]
    files[1] = files[1][:50]
    images, cut = only_batch(
        stoker.open({"image": files, "mask": masks}),
        fields=("image", "mask"),
        targets={"mask": "mask"},
        transform=T.CenterCrop((24, 32)),
        batch_transform=T.CutMix(alpha=50, labels_getter=None),
        on_error="skip",
    )
    assert np.array_equal(cut, images[..., 0])
    assert [np.unique(mask).tolist() for mask in cut] == [[10, 40], [10, 30], [30, 40]]


def test_labels_to_mix_are_found_by_their_name():
    columns = {"image": np.zeros((3, 4, 4, 3), np.uint8), "age": [7, 8, 9], "fine_label": [2, 0, 1]}
    mixer = T.RandomApply([T.MixUp(num_classes=3)], 0)
    batch = only_batch(stoker.open(columns), batch_transform=mixer)
    assert batch["age"].tolist() == [7, 8, 9]
    assert np.array_equal(batch["fine_label"], np.eye(3)[[2, 0, 1]])


def test_a_substitute_of_another_size_makes_the_batch_a_list():
    good = [encode(picture(side, side, side), "PNG") for side in (8, 8, 9)]
    data = stoker.open({"image": [good[0], b"junk", good[2]]})
    options = {"fields": ("image", "index"), "transform": np.copy, "on_error": "replace"}
    with stoker.Loader(data, 2, **options) as loader:
        batches = [next(iter(loader)) for _ in range(20)]
    assert {type(images) for images, _ in batches} == {np.ndarray, list}
    for images, indices in batches:
        for image, index in zip(images, indices, strict=True):
            assert np.array_equal(image, pillow_decode(good[index]))


def test_a_sample_without_keypoints():
    columns = {"image": np.zeros((2, 6, 8, 3), np.uint8), "points": [[], [[1, 2]]]}
    _, points = only_batch(
        stoker.open(columns),
        fields=("image", "points"),
        targets={"points": "keypoints"},
        transform=T.Pad((3, 1)),
    )
    assert points[0].shape == (0, 2)
    assert points[1].tolist() == [[4, 3]]


def test_a_dtype_for_masks_alone_leaves_the_image():
    images = np.stack([picture(6, 8, seed) for seed in range(2)])
    data = stoker.open({"image": images, "mask": images[..., 0]})
    batch = only_batch(data, targets={"mask": "mask"}, transform=T.ToDtype({"mask": "int64"}))
    assert (batch["image"].dtype, batch["mask"].dtype) == (np.uint8, np.int64)
    assert np.array_equal(batch["image"], images)
    assert np.array_equal(batch["mask"], images[..., 0])


def test_a_map_may_use_a_picture_as_its_bytes():
    (file,) = photos(1)

    def uses(value):
        copies = pickle.loads(pickle.dumps(value)), bytes(copy.deepcopy(value))
        found = b"JFIF" in value, b"absent" in value, value == file, value == 1, bool(value)
        return [*copies, *found, value + b"!", value[2:9], len(value), hash(value), value.hex()]

    batch = only_batch(
        stoker.open({"image": [file]}),
        fields=("text",),
        map=lambda sample: {"text": repr(uses(sample["image"]))},
    )
    assert batch == ([repr(uses(file))],)


def test_explain_names_targets_and_the_epochs_length():
    data = stoker.open(
        {"image": np.zeros((2, 6, 8, 3), np.uint8), "seg": np.zeros((2, 6, 8), "u1")}
    )
    lines = stoker.Loader(data, 2, targets={"seg": "mask"}, samples_per_epoch=5000).explain()
    assert "target: seg, as mask" in lines.splitlines()
    assert "5,000 samples an epoch" in lines
