import datetime
import decimal
import gc
import json
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import stoker
from samples import run_python
from stoker import _core

NAN = float("nan")


def column(values, arrow_type=None, **options):
    return stoker.collate(pa.table({"x": pa.array(values, arrow_type)}), **options)["x"]


def lists(rows):
    return [None if row is None else row.tolist() for row in rows]


def extension_table(storage, name, metadata):
    """Such a type crosses the C interface as its storage with this metadata."""
    tags = {"ARROW:extension:name": name, "ARROW:extension:metadata": metadata}
    return pa.table([storage], pa.schema([pa.field("x", storage.type, metadata=tags)]))


def test_tables_batches_readers_and_lone_columns_are_taken():
    table = pa.table({"b": [1, 2], "a": [{"c": 0.5, "d": "é"}, {"c": 1.5, "d": ""}]})
    for given in (table, table.to_batches()[0], table.to_reader(1), table.to_struct_array()):
        batch = stoker.collate(given)
        assert list(batch) == ["b", "a"]
        assert batch["b"].tolist() == [1, 2]
        assert (batch["a"]["c"].tolist(), batch["a"]["d"]) == ([0.5, 1.5], ["é", ""])
    assert stoker.collate(table["b"]).tolist() == [1, 2]
    with pytest.raises(TypeError, match=r"__arrow_c_stream__.*not dict"):
        stoker.collate({"a": [1]})


def test_no_rows_and_no_chunks_keep_the_shapes():
    schema = pa.schema({"a": pa.list_(pa.int8(), 3), "b": pa.list_(pa.bool_()), "c": pa.string()})
    empty = schema.empty_table()
    for table in (empty, pa.Table.from_batches([], schema), pa.RecordBatch.from_pylist([], schema)):
        batch = stoker.collate(table)
        assert (batch["a"].shape, batch["a"].dtype) == ((0, 3), np.int8)
        assert (batch["b"].shape, batch["c"]) == ((0, 0), [])
    assert stoker.collate(pa.table({})) == {}


def test_chunks_can_stay_apart():
    table = pa.table({"a": pa.chunked_array([[1], [2, 3]]), "s": [{"t": t} for t in "xyz"]})
    batch = stoker.collate(table, combine_chunks=False)
    assert lists(batch["a"]) == [[1], [2, 3]]
    assert batch["s"] == {"t": [["x"], ["y", "z"]]}


@pytest.mark.parametrize(
    ("arrow_type", "dtype"),
    [
        (pa.timestamp("ns", "Asia/Tokyo"), "M8[ns]"),
        (pa.timestamp("s"), "M8[s]"),
        (pa.date32(), "M8[D]"),
        (pa.date64(), "M8[ms]"),
        (pa.time32("ms"), "m8[ms]"),
        (pa.time64("us"), "m8[us]"),
        (pa.duration("us"), "m8[us]"),
    ],
)
def test_times_keep_their_unit(arrow_type, dtype):
    got = column([0, 7], arrow_type, dtypes="float32")
    assert got.dtype == dtype
    assert got.astype(int).tolist() == column([0, 7], arrow_type, dtypes={"x": int}).tolist()
    assert got[1] == np.array(7, dtype)


def test_a_time_is_filled_with_a_time():
    days = [datetime.date(2020, 1, 2), None]
    assert column(days, fill=np.datetime64("NaT", "D")).tolist() == days
    assert column(days, fill=np.datetime64("2020-01-02T00:00")).tolist() == days[:1] * 2
    with pytest.raises(ValueError, match="does not suit column 'x'"):
        column(days, fill={"x": np.datetime64("2020-01-02T12:00")})


@pytest.mark.parametrize(
    ("arrow_type", "far"),
    [
        (pa.timestamp("ns"), np.datetime64("9999-12-31")),
        (pa.timestamp("ns"), np.datetime64("0001-01-01")),
        (pa.duration("ns"), np.timedelta64(10**6, "D")),
    ],
)
def test_a_fill_beyond_the_range_of_a_columns_unit_never_wraps(arrow_type, far):
    with pytest.raises(ValueError, match="does not suit column 'x'"):
        column([1, None], arrow_type, fill={"x": far})
    with pytest.raises(ValueError, match="has a null"):
        column([1, None], arrow_type, fill=far)


@pytest.mark.parametrize(
    "values",
    [
        [1, None],
        [True, None],
        ["a", None],
        [None, None],
        [datetime.date(2020, 1, 2), None],
        [[1], None],
        [[1], [2, 3], None],
        [[], None],
        [[1, None]],
        [{"y": 1}, None],
    ],
)
def test_a_null_is_an_error_that_names_its_column(values):
    for ragged in ("auto", "list", "pad"):
        with pytest.raises(ValueError, match=r"column 'x(\.y)?' has a null.*`fill`"):
            column(values, ragged=ragged)


def test_floats_get_nan_or_none():
    assert_array_equal(column([1.0, None], pa.float32()), [1, NAN])
    assert_array_equal(column([1, None], dtypes="float16"), [1, NAN])
    assert_array_equal(column([1, None], dtypes="bfloat16").astype(float), [1, NAN])
    assert_array_equal(column([[1.0, 2.0], None]), [[1, 2], [NAN, NAN]])
    assert lists(column([[1.0], None, []])) == [[1], None, []]
    assert lists(column([[], None], pa.list_(pa.float32()))) == [[], None]
    values, lengths = column([[1.0], None, [2.0, None]], ragged="pad")
    assert_array_equal(values, [[1, 0], [NAN, NAN], [2, NAN]])
    assert lengths.tolist() == [1, 0, 2]


def test_what_lies_under_a_null_is_not_cast():
    array = pa.array(np.array([1, 1000]), mask=np.array([False, True]))
    assert stoker.collate(array, dtypes="int8", fill=-1).tolist() == [1, -1]


def test_a_fill_goes_to_the_columns_that_it_suits():
    table = pa.table({"i": [1, None], "f": [1.0, None], "u": np.ones(2, "u1"), "t": ["a", None]})
    batch = stoker.collate(table, fill={"i": -1, "t": None})
    assert (batch["i"].tolist(), batch["t"]) == ([1, -1], ["a", None])
    assert stoker.collate(table.drop_columns("t"), fill=-1)["f"].tolist() == [1, -1]
    batch = stoker.collate(table.drop_columns("i"), fill="?")
    assert (np.isnan(batch["f"][1]), batch["t"]) == (True, ["a", "?"])
    with pytest.raises(ValueError, match="'x' has a null"):
        column([1, None], pa.uint8(), fill=-1)


def test_options_reach_the_fields_of_structs():
    got = column([{"a": 1, "b": 2, "c": "t"}], dtypes={"x": "int8", "x.b": np.float32})
    assert (got["a"].dtype, got["b"].dtype, got["c"]) == (np.int8, np.float32, ["t"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtypes": {"y": "int8"}}, "dtypes names 'y'.*there are 'x', 't'"),
        ({"dtypes": "complex64"}, "dtype of column 'x' must be one of"),
        ({"dtypes": {"t": "int8"}}, "'t' holds text"),
        ({"fill": {"x": 256}}, "fill 256 does not suit column 'x', of uint8"),
        ({"fill": {"x": 0.5}}, "fill 0.5 does not suit"),
        ({"fill": {"x": 1e9}, "dtypes": "float16"}, "does not suit"),
        ({"fill": {"t": 0}}, "fill 0 does not suit column 't'"),
        ({"fill": [0]}, "one value or a dict"),
        ({"ragged": "pad", "padding": -1}, "padding -1 does not suit"),
        ({"ragged": "join"}, "ragged must be one of"),
        ({"threads": -1}, "threads must be at least 0"),
        ({"output": "pandas"}, "output must be one of"),
    ],
)
def test_bad_options_are_explained(options, message):
    table = pa.table({"x": pa.array([[1]], pa.list_(pa.uint8())), "t": ["a"]})
    with pytest.raises((TypeError, ValueError), match=message):
        stoker.collate(table, **options)


def test_ragged_rows_stay_arrays_as_far_as_they_can():
    boxes = column([[[1, 2]], [], [[3, 4], [5, 6]]])
    assert [row.shape for row in boxes] == [(1, 2), (0, 2), (2, 2)]
    assert lists(column([[1], [2]], ragged="list")) == [[1], [2]]
    values, (outer, inner) = column([[[1], [2, 3]], [[4]]], ragged="pad", padding=9)
    assert values.tolist() == [[[1, 9], [2, 3]], [[4, 9], [9, 9]]]
    assert (outer.tolist(), inner.tolist()) == ([2, 1], [[1, 2], [1, 0]])
    pairs = column([[("a", 1)], []], pa.map_(pa.string(), pa.int8()))
    assert (pairs["key"], lists(pairs["value"])) == ([["a"], []], [[1], []])


def test_data_that_cannot_be_collated_is_explained():
    with pytest.raises(ValueError, match="2 columns are named 'a'"):
        stoker.collate(pa.table([[1], [2]], ["a", "a"]))
    with pytest.raises(TypeError, match="'x' holds decimals; cast it"):
        column([decimal.Decimal("1.5")])
    with pytest.raises(ValueError, match="'x' has text that is not UTF-8"):
        column(pa.array([b"\xff"]).view(pa.string()))
    with pytest.raises(ValueError, match="'x' is not valid Arrow data"):
        column(pa.DictionaryArray.from_arrays([0, 2], [5, 6], safe=False))
    with pytest.raises(ValueError, match="nested more than 16 types deep"):
        column(json.loads("[" * 16 + "1" + "]" * 16))
    assert column(json.loads("[" * 15 + "1" + "]" * 15)).ndim == 15


def test_a_failing_stream_is_reported():
    batch = pa.record_batch({"a": [1]})

    def failing():
        yield batch
        raise KeyError("the disk fell off")

    with pytest.raises(OSError, match="the disk fell off"):
        stoker.collate(pa.RecordBatchReader.from_batches(batch.schema, failing()))


@pytest.mark.parametrize("permutation", [None, [1, 0, 2], [2, 0, 1]])
def test_fixed_shape_tensors_have_their_logical_axes(permutation):
    stored = np.arange(5 * 24).reshape(5, 2, 3, 4)
    arrow_type = pa.fixed_shape_tensor(pa.int64(), [2, 3, 4], permutation=permutation)
    tensors = arrow_type.wrap_array(pa.FixedSizeListArray.from_arrays(stored.ravel(), 24))
    wanted = stored.transpose(0, *np.add(permutation or [0, 1, 2], 1))
    assert_array_equal(column(tensors[1:]), wanted[1:], strict=True)
    clips = column(pa.ListArray.from_arrays([0, 2, 5], tensors))
    assert lists(clips) == [wanted[:2].tolist(), wanted[2:].tolist()]


@pytest.mark.parametrize("metadata", [b"[2, 300]", pickle.dumps((2, 300), 5)])
@pytest.mark.parametrize(("version", "kind"), [("", pa.list_), ("_v2", pa.large_list)])
def test_tensors_of_ray_get_their_shape(version, kind, metadata):
    def collate(rows):
        storage = pa.array(rows, kind(pa.float32()))
        return stoker.collate(extension_table(storage, f"ray.data.arrow_tensor{version}", metadata))

    values = np.arange(600.0)
    assert_array_equal(
        collate([values, None])["x"], [values.reshape(2, 300), np.full((2, 300), NAN)]
    )
    assert collate([])["x"].shape == (0, 2, 300)
    with pytest.raises(ValueError, match="'x' has a tensor without the 600 items"):
        collate([np.zeros(599), np.zeros(601)])


def test_metadata_is_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    for metadata in (pickle.dumps((Trap(),)), pickle.dumps(Trap(), 0), b"\x80", b"[-1]", b"{}"):
        with pytest.raises(ValueError, match=r"'x'.*metadata cannot be read"):
            stoker.collate(extension_table(pa.array([[1]]), "ray.data.arrow_tensor", metadata))
    assert not list(tmp_path.iterdir())


def shaped(tensors, name="ray.data.arrow_variable_shaped_tensor", metadata=b"2", **options):
    rows = [None if t is None else {"data": t.ravel(), "shape": t.shape} for t in tensors]
    shape = pa.list_(pa.int64()) if name.startswith("ray") else pa.list_(pa.int32(), 2)
    storage = pa.array(rows, pa.struct({"data": pa.list_(pa.float64()), "shape": shape}))
    return stoker.collate(extension_table(storage, name, metadata), **options)["x"]


def test_tensors_may_each_have_their_shape():
    wide, tall = np.arange(3.0).reshape(1, 3), np.arange(4.0).reshape(2, 2)
    assert lists(shaped([wide, None, tall])) == [wide.tolist(), None, tall.tolist()]
    assert shaped([wide, None], fill=0)[1].shape == (0, 0)
    assert_array_equal(shaped([tall, tall]), [tall, tall], strict=True)
    assert len(shaped([])) == 0
    values, lengths = shaped([wide, tall, None], ragged="pad", padding=9, fill=8)
    assert values.tolist() == [[[0, 1, 2], [9] * 3], [[0, 1, 9], [2, 3, 9]], [[8] * 3] * 2]
    assert lengths.tolist() == [[1, 3], [2, 2], [0, 0]]
    turned = ("arrow.variable_shape_tensor", b'{"permutation": [1, 0]}')
    assert lists(shaped([wide, tall], *turned)) == [wide.T.tolist(), tall.T.tolist()]
    assert shaped([wide, tall], *turned, ragged="pad").lengths.tolist() == [[3, 1], [2, 2]]
    assert lists(shaped([None], *turned)) == [None]
    assert shaped([wide], turned[0], b'{"permutations": [1, 0]}').shape == (1, 3, 1)
    wrong = pa.array([{"data": [1, 2], "shape": [3]}])
    with pytest.raises(ValueError, match="'x' has a tensor that does not fit its shape"):
        stoker.collate(extension_table(wrong, "ray.data.arrow_variable_shaped_tensor", b"1"))


def test_arrow_memory_is_shared_only_read_only():
    values = np.arange(12)
    array = pa.ListArray.from_arrays([0, 3, 6, 9, 12], values)
    for given in (array, pa.chunked_array([array[:1], array[1:]])):
        shared = stoker.collate(given)
        assert np.shares_memory(shared, values)
        with pytest.raises(ValueError, match="WRITEABLE"):
            shared.flags.writeable = True
    swapped = pa.chunked_array([array[1:], array[:1]])
    for own in (stoker.collate(array, copy=True), stoker.collate(swapped)):
        own[...] = -1
        assert own.ctypes.data % 64 == 0
    assert values.tolist() == list(range(12))


def test_a_shared_column_holds_itself_and_no_other():
    gc.collect()
    before = pa.total_allocated_bytes()
    table = pa.table({"big": pa.repeat(1, 100_000), "small": pa.repeat(np.int8(2), 100_000)})
    small = stoker.collate(table.to_reader(30_000))["small"]
    del table
    assert 100_000 <= pa.total_allocated_bytes() - before < 200_000
    assert small.sum() == 200_000
    del small
    assert pa.total_allocated_bytes() == before


def test_a_batch_is_yours_and_a_loop_reuses_its_memory():
    def collate(value):
        return stoker.collate(pa.repeat(value, 50_000), copy=True)

    with ThreadPoolExecutor(4) as pool:
        held = list(pool.map(collate, range(20)))
    assert all((batch == value).all() for value, batch in enumerate(held))
    addresses = {batch.ctypes.data for batch in held}
    del held
    assert collate(0).ctypes.data in addresses
    with pytest.raises(MemoryError):
        _core.lend(2**60)


@pytest.mark.full
def test_it_works_after_a_fork():
    run_python(
        """
        import os, numpy as np, pyarrow as pa, stoker

        def works():
            column = pa.array(np.arange(1 << 20))
            return stoker.collate(column, threads=3, dtypes="int32").sum() == 2**39 - 2**19

        assert works()
        if os.fork() == 0:
            os._exit(0 if works() and works() else 1)
        assert os.wait()[1] == 0 and works()
        """
    )


@pytest.mark.full
def test_a_long_stream_can_be_interrupted():
    """No Python code makes these batches, so only collate can notice the signal."""
    run_python(
        """
        import itertools, operator, signal, pyarrow as pa, pytest, stoker

        batch = pa.record_batch({"a": [1]})
        batches = itertools.repeat(batch, 10**6)
        stream = pa.RecordBatchReader.from_batches(batch.schema, batches)
        signal.signal(signal.SIGVTALRM, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            stoker.collate(stream)
        assert operator.length_hint(batches) > 0
        """
    )
