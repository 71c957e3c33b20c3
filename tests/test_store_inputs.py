"""The rarer things that people hand to a store, and their mistakes."""

from collections import namedtuple

import numpy as np
import pytest

import stoker
from coco_files import write_coco
from samples import encode, picture, write_shard
from stoker import transforms as T

QUICK = {"fsync": False}
TEXT, PNG = stoker.Text(), encode(picture(4, 6), "PNG")


def column_of_objects(*values):
    return np.fromiter(values, object)


@pytest.mark.parametrize(
    ("feature", "given", "expected"),
    [
        (stoker.Tensor((2,), "int32"), column_of_objects([1, 2], np.arange(2)), [[1, 2], [0, 1]]),
        (stoker.Image(), [bytearray(PNG), memoryview(PNG)], [picture(4, 6)] * 2),
        (stoker.ClassLabel(3), ["2", "0"], [2, 0]),
    ],
)
def test_a_column_is_taken_as_it_comes(tmp_path, feature, given, expected):
    with stoker.create(tmp_path / "a", {"x": feature}, **QUICK) as store:
        store.append({"x": given})
    assert np.array_equal(stoker.Store(tmp_path / "a")["x"][:], expected)


@pytest.mark.parametrize(
    ("schema", "error", "message"),
    [
        ({}, TypeError, "a dict of fields"),
        ({"x": "int64"}, TypeError, "'x'"),
        ({"x": TEXT, "X": TEXT}, ValueError, "one folder on some disks"),
        ({"key": stoker.Bytes()}, ValueError, "names each sample"),
    ],
)
def test_a_wrong_schema_creates_nothing(tmp_path, schema, error, message):
    with pytest.raises(error, match=message):
        stoker.create(tmp_path / "a", schema)
    assert not (tmp_path / "a").exists()


def nest_transactions(store):
    with store.transaction(), store.transaction():
        pass


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda store: store.append([{"raw": b"", "label": 0}]), TypeError, "dict"),
        (lambda store: store.append({"raw": ["a"], "label": [0]}), TypeError, "bytes, not str"),
        (lambda store: store.append({"raw": [b""], "label": ["crane"]}), ValueError, "several"),
        (lambda store: store[0], TypeError, "field"),
        (lambda store: store["image"], KeyError, "its fields are"),
        (lambda store: store["raw"].files, AttributeError, "only images have files"),
        (nest_transactions, ValueError, "already in a transaction"),
    ],
)
def test_a_mistake_leaves_the_store_usable(tmp_path, attempt, error, message):
    schema = {"raw": stoker.Bytes(), "label": stoker.ClassLabel(["crane", "crane"])}
    with stoker.create(tmp_path / "a", schema, **QUICK) as store:
        with pytest.raises(error, match=message):
            attempt(store)
        assert store and len(store) == 0
        store.append({"raw": [b"a"], "label": [1]})
    assert stoker.Store(tmp_path / "a")["raw"][:] == [b"a"]


@pytest.mark.parametrize(
    ("dataset", "options", "error", "message"),
    [
        (5, {}, TypeError, "iterable or has a length"),
        ([{"x": 1}], {"fields": "x"}, TypeError, "sequence of names"),
        ([{"x": 1}], {"fields": ["y"]}, ValueError, "no field 'y'"),
        ([{"x": 1}], {"schema": {"y": TEXT}}, ValueError, "schema= has 'y'"),
        ([{"x": 1}], {"targets": {"x": "mask"}}, ValueError, "targets= goes with"),
        ([{"x": PNG}], {"transform": [T.Resize(2)]}, TypeError, "one view"),
        ([{"x": PNG, "y": PNG}], {"transform": T.Resize(2)}, ValueError, "this has 2"),
        ([{"x": np.ones((side, 9), "u1")} for side in (2, 3)], {}, ValueError, "several shapes"),
    ],
)
def test_a_dataset_that_is_refused_leaves_no_store(tmp_path, dataset, options, error, message):
    with pytest.raises(error, match=message):
        stoker.store(dataset, tmp_path / "a", **options, **QUICK)
    assert not list(tmp_path.glob("a/*"))


def test_named_tuples_name_their_fields_and_may_reuse_an_array(tmp_path):
    Row, reused = namedtuple("Row", "point name"), np.zeros(2)

    def samples():
        for number in range(3):
            reused[:] = number
            yield Row(reused, str(number))

    store = stoker.store(samples(), tmp_path / "a", **QUICK)
    assert store["point"][:].tolist() == [[0, 0], [1, 1], [2, 2]]
    assert store["name"][:] == ["0", "1", "2"]


def test_a_weighted_mix_is_stored_once(tmp_path):
    parts = [stoker.open({"x": np.arange(2)}), stoker.open({"x": np.arange(2, 7)})]
    store = stoker.store(stoker.mix(parts, weights=[9, 1]), tmp_path / "a", **QUICK)
    assert store["x"][:].tolist() == list(range(7))


@pytest.fixture(params=["shard", "stream", "mix"])
def half_captioned(request, tmp_path):
    samples = {"a": {"png": PNG, "txt": b"a"}, "b": {"png": PNG}}
    path = write_shard(tmp_path / "a.tar", samples)
    data = stoker.open(path, stream=request.param == "stream")
    return stoker.mix([data.subset([0]), data.subset([1])]) if request.param == "mix" else data


@pytest.mark.parametrize("transform", [None, T.Resize(2)])
@pytest.mark.parametrize("map", [None, lambda sample: sample])
def test_a_member_that_some_samples_lack_is_not_dropped(tmp_path, half_captioned, map, transform):
    with pytest.raises(ValueError, match="txt"):
        stoker.store(half_captioned, tmp_path / "a", map=map, transform=transform, **QUICK)


def test_such_a_member_is_left_out_or_filled_in_on_request(tmp_path, half_captioned):
    store = stoker.store(half_captioned, tmp_path / "a", fields=["image"], **QUICK)
    assert store["image"].files[:] == [PNG] * 2
    store = stoker.store(half_captioned, tmp_path / "b", map=lambda each: {"txt": "", **each})
    assert store["txt"][:] == ["a", ""] and sorted(store.fields) == ["image", "key", "txt"]


def test_a_member_that_a_stream_meets_late_is_not_dropped(tmp_path):
    for number in range(20):
        members = {"png": PNG} | ({"txt": b"a"} if number == 19 else {})
        write_shard(tmp_path / f"{number:02}.tar", {str(number): members})
    data = stoker.open(tmp_path / "*.tar", stream=True)
    assert "txt" not in data.fields
    with pytest.raises(ValueError, match="would lack 'txt'"):
        stoker.store(data, tmp_path / "a", **QUICK)
    assert not list(tmp_path.glob("a/*"))


def test_a_field_of_one_part_of_a_mix_is_not_dropped(tmp_path):
    data = stoker.mix([stoker.open({"x": [1], "y": [2]}), stoker.open({"x": [3]})])
    with pytest.raises(ValueError, match="would lack 'y';"):
        stoker.store(data, tmp_path / "a")


def test_cocos_masks_are_not_dropped(tmp_path):
    with pytest.raises(ValueError, match="would lack 'mask"):
        stoker.store(stoker.open(write_coco(tmp_path / "coco")), tmp_path / "a")
