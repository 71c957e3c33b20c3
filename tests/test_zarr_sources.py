"""A store in stoker.open and Loader. frameworks/test_zarr_others.py has what others wrote."""

import json
import pickle
import shutil
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import stoker
from command_line import run
from loading import epoch
from samples import photos
from stoker import transforms as T
from stoker._store.manifest import read_manifest
from zarr_stores import (
    CLASSES,
    SCHEMA,
    SHARD_BYTES,
    assert_same_epoch,
    flip_byte,
    rows_of_photos,
    rows_of_pixels,
    schema_of,
    write_store,
)

PHOTOS = rows_of_photos(30)
PIXELS = rows_of_pixels(70)
CROP = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip(), T.ToTensor()])


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("stoker._store.layout.SHARD_BYTES", SHARD_BYTES)


@pytest.fixture
def photo_store(tmp_path):
    return write_store(tmp_path / "any.name", PHOTOS, SCHEMA)


@pytest.fixture
def pixel_store(tmp_path):
    return write_store(tmp_path / "pixels", PIXELS)


def test_a_store_gives_what_its_rows_give_from_memory(photo_store):
    data, expected = stoker.open(photo_store), stoker.open(PHOTOS)
    assert (len(data), data.fields, data.classes) == (30, expected.fields, CLASSES)
    np.testing.assert_equal(data[-1], expected[-1])
    mixing = {"fields": ("image", "label"), "batch_transform": T.MixUp(num_classes=3)}
    for options in ({}, mixing, {"weights": "balanced"}, {"rank": 1, "world_size": 3}):
        assert_same_epoch(data, expected, transform=CROP, shuffle=True, **options)
    parts = (each.split([0.7, 0.3], stratify=True)[1] for each in (data, expected))
    assert_same_epoch(*parts, transform=CROP)
    for other in (stoker.open(stoker.Store(photo_store)), pickle.loads(pickle.dumps(data))):
        assert_same_epoch(other, expected)


def test_a_map_sees_every_kind_of_field(photo_store):
    def describe(sample):
        seen = len(bytes(sample["image"])), sample["caption"], sample["embedding"].sum()
        return {**sample, "seen": str(seen)}

    assert_same_epoch(stoker.open(photo_store), stoker.open(PHOTOS), map=describe, transform=CROP)


@pytest.mark.parametrize("shape", [(28, 28), (12, 10, 3)])
@pytest.mark.parametrize("compression", [None, "zstd"])
def test_tensors_are_pixels_and_targets(tmp_path, shape, compression):
    rows = rows_of_pixels(40, shape)
    rows["mask"] = np.random.default_rng(0).random((40, *shape[:2])) < 0.5
    rows["boxes"] = np.tile(np.float32([[1, 2, 8, 9], [0, 0, 5, 5]]), (40, 1, 1))
    schema = schema_of(rows) | {"image": stoker.Tensor(shape, "uint8", compression)}
    data = stoker.open(write_store(tmp_path / "a", rows, schema))
    targets = {"mask": "mask", "boxes": "boxes"}
    assert_same_epoch(data, stoker.open(rows), transform=CROP, targets=targets, shuffle=True)
    with pytest.raises(ValueError, match="targets"):
        epoch(data, transform=CROP)


def test_channels_first_are_refused_with_a_remedy_that_works(tmp_path):
    rows = rows_of_pixels(9, (3, 10, 12))
    data = stoker.open(write_store(tmp_path / "a", rows))
    np.testing.assert_equal(data[4]["image"], rows["image"][4])
    with pytest.raises(ValueError, match=r"channels first.*map=lambda"):
        epoch(data, transform=CROP)
    given = epoch(
        data, transform=CROP, map=lambda each: {**each, "image": each["image"].transpose(1, 2, 0)}
    )
    turned = stoker.open({**rows, "image": rows["image"].transpose(0, 2, 3, 1)})
    np.testing.assert_equal(given, epoch(turned, transform=CROP))


def test_the_only_image_and_label_answer_to_those_names_and_key_names_samples(tmp_path):
    schema = {"photo": stoker.Image(), "kind": stoker.ClassLabel(CLASSES), "key": stoker.Text()}
    keys = [f"n{row}" for row in range(30)]
    rows = {"photo": PHOTOS["image"], "kind": PHOTOS["label"], "key": keys}
    data = stoker.open(write_store(tmp_path / "a", rows, schema))
    assert data.classes == CLASSES and data[7]["key"] == "n7"
    assert list(epoch(data)[0]) == ["photo", "kind", "key", "index"]
    expected = stoker.open({**PHOTOS, "key": keys})
    assert_same_epoch(data, expected, fields=("image", "label", "key"), transform=CROP)
    assert_same_epoch(data, expected, fields=("key",), map=lambda sample: sample)


def test_a_stores_fields_stand_among_other_columns(pixel_store):
    names = [f"class {row % 2}" for row in range(70)]
    expected = stoker.open({"image": PIXELS["image"], "label": names})
    for image in (pixel_store / "image", stoker.Store(pixel_store)["image"]):
        data = stoker.open({"image": image, "label": names})
        assert data.classes == expected.classes
        assert_same_epoch(data, expected, transform=CROP)
    with pytest.raises(ValueError, match="differ in length"):
        stoker.open({"image": pixel_store / "image", "label": names[1:]})


def test_several_stores_follow_each_other_with_their_classes_matched(tmp_path):
    write_store(tmp_path / "part-0", PIXELS)
    write_store(tmp_path / "part-1", PIXELS, schema_of(PIXELS, ["dog", "cat", "bee"]))
    data = stoker.open(tmp_path / "part-*")
    ((images, labels),) = epoch(data, 140, fields=("image", "label"))
    assert data.classes == ["ant", "bee", "cat", "dog"]
    np.testing.assert_equal(images[70:, ..., 0], PIXELS["image"])
    np.testing.assert_equal(labels, [*PIXELS["label"], *(3 - PIXELS["label"])])
    assert len(epoch(stoker.mix([stoker.open(tmp_path / "part-0"), data], [1, 3]), 210)) == 1


def test_stores_with_unlike_fields_are_joined_without_being_read(tmp_path):
    parts = [
        {**PIXELS, "depth": PIXELS["image"][:, :side], "weight": np.arange(70, dtype=dtype)}
        for side, dtype in ((20, np.uint8), (28, np.float32))
    ]
    for number, rows in enumerate(parts):
        write_store(tmp_path / f"part-{number}", rows)
    expected = stoker.mix(list(map(stoker.open, parts)), labels="numbers")
    for options in ({"shuffle": True}, {"map": lambda each: each}):
        options["fields"] = "image", "depth", "weight"
        assert_same_epoch(stoker.open(tmp_path / "part-*"), expected, **options)
    masks = {"fields": ("image", "depth"), "targets": {"depth": "mask"}}
    second = stoker.open(tmp_path / "part-*").subset(range(70, 140))
    assert_same_epoch(second, expected.subset(range(70, 140)), **masks)
    for name in ("depth", "weight"):
        next((tmp_path / "part-0" / name).glob("c.0*")).unlink()
    data = stoker.open(tmp_path / "part-*")
    assert_same_epoch(data, expected, fields=("image", "label"))
    with pytest.raises(stoker.StorageError, match="depth"):
        epoch(data, fields=("depth",), on_error="skip")


def test_an_open_dataset_keeps_its_rows_through_appends_and_sees_assignments(pixel_store):
    loader = stoker.Loader(stoker.open(pixel_store), 1, fields=("image",), prefetch=1)
    with stoker.Store(pixel_store, "a", fsync=False) as store:
        images = []
        for step, (batch,) in enumerate(loader):
            images.append(batch[0, ..., 0])
            if step % 16 == 1:
                store.append(rows_of_pixels(3, first=step))
        np.testing.assert_equal(images, PIXELS["image"])
        store["image"][:70] = 255 - PIXELS["image"]
    np.testing.assert_equal([batch[0, ..., 0] for (batch,) in loader], 255 - PIXELS["image"])


def test_entry_points_are_kept_and_never_serve_an_assigned_image(tmp_path):
    first, second = (photos(2, 300, 310, quality=quality) for quality in (90, 70))
    path = write_store(tmp_path / "a", {"image": first}, {"image": stoker.Image()})
    options = {"fields": ("image",), "transform": T.RandomCrop(32)}
    surveyed = []
    for _ in range(2):
        loader = stoker.Loader(stoker.open(path), 2, **options)
        list(loader)
        surveyed.append(loader.stats()["surveyed"])
    assert surveyed == [2, 0]
    with stoker.Store(path, "a", fsync=False) as store:
        store["image"][:] = second
    assert_same_epoch(stoker.open(path), stoker.open({"image": second}), **options)


@pytest.mark.parametrize("taken", [None, [3, 9, 1, 40, 41, 2, 60, 61, 5, 8, 11]])
def test_a_state_outlives_a_copy_and_an_append(pixel_store, tmp_path, taken):
    def loader_of(data):
        return stoker.Loader(data if taken is None else data.subset(taken), 4, shuffle=True)

    loader = loader_of(stoker.open(pixel_store))
    batches = iter(loader)
    next(batches)
    state, rest = loader.state_dict(), list(batches)
    with stoker.Store(shutil.copytree(pixel_store, tmp_path / "copy"), "a", fsync=False) as store:
        store.append(rows_of_pixels(5))
        grown = stoker.open(store)
    resumed = loader_of(grown.subset(slice(70)))
    resumed.load_state_dict(state)
    np.testing.assert_equal(list(resumed), rest)
    with pytest.raises(ValueError, match="samples 70"):
        stoker.Loader(grown, 4, shuffle=True).load_state_dict(state | {"samples": 70})
    with pytest.raises(ValueError, match="fingerprint"):
        loader_of(stoker.open(write_store(tmp_path / "other", PIXELS))).load_state_dict(state)


def test_a_damaged_chunk_is_a_bad_sample_of_its_own(pixel_store):
    flip_byte(pixel_store / "image/c.1.0.0", 2 * 788 + 5)
    data = stoker.open(pixel_store)
    with pytest.raises(stoker.BadSampleError, match=r"'image' of sample '10'.*checksum"):
        epoch(data)
    batches = epoch(data, 4, on_error="skip", fields=("image", "index"))
    assert [len(index) for _, index in batches[:4]] == [4, 4, 3, 4]
    images = np.concatenate([images for images, _ in batches])
    np.testing.assert_equal(images[..., 0], np.delete(PIXELS["image"], 10, axis=0))


@pytest.mark.parametrize("damage", ["missing", "index", "misplaced", "created again"])
def test_a_damaged_shard_is_never_skipped_or_fill(pixel_store, damage):
    loader = stoker.Loader(stoker.open(pixel_store), 8, on_error="skip")
    list(loader)
    shard = pixel_store / "image/c.1.0.0"
    if damage == "index":
        flip_byte(shard, -20)
    elif damage == "created again":
        write_store(pixel_store, PIXELS, overwrite=True)
    else:
        shard.unlink()
    if damage == "misplaced":
        shutil.copy(pixel_store / "image/c.0.0.0", shard)
    for again in (loader, stoker.Loader(stoker.open(shard.parent), 8))[: 2 - ("again" in damage)]:
        with pytest.raises(stoker.StorageError, match=r"/c\.[01]"):
            list(again)


def test_opening_a_huge_store_reads_no_shard_and_takes_no_memory(pixel_store):
    group = json.loads((pixel_store / "zarr.json").read_text())
    manifest = replace(read_manifest(group["attributes"], ""), rows=10**8)
    group["attributes"]["stoker"] = manifest.attribute()
    (pixel_store / "zarr.json").write_text(json.dumps(group))
    for name, field in manifest.fields.items():
        (pixel_store / name / "zarr.json").write_text(json.dumps(field.document(10**8)))
    tracemalloc.start()
    try:
        data = stoker.open(pixel_store)
        stoker.Loader(data, 16, shuffle=True).state_dict()
        assert len(data) == 10**8 and tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("command", ["inspect", "check"])
def test_the_command_reads_a_store(photo_store, pixel_store, command):
    for path in (photo_store, pixel_store):
        outcome = run(command, path)
        assert outcome.status == 0, outcome


ARRAY = {
    "zarr_format": 3,
    "node_type": "array",
    "shape": [4, 2],
    "data_type": "uint8",
    "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2, 2]}},
    "chunk_key_encoding": {"name": "default"},
    "fill_value": 7,
    "codecs": [{"name": "bytes"}],
}


def grid(*sides):
    return {"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": sides}}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"new": {"must_understand": True}}, "extension 'new'"),
        ({"storage_transformers": [{"name": "x"}]}, "storage transformers"),
        ({"codecs": ["bytes", "numcodecs.pickle"]}, "Python objects"),
        ({"codecs": ["bytes", "brotli"]}, "codec 'brotli'"),
        ({"codecs": ["zstd"]}, "array-to-bytes"),
        ({"codecs": ["vlen-utf8"]}, "does not go with"),
        ({"data_type": "quaternion"}, "data type"),
        ({"chunk_grid": {"name": "rectilinear"}}, "chunk grid"),
        ({"fill_value": 300}, "malformed"),
        ({"shape": [4, -2]}, "whole numbers"),
        ({"shape": [2**40, 2**40]}, "2\\^62"),
        ({"shape": [2**58, 2]}, "several arrays"),
        ({"shape": [4, 2**32]}, "limit for a sample"),
        (grid(2**20, 2**20), "smaller chunks"),
        ({"shape": [], **grid()}, "no rows"),
        ({"shape": [0, 2]}, "no samples"),
        ({"codecs": 5}, "malformed"),
        ({"zarr_format": 4}, "version 4"),
    ],
)
def test_metadata_that_cannot_be_read_is_refused(tmp_path, change, message):
    (tmp_path / "zarr.json").write_text(json.dumps(ARRAY | {"note": {"must_understand": False}}))
    assert stoker.open(tmp_path)[3]["data"].tolist() == [7, 7]
    (tmp_path / "zarr.json").write_text(json.dumps(ARRAY | change))
    with pytest.raises(ValueError, match=message):
        stoker.open(tmp_path)


def test_a_column_may_name_an_array_from_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    stoker.store([{"x": 3}, {"x": 5}], tmp_path / "numbers", fsync=False)
    data = stoker.open({"y": "~/numbers/x", "z": [7, 8]})
    assert (data[1]["y"], data[1]["z"]) == (5, 8)
