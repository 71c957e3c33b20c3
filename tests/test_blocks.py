"""The values of data that is read a block at a time, against the same columns in memory."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from block_data import blocks_of, in_blocks
from command_line import run_json
from far_away import far_away
from samples import encode, write_shard
from stoker import transforms as T

COUNT = 30
RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 255, (COUNT, 12, 14, 3), np.uint8)
LABELS = np.arange(COUNT, dtype=np.int16) % 3
CROP = T.Compose([T.RandomResizedCrop(8), T.RandomHorizontalFlip()])


FILES = [encode(each, "PNG") for each in PIXELS]
BOXES = [[[1.0, 1, 6 + box, 9] for box in range(row % 4)] for row in range(COUNT)]
COLUMNS = {
    "image": FILES,
    "label": LABELS,
    "vector": RANDOM.random((COUNT, 2, 3)),
    "nothing": np.empty((COUNT, 0), np.float32),
    "extra": [{"row": row} for row in range(COUNT)],
}


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        assert_same([ours[name] for name in theirs], list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        assert len(ours) == len(theirs)
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    else:
        assert_array_equal(ours, theirs, strict=True)


def epoch(data, **options):
    with stoker.Loader(data, 8, **{"shuffle": True, "threads": 2, **options}) as loader:
        return list(loader)


def copied(sample):
    return {**sample}


def changed(sample):
    return {**sample, "label": sample["label"] + sample["extra"]["row"] + sample["vector"][0, 0]}


@pytest.mark.parametrize("image", [FILES, PIXELS])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fields": ["extra", "key"]},
        {"transform": [CROP, CROP], "cache": "1MB"},
        {"map": changed, "transform": CROP},
        {"weights": "balanced"},
        {"weights": np.arange(COUNT), "samples_per_epoch": 50},
        {
            "fields": ["image", "label"],
            "transform": T.Compose([CROP, T.ToTensor()]),
            "batch_transform": T.MixUp(num_classes=3),
        },
    ],
)
def test_batches_are_those_of_columns_in_memory(image, options):
    columns = {**COLUMNS, "image": image}
    ours = epoch(in_blocks(columns, [7, 0, 1, 22]), **options)
    assert_same(ours, epoch(stoker.open(columns), **options))


@pytest.mark.parametrize(
    ("name", "target", "values"),
    [
        ("mask", "mask", PIXELS[..., 0]),
        ("mask", "mask", PIXELS[..., 0] > 99),
        ("mask", "mask", PIXELS[..., 0].astype(np.int64)),
        ("mask", "mask", [encode(each, "PNG") for each in PIXELS[..., 0]]),
        ("depth", "image", PIXELS[::-1]),
        ("boxes", "boxes", BOXES),
        ("boxes", "boxes", np.tile([1, 2, 9, 9], (COUNT, 2, 1))),
        ("points", "keypoints", RANDOM.random((COUNT, 5, 2)) * 10),
    ],
)
def test_targets_follow_the_image(name, target, values):
    columns = {"image": FILES, name: values}
    if values is BOXES:
        columns["labels"] = [list(range(len(boxes))) for boxes in BOXES]
    options = {"transform": T.RandomCrop(6), "targets": {name: target}}
    blocked, plain = in_blocks(columns, 7), stoker.open(columns)
    assert_same(epoch(blocked, **options), epoch(plain, **options))
    if not isinstance(values[0], bytes):
        mixes = (stoker.mix([each, plain], labels="numbers") for each in (blocked, plain))
        assert_same(*(epoch(each, **options) for each in mixes))


def test_an_undeclared_mask_is_refused():
    with pytest.raises(ValueError, match="would no longer match"):
        epoch(in_blocks({"image": PIXELS, "seg": PIXELS[..., 0]}, 7), transform=CROP)


def test_single_samples_and_splits():
    data, plain = in_blocks(COLUMNS, 7), stoker.open(COLUMNS)
    assert_same(list(data), list(plain))
    assert len(blocks_of(data).loads) == 5 * len(COLUMNS)
    parts = (each.split([0.5, 0.5], stratify=True) for each in (data, plain))
    assert_same(*([part._indices for part in each] for each in parts))
    assert_same(pickle.loads(pickle.dumps(data))[29], plain[29])


def test_text_is_handed_over_as_it_is():
    texts = ["\ufeffmarked", "", "\u00e9"]
    data = in_blocks({"text": [text.encode() for text in texts]}, 2)
    assert epoch(data, shuffle=False)[0]["text"] == texts


def test_only_the_columns_asked_for_are_loaded():
    data = in_blocks(COLUMNS, 7)
    epoch(data, fields=["label", "extra"])
    assert sorted(blocks_of(data).loads) == [(block, ("label", "extra")) for block in range(5)]
    assert blocks_of(data).threads == {"stoker-blocks"}


def test_a_mix_brings_labels_and_objects_to_one_form(tmp_path):
    ours = in_blocks({**COLUMNS, "label": LABELS - 1}, 7, classes=("dog", "cat"))
    other = {**COLUMNS, "label": ["ant"] * COUNT, "vector": np.zeros((COUNT, 4))}
    mixed = stoker.mix([stoker.open(other), ours])
    assert mixed.classes == ["ant", "cat", "dog"]
    for options in ({}, {"map": copied}):
        (batch,) = stoker.Loader(mixed.subset([0, 30, 31, 32]), 4, **options)
        assert batch["label"].tolist() == [0, -1, 2, 1]
        assert_same(batch["vector"], [np.zeros(4), *COLUMNS["vector"][:3]])
    assert_same(mixed[31]["extra"], {"row": 1})

    members = {str(row): {"png": FILES[row], "cls": b"7"} for row in range(3)}
    shard = stoker.open(write_shard(tmp_path / "a.tar", members))
    ((images, labels),) = stoker.Loader(
        stoker.mix([shard, ours], labels="numbers"), 99, fields=["image", "label"]
    )
    assert labels.tolist() == [7, 7, 7, *(LABELS - 1)]
    assert_same(images, [*PIXELS[:3], *PIXELS])


@pytest.mark.parametrize("options", [{}, {"map": copied}])
@pytest.mark.parametrize("name", ["image", "label", "extra"])
def test_a_bad_row_is_a_bad_sample(name, options):
    data = in_blocks(COLUMNS, 7, bad={name: [9]})
    message = f"field '{name}' of sample '9' in /made/up: it is null"
    with pytest.raises(stoker.BadSampleError, match=message):
        data[9]
    with pytest.raises(stoker.BadSampleError, match=message):
        epoch(data, **options)
    for on_error, count in (("skip", COUNT - 1), ("replace", COUNT)):
        batches = epoch(data, on_error=on_error, **options)
        indices = np.concatenate([batch["index"] for batch in batches]).tolist()
        assert len(indices) == count
        assert 9 not in indices
        assert [each["row"] for batch in batches for each in batch["extra"]] == indices


def test_a_row_that_cannot_be_its_target_is_a_bad_sample():
    data = in_blocks({"image": FILES, "boxes": [*BOXES[:-1], [[1, 2, 3]]]}, 7)
    with pytest.raises(stoker.BadSampleError, match=r"sample '29'.*shape \(count, 4\)"):
        epoch(data, targets={"boxes": "boxes"})


def test_a_block_that_cannot_be_read_fails_in_its_turn_and_is_never_skipped():
    def damage(block, stop):
        if block == 3:
            raise ValueError("no magic")

    data = in_blocks(COLUMNS, 8)
    blocks_of(data).before_load = damage
    batches = iter(stoker.Loader(data, 8, on_error="skip"))
    assert [next(batches)["index"][0] for _ in range(3)] == [0, 8, 16]
    with pytest.raises(stoker.StorageError, match="block 3 cannot be read: no magic"):
        next(batches)


def test_entry_points_are_found_once():
    photos = [encode(RANDOM.integers(0, 255, (400, 400, 3), np.uint8)) for _ in range(3)]
    surveyed = []
    for _ in range(2):
        with stoker.Loader(in_blocks({"image": photos}, 2), 3, transform=CROP) as loader:
            list(loader)
            surveyed.append(loader.stats()["surveyed"])
    assert surveyed == [3, 0]


def test_a_mix_with_remote_shards_brings_the_values_of_both(tmp_path):
    members = {str(row): {"png": FILES[row], "cls": b"%d" % LABELS[row]} for row in range(COUNT)}
    remote = far_away(write_shard(tmp_path / "a.tar", members))[0]
    mixed = stoker.mix([remote, in_blocks(COLUMNS, 7, bad={"image": [3]})], labels="numbers")
    batches = epoch(mixed, on_error="replace")
    assert len(batches) == 8
    for batch in batches:
        assert_same(batch["image"], list(PIXELS[batch["index"]]))
        assert batch["label"].tolist() == LABELS[batch["index"]].tolist()


@pytest.mark.parametrize(("image", "format"), [(FILES, "PNG"), (PIXELS, "pixels")])
def test_the_command_inspects_and_previews(monkeypatch, tmp_path, image, format):
    data = in_blocks({**COLUMNS, "image": image}, 7, classes=("a", "b", "c"))
    monkeypatch.setattr(stoker, "open", lambda *_, **__: data)
    found = run_json("inspect", "data")
    assert found["fields"][0]["bytes"]["total"] == len(b"".join(image))
    assert found["fields"][0]["pictures"]["formats"] == {format: COUNT}
    assert found["fields"][0]["pictures"]["width"]["most"] == 14
    assert [each["count"] for each in found["classes"]["counts"]] == [10, 10, 10]
    shown = run_json("preview", "data", "--count", 2, "--output", tmp_path / "sheet.png")["samples"]
    assert [each["caption"] for each in shown] == ["abc"[each["index"] % 3] for each in shown]


def test_the_check_goes_on_past_bad_rows_and_blocks(monkeypatch):
    def damage(block, stop):
        if block == 1:
            raise OSError("no magic")

    data = in_blocks({**COLUMNS, "image": [*FILES[:-1], b"junk"]}, 7, bad={"extra": [20]})
    blocks_of(data).before_load = damage
    monkeypatch.setattr(stoker, "open", lambda *_, **__: data)
    found = run_json("check", "data", status=4)
    assert [(each["index"], each["field"]) for each in found["bad"]] == [
        (20, "extra"),
        (29, "image"),
    ]
    assert found["storage_failures"] == [
        {"location": "block 1", "cause": "cannot be read: no magic"}
    ]
    assert found["checked"] == COUNT - 7
