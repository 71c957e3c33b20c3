"""Chunks and shards against zarr-python and tensorstore, in both directions."""

import warnings

import numpy as np
import pytest

from shard_files import (
    BYTES,
    CRC,
    ZSTD,
    commit,
    listed,
    open_node,
    resized,
    sharded,
    some_bytes,
    some_rows,
    store_array,
)
from stoker._zarr import read_rows
from zarr_layouts import GZIP, by_tensorstore, by_zarr, check_reads, pick

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore::Warning:zarr")]


@pytest.mark.parametrize("seed", range(100))
def test_reads_what_tensorstore_wrote(tmp_path, seed):
    values = by_tensorstore(tmp_path, seed)
    check_reads(open_node(tmp_path), values, seed)


@pytest.mark.parametrize("seed", range(50))
def test_reads_what_zarr_wrote(tmp_path, seed):
    values = by_zarr(tmp_path, seed)
    check_reads(open_node(tmp_path), values, seed)


@pytest.mark.parametrize(
    "options",
    [
        {"chunks": (300, 64, 64), "compressors": None},
        {"chunks": (70, 64, 64), "shards": (140, 64, 64), "compressors": None},
        {"chunks": (70, 64, 64), "compressors": [CRC]},
        {"chunks": (300, 16, 24), "shards": (300, 64, 48), "compressors": [ZSTD]},
    ],
)
def test_reads_large_chunks(tmp_path, options):
    import zarr

    values = some_rows(250, 64, 64, dtype=np.uint16)
    zarr.create_array(tmp_path, data=values, **options)
    check_reads(open_node(tmp_path), values, 0, threads=4)


def _numcodec(name, **settings):
    return {"name": f"numcodecs.{name}", "configuration": settings}


_TRANSPOSE = {"name": "transpose", "configuration": {"order": [1, 0]}}


@pytest.mark.parametrize(
    ("dtype", "codecs"),
    [
        ("int32", [_TRANSPOSE, _numcodec("delta", dtype="int32", astype="int16"), BYTES, ZSTD]),
        ("float32", [_numcodec("astype", encode_dtype="uint8", decode_dtype="float32"), BYTES]),
        ("float32", [_numcodec("fixedscaleoffset", offset=1, scale=0.3, astype="uint8"), BYTES]),
        ("float32", [_numcodec("bitround", keepbits=3), BYTES]),
        ("float64", [_numcodec("quantize", digits=1), BYTES]),
        ("bool", [_numcodec("packbits"), BYTES]),
        ("int16", [BYTES, _numcodec("shuffle"), _numcodec("lzma"), _numcodec("fletcher32")]),
        ("int16", [BYTES, _numcodec("crc32"), _numcodec("crc32c", location="start")]),
        ("int16", [BYTES, ZSTD, CRC, _numcodec("adler32"), _numcodec("jenkins_lookup3")]),
        ("int16", [*sharded([2, 2], [BYTES]), GZIP]),
        (str, [*sharded([2, 2], [{"name": "vlen-utf8"}]), GZIP]),
    ],
)
def test_reads_rare_codecs_as_zarr_does(tmp_path, dtype, codecs):
    import zarr

    with warnings.catch_warnings(action="ignore"):
        array = zarr.create((7, 5), chunks=(4, 4), dtype=dtype, codecs=codecs, store=tmp_path)
        array[2:] = (some_rows(5, 5) // 30 * 7).astype(dtype)
        values = array[:]
    if dtype is str:
        values = np.vectorize(str.encode, [object])(values)
    check_reads(open_node(tmp_path), values, 0)


def test_reads_filters_and_records_of_version_2(tmp_path):
    import numcodecs
    import zarr

    numbers = some_rows(9, 5, dtype=">i4")
    records = numbers.astype([("a", ">i2"), ("b", ">f8")])
    for values, filters in [(numbers, [numcodecs.Delta(">i4", "i2")]), (records, None)]:
        options = {"chunks": (4, 3), "filters": filters, "order": "F", "overwrite": True}
        zarr.create_array(tmp_path, data=values, zarr_format=2, **options)
        check_reads(open_node(tmp_path), values, 0)


@pytest.mark.parametrize("seed", range(12))
def test_both_read_what_stoker_wrote(tmp_path, seed):
    import tensorstore
    import zarr

    rng = np.random.default_rng(seed)
    shape, chunk_rows = rng.integers(1, 6, seed % 3), int(rng.integers(1, 4))
    values = some_rows(23, *shape, dtype=pick(rng, ["uint8", "int64", "float32"]), seed=seed)
    array = store_array(tmp_path, values, chunk_rows, 4 * chunk_rows, zstd=seed % 2)
    commit(resized(array, 10), range(10, 23), values[10:], 10)
    rows = rng.permutation(23)[:5]
    values[rows] += 1
    commit(array, rows, values[rows], 23)
    assert np.array_equal(zarr.open_array(tmp_path)[:], values)
    stored = tensorstore.open({"driver": "zarr3", "kvstore": f"file://{tmp_path}"}).result()
    assert np.array_equal(stored.read().result(), values)


def test_zarr_and_stoker_take_turns_at_a_shard(tmp_path):
    import zarr

    values = some_bytes(11)
    array = store_array(tmp_path, values)
    with warnings.catch_warnings(action="ignore"):
        theirs = zarr.open_array(tmp_path, config={"write_empty_chunks": True})
        assert theirs[:].tolist() == values
        values[2:4] = b"theirs", b"ours"
        theirs[2:3] = np.array(values[2:3], object)
        commit(array, range(3, 4), values[3:4], 11)
        assert theirs[:].tolist() == listed(read_rows(array, range(11))) == values
