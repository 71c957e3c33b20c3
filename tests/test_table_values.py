"""What the columns of Parquet and Arrow data become."""

import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from table_files import FORMATS, assert_gives, loaded, write_table

POINT = pa.struct([("x", pa.int32()), ("name", pa.string())])
TABLE = pa.table(
    {
        "count": pa.array(range(6), pa.uint8()),
        "late null": [1, 2, 3, 4, 5, None],
        "flag": [True, False, True, True, None, False],
        "weight": pa.array([0.5, None, 2, 3, 4, 5], pa.float32()),
        "when": [datetime(2024, 1, day) for day in range(1, 7)],
        "day": [date(2024, 1, 1)] * 5 + [None],
        "text": ["\ufeffa", "", None, "é", "d", "e"],
        "whole text": ["\ufeffa", "", "é"] * 2,
        "coded": pa.array(["a", "b"] * 3).dictionary_encode(),
        "view": pa.array(["a long text " * row for row in range(6)], pa.string_view()),
        "blob": [b"\0", b"", b"c", None, b"e", b"f"],
        "colour": pa.array(["red", "blue", None, "red", "red", "grey"]).dictionary_encode(),
        "price": [Decimal("1.25")] * 6,
        "nothing": [None] * 6,
        "pair": pa.array([[row, -row] for row in range(6)], pa.list_(pa.int16(), 2)),
        "holed pair": pa.array([[1, 2]] * 5 + [[3, None]], pa.list_(pa.int16(), 2)),
        "tokens": [[1, 2], [3, 4], [5, 6], [], None, [7, None]],
        "scores": [[0.5], [None, 1.0], [], None, [2.0], [3.0]],
        "nested": [[[1], [2, 3]], [], None, [[]], [None], [[4]]],
        "point": pa.array([{"x": 1, "name": "a"}, None, {"x": None}, *[{"x": 2}] * 3], POINT),
        "points": pa.array(
            [[{"x": 1}, {"x": 2}], [], None, [None], [{"x": 3}], []], pa.list_(POINT)
        ),
        "map": pa.array([[("a", 1)], [], None] * 2, pa.map_(pa.string(), pa.int8())),
    }
)


def opened(kind, table, folder, **options):
    if kind == "memory":
        return stoker.open(pa.concat_tables([table[:1], table[:0], table[1:]]))
    return stoker.open(write_table(folder / f"a.{kind}", table, **options))


@pytest.mark.parametrize("kind", [*FORMATS, "memory"])
def test_every_type_gives_pyarrows_values(kind, tmp_path):
    data = opened(kind, TABLE, tmp_path)
    assert_gives(data, TABLE)
    assert loaded(data, "point.x") == [1, None, None, 2, 2, 2]
    rows = [
        row.tolist() if isinstance(row, np.ndarray) else row for row in loaded(data, "points.x")
    ]
    assert rows == [[1, 2], [], None, [None], [3], []]


@pytest.mark.parametrize("options", [{}, {"write_statistics": False}])
def test_a_null_anywhere_decides_the_type_of_every_batch(tmp_path, options):
    data = opened("parquet", TABLE, tmp_path, **options)
    fields = ("count", "late null", "weight", "when", "pair", "tokens")
    count, late, weight, when, pair, tokens = next(iter(stoker.Loader(data, 3, fields=fields)))
    assert (count.dtype, weight.dtype, when.dtype) == (np.uint8, np.float32, "datetime64[us]")
    assert (pair.dtype, pair.shape) == (np.int16, (3, 2))
    assert isinstance(late, list) and late == [1, 2, 3]
    assert isinstance(tokens, list) and tokens[2].dtype == np.int64


def test_a_null_that_no_statistics_announce_is_a_bad_sample(tmp_path):
    data = opened("parquet", TABLE.select(["holed pair"]), tmp_path, write_statistics=False)
    with pytest.raises(stoker.BadSampleError, match=r"'holed pair'.*a\.parquet:5.*null"):
        data[5]


def test_a_null_label_is_a_bad_sample(tmp_path):
    data = opened("parquet", pa.table({"label": [4, None, -1]}), tmp_path)
    with pytest.raises(stoker.BadSampleError, match=r"'label'.*null"):
        loaded(data, "label")
    assert loaded(data, "label", on_error="skip") == [4, -1]


@pytest.mark.parametrize("kind", ["parquet", "arrow", "memory"])
def test_tensors_have_their_logical_shape(kind, tmp_path):
    stored = np.arange(5 * 24, dtype=np.float32).reshape(5, 2, 3, 4)
    lists = pa.array(stored.reshape(5, 24).tolist(), pa.list_(pa.float32(), 24))
    permuted = pa.fixed_shape_tensor(pa.float32(), (2, 3, 4), permutation=[2, 0, 1])
    ray = {"ARROW:extension:name": "ray.data.arrow_tensor_v2", "ARROW:extension:metadata": "[6, 4]"}
    schema = pa.schema([("a", permuted), pa.field("b", pa.large_list(pa.float32()), metadata=ray)])
    holed = pa.array([*lists.to_pylist()[:4], None], schema[1].type)
    table = pa.table([pa.ExtensionArray.from_storage(permuted, lists), holed], schema=schema)
    data = opened(kind, table, tmp_path)
    np.testing.assert_array_equal(loaded(data, "a"), stored.transpose(0, 3, 1, 2))
    stored[4] = np.nan
    np.testing.assert_array_equal(loaded(data, "b"), stored.reshape(5, 6, 4))


def test_an_image_may_be_a_tensor_of_pixels(tmp_path):
    pixels = np.arange(120, dtype=np.uint8).reshape(5, 4, 6)
    table = pa.table({"image": pa.FixedShapeTensorArray.from_numpy_ndarray(pixels)})
    flip = stoker.transforms.RandomHorizontalFlip(1)
    images = loaded(opened("parquet", table, tmp_path), "image", transform=flip, mode="L")
    np.testing.assert_array_equal(images, pixels[:, :, ::-1, None])


@pytest.mark.parametrize("kind", ["parquet", "memory"])
def test_changing_a_value_changes_no_later_one(kind, tmp_path):
    data = opened(kind, TABLE, tmp_path)
    sample = data[0]
    sample["tokens"][0] = sample["pair"][0] = sample["point"]["x"] = 9
    again = data[0]
    assert (again["tokens"][0], again["pair"][0], again["point"]["x"]) == (1, 0, 1)


def test_columns_named_like_the_built_in_fields(tmp_path):
    named = opened("parquet", pa.table({"key": ["a", "b"], "index": [7, 8]}), tmp_path)
    assert named[1] == {"key": "b", "index": 1, ".index": 8}
    assert loaded(named, "key") == ["a", "b"]
    assert opened("arrow", pa.table({"key": [5, 6]}), tmp_path)[1] == {
        "key": "a.arrow:1",
        "index": 1,
        ".key": 6,
    }


def test_a_column_with_a_dot_wins_over_a_member(tmp_path):
    table = pa.table({"a.b": [1], "a": [{"b": 2}]})
    sample = opened("parquet", table, tmp_path)[0]
    assert (sample["a.b"], sample["a"]) == (1, {"b": 2})


def test_text_without_statistics_may_be_null(tmp_path):
    table = pa.table({"text": ["a" * 2000, None]})
    assert_gives(opened("parquet", table, tmp_path, write_statistics=False), table)


@pytest.mark.parametrize("last", ["b", None])
def test_text_that_is_not_utf8_is_a_bad_sample(tmp_path, last):
    table = pa.table({"text": pa.array([b"a", b"\xff", last], pa.binary()).view(pa.string())})
    assert loaded(opened("parquet", table, tmp_path), "text", on_error="skip") == ["a", last]


@pytest.mark.parametrize("options", [{}, {"emit_dictionary_deltas": True}])
def test_a_stream_may_change_its_dictionaries(tmp_path, options):
    def batch(*words):
        coded = pa.DictionaryArray.from_arrays([len(words) - 1, 0], words)
        return pa.record_batch({"other": pa.array(["z", "y"]).dictionary_encode(), "word": coded})

    table = pa.Table.from_batches([batch("a", "b"), batch("a", "b", "c"), batch("d", "e")])
    assert loaded(opened("arrows", table, tmp_path, **options), "word") == list("bacaed")


def test_columns_are_found_behind_types_that_parquet_lacks(tmp_path):
    union = pa.UnionArray.from_sparse(pa.array([0, 1], pa.int8()), [pa.array([1, 2])] * 2)
    runs = pa.RunEndEncodedArray.from_arrays([2], [7])
    views = pa.array([[1], [2, 3]], pa.list_view(pa.int8()))
    table = pa.table({"union": union, "runs": runs, "views": views, "last": [8, 9]})
    data = opened("arrows", table, tmp_path, use_legacy_format=True)
    assert [loaded(data, name) for name in table.column_names] == list(table.to_pydict().values())


def test_any_arrow_stream_opens_and_can_be_pickled():
    data = pickle.loads(pickle.dumps(stoker.open(TABLE.to_reader(2))))
    assert data[4]["count"] == 4
    assert data._fingerprint == stoker.open(TABLE)._fingerprint
    assert data._fingerprint != stoker.open(pa.concat_tables([TABLE[1:], TABLE[:1]]))._fingerprint


@pytest.mark.parametrize(
    ("table", "message"),
    [(TABLE[:0], "no samples"), (pa.table([[1], [2]], ["a", "a"]), "2 columns .* named 'a'")],
)
def test_unusable_tables_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        stoker.open(table)


def test_a_tables_fingerprint_is_as_saved_states_have_it():
    table = pa.table({"n": [1, None], "s": ["a", "b"], "l": [[0.5], []]})
    assert stoker.open(table)._fingerprint == "2ba6b6d7ae3cbf8dc179982ecd2e7d20"


@pytest.mark.full
def test_a_files_fingerprint_is_as_saved_states_have_it(shared_data):
    data = stoker.open(shared_data / "formats" / "parquet" / "alltypes_plain.parquet")
    assert data._fingerprint == "56cf02310913e465cad5b9f29d081937"


@pytest.mark.full
def test_files_of_other_writers_give_pyarrows_values(shared_data):
    paths = sorted((shared_data / "formats" / "parquet").iterdir())
    assert paths
    for path in paths:
        assert_gives(stoker.open(path), pq.read_table(path), batch_size=7)


def test_a_dictionary_of_views_opens_as_polars_hands_it_over():
    words = pa.array(["x", "y"], pa.string_view())
    table = pa.table({"word": pa.DictionaryArray.from_arrays([1, None, 0], words)})
    assert loaded(stoker.open(table), "word") == ["y", None, "x"]
