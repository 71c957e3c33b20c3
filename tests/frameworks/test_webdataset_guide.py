"""The samples and claims of docs/from-webdataset.md, beside the real webdataset package."""

import json
import pickle
import re
from collections import Counter

import numpy as np
import pytest

import manual
import stoker
from samples import REPOSITORY, encode, npy, oriented, photos, picture, write_shard
from stoker import transforms as T

pytestmark = pytest.mark.full

GUIDE = (REPOSITORY / "docs" / "from-webdataset.md").read_text()
SHARDS = "train-{000..001}.tar"
A_SHARD = 10


@pytest.fixture
def wds(tmp_path, monkeypatch):
    """The package, in a folder of shards that it wrote. Each sample has a class of its own."""
    import webdataset

    monkeypatch.chdir(tmp_path)
    with webdataset.ShardWriter("train-%03d.tar", maxcount=A_SHARD, verbose=0) as writer:
        for number, jpeg in enumerate(photos(2 * A_SHARD, 16, 32)):
            note = {"class": 100 + number, "score": number % 3 / 2}
            writer.write({"__key__": f"a.b/{number}", "jpg": jpeg, "cls": number, "json": note})
    return webdataset


def labelled_images(loader):
    return [
        (int(label), image.numpy().tobytes())
        for images, labels in loader
        for image, label in zip(images, labels, strict=True)
    ]


def test_the_samples_agree_pair_by_pair(wds):
    import torch
    from torchvision import transforms

    train = transforms.Compose([transforms.CenterCrop(8), transforms.ToTensor()])
    names, epochs, forms = {"torch": torch, "train": train}, [], set()
    for _ in manual.each_sample("docs/from-webdataset.md", names):
        batches = list(names["loader"])
        epochs.append(labelled_images(batches))
        forms |= {(images.dtype, images.shape[1:], labels.dtype) for images, labels in batches}
    assert forms == {(torch.float32, (3, 8, 8), torch.int64)}
    their_shuffle, our_shuffle, their_choice, our_choice, their_mix, our_mix = epochs

    assert sorted(their_shuffle) == sorted(our_shuffle) != our_shuffle
    assert len(our_shuffle) == 2 * A_SHARD
    assert their_choice == our_choice
    assert [label for label, _ in our_choice] == list(range(102, 120, 3))
    assert len(their_mix) == len(our_mix) == 400
    assert set(their_mix) <= set(our_mix) == set(our_shuffle)
    counts = Counter(label for label, _ in our_mix)
    assert [counts[label] for label in range(2 * A_SHARD)] == [30] * A_SHARD + [10] * A_SHARD
    # Their draws are unseeded and independent: this is 7 standard deviations.
    assert abs(sum(label < A_SHARD for label, _ in their_mix) - 300) < 61


@pytest.mark.parametrize("decoder", ["rgb8", "l8", "rgb", "torchrgb8", "torchrgb"])
def test_the_table_of_decoders(wds, decoder):
    options = re.search(rf'\| `"{decoder}"` \| (?:`(.*?)`)?', GUIDE)[1] or ""
    loader = stoker.Loader(stoker.open(SHARDS), 1, **eval(f"dict({options})", {"T": T}))
    stream = wds.WebDataset(SHARDS, shardshuffle=False).decode(decoder)
    for ours, theirs in zip(loader, stream, strict=True):
        assert (ours["key"], ours["json"]) == ([theirs["__key__"]], [theirs["json"]])
        assert type(ours["image"][0]) is type(theirs["jpg"])
        expected = np.atleast_3d(np.asarray(theirs["jpg"]))
        np.testing.assert_allclose(np.asarray(ours["image"][0]), expected, atol=1e-6, strict=True)


def test_exif_and_other_members(wds):
    members = {
        "jpg": oriented(picture(8, 12), 6),
        "txt": "café".encode(),
        "json": json.dumps([1]).encode(),
        "npy": npy(np.arange(3)),
        "pkl": pickle.dumps({}),
    }
    write_shard("one.tar", {"a": members})
    data = stoker.open("one.tar")
    [theirs] = wds.WebDataset("one.tar", shardshuffle=False).decode("rgb8")
    [ours] = stoker.Loader(data, 1, fields=tuple(members), exif=False)
    for name, [value] in zip(members, ours, strict=True):
        np.testing.assert_array_equal(value, members[name] if name == "pkl" else theirs[name])
    assert theirs["pkl"] == {}
    assert data[0]["jpg"].shape == (12, 8, 3)
    with pytest.raises(ValueError, match="pipe:"):
        stoker.open("pipe:cat one.tar")


def test_skipping_leaves_out_what_a_handler_does(wds):
    good = {"jpg": encode(picture(8, 8)), "cls": b"1"}
    damaged, unlabelled = good | {"jpg": b"no JPEG"}, {"jpg": good["jpg"]}
    write_shard("bad.tar", {"a": good, "b": damaged, "c": unlabelled, "d": good})
    theirs = (
        wds.WebDataset("bad.tar", shardshuffle=False)
        .decode("rgb8", handler=wds.ignore_and_continue)
        .to_tuple("__key__", "jpg", "cls", handler=wds.ignore_and_continue)
    )
    fields = ("key", "image", "label")
    [ours] = stoker.Loader(stoker.open("bad.tar"), 4, fields=fields, on_error="skip")
    assert ours[0] == [key for key, _, _ in theirs] == ["a", "d"]


def test_ranks_share_samples_and_not_shards(wds, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "3")
    theirs, ours = [], []
    for rank in range(3):
        monkeypatch.setenv("RANK", str(rank))
        stream = wds.WebDataset(
            SHARDS, shardshuffle=False, nodesplitter=wds.split_by_node, empty_check=False
        )
        theirs.append([sample["__key__"] for sample in stream])
        loader = stoker.Loader(stoker.open(SHARDS), 4, fields=("key",), distributed=True)
        ours.append([key for (keys,) in loader for key in keys])
    assert list(map(len, theirs)) == [10, 10, 0]
    assert list(map(len, ours)) == [7, 7, 6]
    assert set().union(*ours) == set().union(*theirs)
