"""`map=`: what it sees, what it may return, and how that is collated."""

import copy
import gzip
import io
import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import manual
import stoker
from archives import write_files
from samples import encode, npy, photos, picture, pillow_decode, write_shard
from stoker import transforms as T

COUNT = 8
FILES = photos(COUNT)
CLASSES = ["ant", "bee", "cat"]
TRAIN = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip()])


def document(number):
    objects = [{"bbox": [3 * n, 4, 9, 10 + n], "category": n + 5} for n in range(number % 3)]
    return {"class": CLASSES[number % 3], "captions": ["a b", "c d e"], "objects": objects}


def members(number):
    return {
        "jpg": FILES[number],
        "cls": b"%d" % number,
        "json": json.dumps(document(number)).encode(),
        "left.jpg": FILES[number - 1],
        "right.jpg": FILES[number - 2],
        **({"txt": b"odd %d" % number} if number % 2 else {}),
    }


@pytest.fixture(scope="module")
def shard(tmp_path_factory):
    samples = {f"s{number}": members(number) for number in range(COUNT)}
    return write_shard(tmp_path_factory.mktemp("map") / "data.tar", samples)


@pytest.fixture
def data(shard):
    return stoker.open(shard)


def whole(data, function, fields, **options):
    with stoker.Loader(data, len(data), map=function, fields=fields, **options) as loader:
        return next(iter(loader))


def collated(values):
    data = stoker.open({"number": np.arange(len(values))})
    return whole(data, lambda sample: {"value": values[sample["number"]]}, ["value"])[0]


def assert_all_equal(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert_array_equal(one, other)


def test_it_sees_parsed_values_and_encoded_pictures(tmp_path):
    stored = {"jpg": FILES[0], "cls": b"7\n", "txt": "é".encode(), "npy": npy(np.int16([0, 1, 2]))}
    stored |= {"json.gz": gzip.compress(b'{"a": [1]}'), "bin": b"\0\1", "empty": b""}
    data = stoker.open(write_shard(tmp_path / "one.tar", {"first": stored, "second": stored}))
    seen = []
    # The second batch's members have been read ahead.
    list(stoker.Loader(data, 1, map=lambda s: seen.append(dict(s)) or s, prefetch=1, threads=1))
    for index, sample in enumerate(seen):
        assert sample.keys() == data[index].keys()
        assert_array_equal(sample.pop("npy"), np.arange(3, dtype=np.int16), strict=True)
        assert type(sample["label"]) is int
        assert sample == {
            **{"image": FILES[0], "jpg": FILES[0], "label": 7, "cls": 7, "txt": "é"},
            **{"json.gz": {"a": [1]}, "bin": b"\0\1", "empty": b""},
            **{"key": ("first", "second")[index], "index": index},
        }
    assert len(seen) == 2


def test_an_encoded_picture_serves_as_bytes_even_after_the_call(data):
    seen = {}
    whole(data, lambda sample: seen.setdefault(sample["index"], sample), ["key"])
    file = seen[3]["image"]
    assert (len(file), file[:2], file.startswith(b"\xff\xd8")) == (len(FILES[3]), b"\xff\xd8", True)
    assert io.BytesIO(file).read() == np.frombuffer(file, np.uint8).tobytes() == FILES[3]
    assert_array_equal(stoker.decode(file), pillow_decode(FILES[3]))
    assert seen[3]["json"] == document(3)
    with pytest.raises(AttributeError, match=r"stoker\.decode"):
        _ = file.shape


@pytest.mark.parametrize(
    "function", [lambda s: s, lambda s: {**s, "a": 1}, lambda s: s | {"a": 1}, copy.deepcopy]
)
def test_an_untouched_picture_is_not_read_and_is_decoded_as_ever(data, function, monkeypatch):
    monkeypatch.setattr("stoker._map.encoded.Encoded.__bytes__", None)
    options = {"transform": [TRAIN, TRAIN], "shuffle": True, "seed": 5}
    fields = ("image", "label", "json", "key", "index")
    found, expected = (whole(data, each, fields, **options) for each in (function, None))
    assert found[2:4] == expected[2:4]
    for place in (0, 1, 4):
        assert_array_equal(found[place], expected[place], strict=True)


def test_a_picture_that_is_passed_on_keeps_its_entry_points_and_cache(tmp_path):
    large = [encode(picture(400, 400, seed), quality=95) for seed in range(2)]
    samples = {"a": {"left.jpg": large[0], "right.jpg": large[1]}}
    data = stoker.open(write_shard(tmp_path / "large.tar", samples))

    def stats(function, field, **options):
        with stoker.Loader(data, 1, map=function, fields=[field], **options) as loader:
            assert_all_equal([image for _ in "12" for ([image],) in loader], [expected] * 2)
            return loader.stats()

    expected = pillow_decode(large[1])
    assert stats(None, "right.jpg")["surveyed"] == 1
    assert stats(lambda s: {"image": s["right.jpg"]}, "image")["surveyed"] == 0
    assert stats(lambda s: {"image": bytes(s["right.jpg"])}, "image")["surveyed"] == 2
    cached = stats(lambda s: {"image": s["right.jpg"]}, "image", cache="9MB")["cache_bytes"]
    assert cached >= expected.size


def test_the_cache_tells_members_and_modes_apart(tmp_path):
    greys = [picture(9, 9, seed, channels=1) for seed in range(2)]
    stored = {f"{name}.png": encode(grey, "PNG") for name, grey in zip("ab", greys, strict=True)}
    data = stoker.open(write_shard(tmp_path / "grey.tar", {"only": stored}))

    def pick(sample, rng):
        which = rng.integers(2)
        file = sample[f"{'ab'[which]}.png"]
        return {"image": file, "mask": file, "which": which}

    fields, picked = ("image", "mask", "which"), set()
    loader = stoker.Loader(data, 1, map=pick, fields=fields, targets={"mask": "mask"}, cache="1MB")
    for [image], [mask], [which] in (batch for _ in range(10) for batch in loader):
        assert_array_equal(image, greys[which].repeat(3, 2), strict=True)
        assert_array_equal(mask, greys[which][:, :, 0], strict=True)
        picked.add(which)
    assert picked == {0, 1}


@pytest.mark.parametrize(
    "convert",
    [
        lambda pixels: encode(pixels, "PNG"),
        lambda pixels: bytearray(encode(pixels, "TIFF")),
        lambda pixels: pixels[::-1].copy()[::-1],
        lambda pixels: Image.fromarray(pixels).convert("RGBA"),
    ],
)
def test_it_may_replace_the_image(data, convert):
    def replace_some(sample):
        if sample["label"] % 2:
            sample["image"] = convert(picture(30, 20, sample["label"]))
        return sample

    given = [picture(30, 20, n) if n % 2 else pillow_decode(FILES[n]) for n in range(COUNT)]
    expected = whole(stoker.open({"image": given}), None, ["image"], transform=TRAIN)
    assert_array_equal(whole(data, replace_some, ["image"], transform=TRAIN), expected)


def test_arrays_keep_their_channels_unless_there_is_a_mode():
    stored = np.arange(48, dtype=np.uint8).reshape(3, 4, 4)
    for column, function in (("image", lambda s: s), ("rows", lambda s: {"image": s["rows"]})):
        data = stoker.open({column: stored})
        assert_array_equal(whole(data, function, ["image"])[0], stored[..., None], strict=True)
        assert whole(data, function, ["image"], mode="RGB")[0].shape == (3, 4, 4, 3)


def test_large_pictures_split_a_run():
    def enlarge(sample):
        return {"image": np.full((2500, 2500), sample["index"], np.uint8), "twice": 2 * sample["n"]}

    data = stoker.open({"n": np.arange(7)})
    images, twice = whole(data, enlarge, ["image", "twice"], transform=T.CenterCrop(1), threads=1)
    assert (images.ravel() * 2).tolist() == twice.tolist() == list(range(0, 14, 2))


def test_it_cannot_change_the_data():
    def spoil(sample):
        sample["rows"] += 1
        sample["notes"]["seen"].append(1)
        with pytest.raises(ValueError, match="read-only"):
            sample["image"] += 1
        return sample

    columns = {"image": np.zeros((2, 3, 3), np.uint8), "rows": np.zeros((2, 3))}
    columns["notes"] = [{"seen": []}, {"seen": []}]
    loader = stoker.Loader(stoker.open(columns), 2, map=spoil, fields=("rows", "notes"))
    for rows, notes in (batch for _ in range(2) for batch in loader):
        assert (rows == 1).all() and notes == [{"seen": [1]}] * 2


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1, 2], np.array([1, 2], np.int64)),
        ([1, 2.5], np.array([1, 2.5])),
        ([True, False], np.array([True, False])),
        ([np.float32(1), np.float32(2)], np.array([1, 2], np.float32)),
        ([[1, 2], (3, 4)], np.array([[1, 2], [3, 4]])),
        ([np.ones(2, ">i2")] * 2, np.ones((2, 2), np.int16)),
        ([[np.ones(1)], [[2]]], np.array([[[1.0]], [[2.0]]])),
    ],
)
def test_numbers_and_equal_arrays_stack(values, expected):
    assert_array_equal(collated(values), expected, strict=True)


@pytest.mark.parametrize(
    "values", [["a", "bc"], [b"a", b"b"], [["a"], ["b"]], [1, None], [-1, 2**63], [{"a": 1}, {}]]
)
def test_other_values_stay_a_list(values):
    found = collated(values)
    assert type(found) is list and found == values


def test_ragged_values_and_dicts():
    batch = collated([{"ids": ids, "more": {"n": len(ids)}} for ids in ([], [1], [2, 3])])
    assert [(ids.tolist(), ids.dtype) for ids in batch["ids"]] == [
        (ids, np.int64) for ids in ([], [1], [2, 3])
    ]
    assert_array_equal(batch["more"]["n"], [0, 1, 2])


def test_an_array_that_the_map_reuses_is_copied(data):
    reused = np.zeros(1, int)

    def fill(sample):
        reused[0] = sample["label"]
        return {"value": reused, "key": sample["key"].upper()}

    values, keys = whole(data, fill, ["value", "key"], threads=1)
    assert values.ravel().tolist() == list(range(COUNT)) and keys[1] == "S1"


def test_without_fields_a_batch_is_what_it_returns(data):
    usual = whole(data, None, None).keys()
    for function in (lambda s: {**s, "new": 1}, lambda s: s | {"new": 1}):
        assert whole(data, function, None).keys() == {*usual, "new"}
    data = stoker.open({"image": FILES, "label": range(COUNT)})
    batch = whole(data, lambda s: {"image": s["image"], "y": s["label"]}, None, transform=TRAIN)
    assert batch.keys() == {"image", "y", "key", "index"}
    with pytest.raises(ValueError, match="'y' for some samples, but not for '1'"):
        whole(data, lambda s: s if s["label"] else s | {"y": 1}, None)
    with pytest.raises(ValueError, match="'boxes' would no longer match"):
        whole(data, lambda s: s | {"boxes": [[0, 0, 1, 1]]}, None, transform=TRAIN)


def test_what_it_returns_may_be_targets(data):
    def annotate(sample):
        number, objects = sample["label"], sample["json"]["objects"]
        return {
            "image": sample["image"],
            "boxes": [each["bbox"] for each in objects],
            "labels": [each["category"] for each in objects],
            "mask": pillow_decode(FILES[number])[:, :, 0].astype(int),
            "points": [[number, 2]],
        }

    samples = [annotate(sample | {"image": file}) for sample, file in zip(data, FILES, strict=True)]
    fields = tuple(samples[0])
    columns = stoker.open({name: [sample[name] for sample in samples] for name in fields})
    targets = {"boxes": stoker.Boxes("xywh"), "mask": "mask", "points": "keypoints"}
    options = {"targets": targets, "transform": [T.RandomCrop(32), TRAIN]}
    found, expected = (
        whole(data, annotate, fields, **options),
        whole(columns, None, fields, **options),
    )
    for views, expected_views in zip(found, expected, strict=True):
        for view, expected_view in zip(views, expected_views, strict=True):
            assert_all_equal(view, expected_view)
    assert 0 < sum(map(len, found[2][0])) < sum(len(sample["labels"]) for sample in samples)
    with pytest.raises(ValueError, match="'boxes' would no longer match"):
        stoker.Loader(data, 2, map=annotate, fields=("image", "boxes"), transform=TRAIN)


def test_values_that_would_no_longer_match_the_image_are_noticed():
    pixels = np.zeros((2, 40, 40), np.uint8)
    data = stoker.open({"image": pixels, "depth": pixels})
    for fields in (("image", "depth"), None):
        with pytest.raises(ValueError, match="'depth' would no longer match"):
            whole(data, lambda sample: sample, fields, transform=TRAIN)

    def annotate(sample):
        count = sample["index"] + 1
        return sample | {"boxes": [[0, 0, 2, 2]] * count, "names": ["corner"] * count}

    options = {"targets": {"boxes": "boxes"}, "transform": T.CenterCrop(8)}
    with pytest.warns(UserWarning, match="'names' has an item for each box"):
        whole(data, annotate, ("boxes", "names"), **options)


def test_the_user_says_what_paired_files_hold(tmp_path):
    write_files(tmp_path, {"images/a.jpg": FILES[0], "masks/a.jpg": FILES[0]})
    data = stoker.open({"image": tmp_path / "images", "mask": tmp_path / "masks"})
    options = {"targets": {"mask": "image"}, "transform": TRAIN}
    assert_array_equal(*whole(data, lambda sample: sample, ("image", "mask"), **options))


@pytest.mark.parametrize("fields", [("image", "label"), None])
def test_its_labels_are_mixed(data, fields):
    def relabel(sample):
        return {"image": sample["image"], "label": sample["label"] % 3}

    columns = stoker.open({"image": FILES, "label": np.arange(COUNT) % 3})
    options = {"transform": TRAIN, "batch_transform": T.CutMix(num_classes=3)}
    source = data if fields else stoker.open({"image": FILES, "label": range(COUNT)})
    found, expected = (
        whole(source, relabel, fields, **options),
        whole(columns, None, fields, **options),
    )
    for name in (0, 1) if fields else ("image", "label"):
        assert_array_equal(found[name], expected[name], strict=True)
    with pytest.raises(ValueError, match="did not return 'label'"):
        whole(columns, lambda sample: {"image": sample["image"]}, fields, **options)


def test_each_part_of_a_mix_has_its_own_fields(data):
    other = stoker.open({"image": FILES[:3], "name": CLASSES[::-1], "weight": [0.5, 1.5, 2.5]})
    mixed = stoker.mix([data.subset([7, 3]), other, data.subset([5])])

    def name(sample):
        return sample | {"name": sample["name"] if sample["part"] == 1 else sample["json"]["class"]}

    fields = ("image", "name", "part", "index", "key")
    images, names, parts, indices, keys = whole(mixed, name, fields)
    assert_all_equal(images, [pillow_decode(FILES[number]) for number in (7, 3, 0, 1, 2, 5)])
    assert names == ["bee", "ant", "cat", "bee", "ant", "cat"]
    assert (parts.tolist(), indices.tolist()) == ([0, 0, 1, 1, 1, 2], [7, 3, 0, 1, 2, 5])
    assert keys == ["s7", "s3", "0", "1", "2", "s5"]


def test_a_mix_gives_it_labels_as_the_mix_numbers_them():
    named = [stoker.open({"label": names}) for names in (["b", "c"], ["a", "c"])]
    assert whole(stoker.mix(named), lambda s: s, ["label"])[0].tolist() == [1, 2, 0, 2]
    unnamed = stoker.mix([named[0], stoker.open({"label": [0]})])
    with pytest.raises(KeyError, match='labels="numbers"'):
        whole(unnamed, lambda s: {"y": s["label"]}, ["y"])
    with pytest.raises(ValueError, match='labels="numbers"'):
        whole(unnamed, lambda s: s, ["label"])


def test_the_examples_of_the_manual(data):
    def tokenizer(text, padding, max_length):
        ids = [ord(word) for word in text.split()]
        return {"input_ids": ids + [0] * (max_length - len(ids))}

    names = {"data": data, "train": TRAIN, "CLASSES": CLASSES, "tokenizer": tokenizer}
    batches = [next(iter(names["loader"])) for _ in manual.each_sample("docs/map.md", names)]
    labelled, tokenised, eyes, objects, captioned = batches
    assert labelled[1].tolist() == [0, 1, 2, 0]
    assert tokenised[1]["input_ids"].shape == (4, 8)
    assert eyes[0].shape == (4, 16, 16, 3)
    assert list(map(len, objects[1])) == list(map(len, objects[2]))
    assert [text[:3] for text in captioned[1]] == ["odd"] * 4
