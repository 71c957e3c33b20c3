"""Several views from one decode."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from annotated import scene
from loading import epoch
from samples import encode, labelled_shard, photos, pillow_decode
from stoker import transforms as T


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
def test_views_are_drawn_apart_and_equal_those_of_whole_images(tmp_path, format):
    files = photos(12, 100, 300, format=format)
    large = T.Compose([T.RandomResizedCrop(48), T.RandomHorizontalFlip(), T.ToTensor()])
    small = T.Compose([T.RandomResizedCrop(16, (0.05, 0.2)), lambda image: 255 - image])
    options = {"fields": ("image",), "transform": [large, large, small, small]}
    (((*views,),),) = epoch(stoker.open(labelled_shard(tmp_path / "a.tar", files)), 12, **options)
    assert [view.shape for view in views] == [(12, 3, 48, 48)] * 2 + [(12, 16, 16, 3)] * 2
    assert all((a != b).any() for a, b in zip(views[0], views[1], strict=True))

    decoded = stoker.open({"image": list(map(pillow_decode, files))})
    ((expected,),) = epoch(decoded, 12, **options)
    for view, same in zip(views, expected, strict=True):
        assert_array_equal(view, same)
    ((alone,),) = epoch(decoded, 12, fields=("image",), transform=large)
    assert_array_equal(views[0], alone)


def test_views_share_one_decode(monkeypatch):
    from stoker import _pillow

    calls = []
    decode = _pillow.decode_with_pillow
    monkeypatch.setattr(_pillow, "decode_with_pillow", lambda *a: calls.append(1) or decode(*a))
    data = stoker.open({"image": photos(3, format="PPM"), "label": [4, 5, 6]})
    (batch,) = epoch(data, 3, transform=[T.RandomCrop(8)] * 5)
    assert (len(calls), len(batch["image"]), batch["label"].tolist()) == (3, 5, [4, 5, 6])


def test_each_view_has_its_own_targets():
    sample = scene()
    sample["image"] = encode(sample["image"], "PNG")
    del sample["keypoints"]
    data = stoker.open({name: [value] for name, value in sample.items()})
    views = [T.Pad((0, 0, -70, -48)), T.Pad((-60, 0, 0, 0)), None]
    (batch,) = epoch(data, 1, transform=views, targets={"mask": "mask", "boxes": "boxes"})
    assert [view[0].tolist() for view in batch["labels"]] == [[1], [2, 3], [1, 2, 3]]
    for images, masks in zip(batch["image"], batch["mask"], strict=True):
        assert_array_equal(images[0][:, :, 0], masks[0] * 60)


def test_a_bad_sample_leaves_every_view():
    files = photos(4)
    files[1] = files[1][:-200]
    options = {"transform": [T.CenterCrop(8), T.Resize((4, 4))], "on_error": "skip"}
    (batch,) = epoch(stoker.open({"image": files}), 4, **options)
    assert [view.shape for view in batch["image"]] == [(3, 8, 8, 3), (3, 4, 4, 3)]
    assert batch["index"].tolist() == [0, 2, 3]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"transform": []}, "not 0"),
        ({"transform": [[T.ToImage()]]}, "Compose"),
        ({"transform": [None, None], "draft": True}, "draft"),
    ],
)
def test_impossible_views(options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        stoker.Loader(stoker.open({"image": np.zeros((1, 4, 4), np.uint8)}), 1, **options)
