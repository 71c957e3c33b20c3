"""stoker.store, from datasets that need no framework."""

import io
import json
import threading
import weakref

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import stoker
from archives import write_files, write_tar
from samples import encode, picture
from stoker import transforms as T
from stoker._store import samples
from stores import SCHEMA, assert_holds, contents, make, rows, same, use_small_shards
from table_files import class_label, with_features

JPEGS = [encode(picture(10 + number, 12, number)) for number in range(6)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    use_small_shards(monkeypatch.setattr)
    monkeypatch.setattr(samples, "_MOST_ROWS", 4)


@pytest.fixture
def save(tmp_path):
    def save(dataset, *schema, **options):
        options = {"overwrite": True, "fsync": False, "threads": 2} | options
        return stoker.store(dataset, tmp_path / "store", *schema, **options)

    return save


@pytest.fixture
def folder(tmp_path):
    files = {f"{'ab'[number // 3]}/{number}.jpg": jpeg for number, jpeg in enumerate(JPEGS)}
    return stoker.open(write_files(tmp_path / "folder", files))


@pytest.fixture
def shard(tmp_path):
    members = {}
    for number, jpeg in enumerate(JPEGS):
        members |= {f"n{number}.jpg": jpeg, f"n{number}.json": b'{"n": %d}' % number}
    return write_tar(tmp_path / "shard.tar", members)


def each_row(count):
    for number in range(count):
        yield {name: values[0] for name, values in rows([number]).items()}


def test_a_folder_keeps_its_files_classes_and_keys(save, folder):
    store = save(folder.subset([5, 0, 2]))
    assert store.schema == {
        "image": stoker.Image(),
        "label": stoker.ClassLabel(["a", "b"]),
        "key": stoker.Text(),
    }
    assert store["image"].files[:] == [JPEGS[5], JPEGS[0], JPEGS[2]]
    assert store["label"][:].tolist() == [1, 0, 0]
    assert store["key"][:] == [folder[number]["key"] for number in (5, 0, 2)]


@pytest.mark.parametrize("stream", [False, True])
def test_shards_through_a_map(save, shard, stream):
    data = stoker.open(shard, stream=stream)
    assert [json.loads(text)["n"] for text in save(data)["json"]] == list(range(6))
    store = save(data, map=lambda sample: {"image": sample["image"], "n": sample["json"]["n"] + 1})
    assert store["image"].files[:] == JPEGS
    assert store["n"][:].tolist() == list(range(1, 7))
    assert save(data, map=lambda sample: {"x": sample["jpg"]})["x"].files[:] == JPEGS
    store = save(data, map=lambda sample: sample | {"json": sample.get("json")["n"]})
    assert sorted(store.fields) == sorted(save(data).fields)


def test_columns_keep_their_form(save):
    columns = {"image": picture(12, 5, channels=3).reshape(3, 4, 5, 3), "x": np.float16([1, 2, 3])}
    store = save(stoker.open(columns))
    assert store.schema == {
        "image": stoker.Tensor((4, 5, 3), "uint8"),
        "x": stoker.Tensor((), "f2"),
    }
    assert np.array_equal(store["image"], columns["image"])
    store = save(stoker.open(columns), {"image": stoker.Image()}, fields=["image"])
    assert store.fields == ("image",) and same(store["image"][:], columns["image"])


def test_grey_tensors_are_copied_as_they_are(save):
    grey, schema = (
        picture(6, 5, channels=1).reshape(2, 3, 5),
        {"image": stoker.Tensor((3, 5), "u1")},
    )
    store = save(save(stoker.open({"image": grey}), schema))
    assert store.schema == schema and np.array_equal(store["image"], grey)


def test_a_transform_gives_a_loaders_pixels(save, folder):
    recipe = T.Compose([T.RandomCrop(8), T.ToTensor()])
    store = save(folder, transform=recipe)
    expected = next(iter(stoker.Loader(folder, 6, transform=recipe)))
    assert np.array_equal(store["image"], expected["image"])
    assert store.schema["label"] == stoker.ClassLabel(["a", "b"])


def test_results_do_not_depend_on_threads(save):
    def noisy(sample, rng):
        return {"image": sample, "noise": rng.random()}

    results = []
    for threads in (1, 3):
        store = save(JPEGS[:1] * 40, map=noisy, transform=T.RandomCrop(4), threads=threads)
        results.append([store["image"][:], store["noise"][:]])
    assert same(*results)
    assert len(set(results[0][1])) == 40 and len(np.unique(results[0][0], axis=0)) > 10


def test_a_map_style_dataset_is_read_on_one_thread(save):
    class Pairs:
        def __len__(self):
            return len(JPEGS)

        def __getitem__(self, index):
            assert threading.current_thread() is threading.main_thread()
            return Image.open(io.BytesIO(JPEGS[index % 6])), index

    store = save(Pairs())
    assert store["image"].files[:] == JPEGS
    assert store["label"][:].tolist() == list(range(6))
    assert save(Pairs(), fields=("photo", "n")).fields == ("photo", "n")


def test_an_iterable_may_reuse_its_array_and_is_not_held(save):
    alive = weakref.WeakSet()

    class Token:
        def __init__(self):
            alive.add(self)

        def __copy__(self):
            return self

    def generate():
        array = np.empty(2, np.int16)
        for number in range(40):
            array[:] = number
            assert len(alive) < 16
            yield {"x": array, "token": Token()}

    assert save(generate(), fields=["x"])["x"][:, 0].tolist() == list(range(40))


def test_the_schema_is_inferred(save):
    store = save(each_row(9), {"label": SCHEMA["label"]})
    assert store.schema == SCHEMA
    assert_holds(store, range(9))
    store = save([{"a": 1, "b": 0.5, "c": True, "d": b"ab", "e": [1, 2]}])
    tensors = [stoker.Tensor((), dtype) for dtype in ("int64", "float64", "bool")]
    assert [*store.schema.values()] == [*tensors, stoker.Bytes(), stoker.Tensor(2, "int64")]


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ([], "no samples"),
        ("photos", "stoker.open"),
        (stoker.Loader(stoker.open({"x": [1, 2]}), 2, distributed=False), "batches"),
        ([(1, 2, 3)], "fields="),
        ([{"x": [1]}, {"x": [1, 2]}], "differ in shape"),
        ([{"x": {"a": 1}}], "dict"),
        ([{"x": 1}, {"x": None}], "NoneType"),
        ([{"x": 1}, {"x": "a"}], "int and str"),
        ([{"x": 1}, {"y": 1}], "sample 1"),
        ([{"x": 1}] * 9 + [{"x": 0.5}], "would change"),
        ([{"x": -1}, {"x": 2**63 + 1}], "schema="),
        ([{"__index_level_0__": 1}], "fields="),
        (type("Group", (list,), {"keys": list.copy})(["x"]), "stoker.open"),
    ],
)
def test_what_is_unclear_is_refused_and_leaves_nothing(save, tmp_path, dataset, message):
    with pytest.raises((TypeError, ValueError), match=message):
        save(dataset)
    assert not contents(tmp_path)


def test_a_failure_keeps_the_store_that_was_to_be_replaced(save, tmp_path):
    def failing():
        yield from each_row(20)
        raise KeyboardInterrupt

    before = contents(make(tmp_path / "store", 3, fsync=False))
    with pytest.raises(FileExistsError):
        save(each_row(1), overwrite=False)
    with pytest.raises(KeyboardInterrupt):
        save(failing())
    assert contents(tmp_path / "store") == before


def test_a_store_is_copied_even_onto_itself(save, tmp_path):
    url = make(tmp_path / "store", 11, fsync=False)
    store = save(stoker.open(url).subset(slice(None, None, -1)))
    assert store.schema == SCHEMA
    assert_holds(store, range(10, -1, -1))


def test_hashes_are_stored_exactly(save):
    hashes = [2**60 + 1, 2**63 + 1, 2**63 + 2]
    assert save({"id": each} for each in hashes)["id"][:].tolist() == hashes


@pytest.mark.parametrize(
    ("classes", "wanted"),
    [("ba", "aaabbb"), ("cab", "aaabbb"), ("abc", "aaabbb"), ("xy", "xxxyyy"), ("AB", "AAABBB")],
)
def test_a_schemas_classes_are_matched_by_name_or_else_rename(save, folder, classes, wanted):
    store = save(folder, {"label": stoker.ClassLabel(list(classes))})
    assert "".join(classes[number] for number in store["label"][:]) == wanted


@pytest.mark.parametrize("classes", ["bc", "BA"])
def test_classes_that_match_only_in_part_are_refused(save, folder, classes):
    with pytest.raises(ValueError, match="no class 'a'"):
        save(folder, {"label": stoker.ClassLabel(list(classes))})


def test_every_fields_class_names_come_along(save):
    features = {"fine_label": class_label("ant", "bee"), "coarse_label": class_label("bug")}
    table = with_features(pa.table({"fine_label": [1, 0], "coarse_label": [0, 0]}), **features)
    store = save(table, fields=list(features))
    assert [each.classes for each in store.schema.values()] == [("ant", "bee"), ("bug",)]
    assert stoker.open(store).classes == ["ant", "bee"]


def test_a_table_gives_its_rows(save):
    columns = {"text": ["x", "y", "z"], "n": [1, 2, 3]}
    store = save(pa.table(columns))
    assert {name: list(store[name]) for name in store.fields} == columns


@pytest.mark.parametrize("taken", [range(150), [70, 5]], ids=["a late gap", "a subset"])
def test_keys_that_look_like_row_numbers_are_kept(save, tmp_path, taken):
    keys = [str(number) for number in range(151) if number != 140]
    data = stoker.open(write_tar(tmp_path / "a.tar", {f"{key}.bin": b"x" for key in keys}))
    assert save(data.subset(taken))["key"][:] == [keys[row] for row in taken]


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("CMYK", "JPEG"), *((mode, "TIFF") for mode in ("CMYK", "LAB", "YCbCr", "PA", "LA", "RGBA"))],
)
def test_a_converted_file_keeps_its_colours(save, mode, kind):
    Image.fromarray(picture(8, 8)).convert(mode).save(file := io.BytesIO(), kind)
    store = save(stoker.open({"image": [file.getvalue()]}), {"image": stoker.Image("png")})
    stored = Image.open(io.BytesIO(store["image"].files[0]))
    assert np.array_equal(stored.convert("RGB"), Image.open(file).convert("RGB"))
    assert ("A" in stored.mode) == (mode in ("PA", "LA", "RGBA"))


@pytest.mark.parametrize(
    "other",
    [
        {"mask": np.zeros((3, 3))},
        {"depth": np.zeros((6, 8))},
        {"planes": np.zeros((2, 6, 8))},
        {"boxes": [[0, 0, 2, 2]]},
    ],
    ids=lambda other: next(iter(other)),
)
def test_a_transform_does_not_leave_annotations_behind(save, other):
    plain = {"image": picture(6, 8), "attention.mask": np.ones(5), "seg": "text"}
    assert save([plain], transform=T.RandomHorizontalFlip(1)).fields == tuple(plain)
    assert len(save([plain | other], transform=T.RandomInvert(1))) == 1
    with pytest.raises(ValueError, match=f"{next(iter(other))}' would no longer match"):
        save([plain | other], transform=T.RandomHorizontalFlip(1))
