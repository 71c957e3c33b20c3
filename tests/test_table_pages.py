"""Pictures that are found in place in Parquet's pages, with pyarrow as the reference."""

import contextlib
import random
import threading

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stoker
from stoker import _core
from stoker._sources.tables import catalogue, parquet_blobs, parquet_cuts, parquet_pages
from table_files import loaded, pictures, write_table

RNG = np.random.default_rng(0)
BLOBS = [RNG.bytes(9000 + row) + bytes(40) for row in range(20)]


@pytest.fixture
def in_place(monkeypatch):
    """For each attempt, whether it did without pyarrow."""
    outcomes, read = [], parquet_blobs.read

    def noted(*arguments):
        spans = read(*arguments)
        outcomes.append(spans is not None)
        return spans

    monkeypatch.setattr(parquet_blobs, "read", noted)
    return outcomes


def stored_bytes(path):
    blocks = stoker.open(path)._source.columns["image"].storage.blocks
    loads = (blocks.load(block, ["image"], threading.Event()) for block in range(len(blocks.ends)))
    cells = [load["image"] for load in loads]
    return [
        None if row in each.failures else each.values[row]
        for each in cells
        for row in range(len(each.values))
    ]


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("compression", ["none", "snappy", "zstd"])
@pytest.mark.parametrize("dictionary_bytes", [0, 50_000, 1 << 20])
def test_usual_pages_need_no_pyarrow(tmp_path, in_place, version, compression, dictionary_bytes):
    blobs = [BLOBS[0]] * 9 + BLOBS + BLOBS[3:5]
    options = {
        "data_page_version": version,
        "compression": compression,
        "use_dictionary": dictionary_bytes > 0,
        "dictionary_pagesize_limit": dictionary_bytes,
        "data_page_size": 30_000,
        "write_batch_size": 5,
    }
    path = write_table(tmp_path / "a.parquet", pa.table({"image": pictures(blobs)}), 50, **options)
    assert (stored_bytes(path), in_place) == (blobs, [True])


def test_a_column_that_cannot_be_null_has_no_levels(tmp_path, in_place):
    table = pa.table([BLOBS], pa.schema([pa.field("image", pa.binary(), nullable=False)]))
    path = write_table(tmp_path / "a.parquet", table, 50, data_page_version="1.0")
    assert (stored_bytes(path), in_place) == (BLOBS, [True])


@pytest.mark.parametrize(
    ("blobs", "options"),
    [
        ([*BLOBS, None], {"data_page_version": "1.0"}),
        ([None, *BLOBS], {"data_page_version": "2.0"}),
        (BLOBS, {"write_page_checksum": True}),
        (BLOBS, {"use_dictionary": False, "column_encoding": "DELTA_LENGTH_BYTE_ARRAY"}),
    ],
)
def test_other_pages_are_left_to_pyarrow(tmp_path, in_place, blobs, options):
    path = write_table(tmp_path / "a.parquet", pa.table({"image": blobs}), 50, **options)
    assert (stored_bytes(path), in_place) == (blobs, [False])


def test_the_parts_of_a_large_row_group(tmp_path, in_place, monkeypatch):
    for name in ("LARGE_GROUP", "PART_BYTES", "SMALL_LEAF"):
        monkeypatch.setattr(parquet_cuts, name, 30_000)
    table = pa.table({"image": pictures(BLOBS), "jpg": [2 * blob for blob in BLOBS]})
    options = {"dictionary_pagesize_limit": 1, "data_page_size": 25_000, "write_batch_size": 1}
    assert stored_bytes(write_table(tmp_path / "a.parquet", table, 50, **options)) == BLOBS
    assert len(in_place) > 4 and all(in_place)


@pytest.mark.parametrize(
    ("levels", "whole"), [(b"\x0a\x02", True), (b"\x03\xaa\x02", True), (b"\x03\xaa\x01", False)]
)
def test_levels_may_be_packed_as_polars_writes_them(levels, whole):
    page = memoryview(len(levels).to_bytes(4, "little") + levels + b"values")
    with contextlib.nullcontext() if whole else pytest.raises(ValueError, match="nulls"):
        assert parquet_blobs._after_levels(page, 5, 2) == b"values"


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("nullable", [False, True])
def test_damaged_pages_give_an_error_or_no_other_bytes_than_pyarrow(
    tmp_path, monkeypatch, in_place, uncached, version, nullable
):
    monkeypatch.setattr(catalogue, "settle", lambda _: None)
    monkeypatch.setattr(parquet_blobs, "_LEAST_BYTES", 0)
    blobs = [BLOBS[row][:200] for row in (0, 1, 1, 0, 2, 1, 3, 4, 5, 6, 7, 8)]
    # Videos are found as pictures are, and come as their bytes.
    table = pa.table([blobs], pa.schema([pa.field("video", pa.binary(), nullable)]))
    options = {"dictionary_pagesize_limit": 700, "data_page_size": 1, "write_batch_size": 3}
    options |= {"data_page_version": version, "compression": None, "write_statistics": False}
    path = write_table(tmp_path / "a.parquet", table, 50, **options)
    content, rng = path.read_bytes(), random.Random(0)
    start, end = parquet_pages.range_of(pq.read_metadata(path).row_group(0).column(0))
    pages = parquet_pages.pages_in(memoryview(content)[start:end])
    places = [start + n for page in pages for n in range(page.start, min(page.body + 12, page.end))]
    for number in range(450):
        damaged = bytearray(content)
        damaged[rng.choice(places)] ^= rng.choice([1, 2, 4, 8, rng.randrange(1, 256)])
        (path := tmp_path / f"{number}.parquet").write_bytes(damaged)
        with contextlib.suppress(stoker.StorageError, stoker.BadSampleError):
            found = loaded(stoker.open(path), "video", len(blobs))
            if found != blobs:
                # Such a repetitive column is read as a dictionary, unless it is found in place.
                peer = pq.read_table(path, read_dictionary=[] if in_place[-1] else ["video"])
                assert found == peer["video"].to_pylist()
    assert set(in_place) == {False, True}


@pytest.mark.parametrize("version", ["1.0", "2.0"])
def test_a_damaged_header_is_refused_or_stays_within_its_chunk(tmp_path, version):
    table = pa.table({"text": ["ant", "bee", None]})
    path = write_table(tmp_path / "a.parquet", table, data_page_version=version)
    start, end = parquet_pages.range_of(pq.read_metadata(path).row_group(0).column(0))
    chunk, rng, refused = path.read_bytes()[start:end], random.Random(0), 0
    for _ in range(2000):
        damaged = bytearray(chunk)
        for _ in range(rng.randint(1, 3)):
            damaged[rng.randrange(len(chunk))] = rng.randrange(256)
        try:
            for page in parquet_pages.pages_in(memoryview(damaged)):
                assert page.start < page.body <= page.end <= len(chunk)
                assert min(page.values, page.unpacked_size, page.rows or 0) >= 0
        except ValueError as error:
            assert "is damaged" in str(error)
            refused += 1
    assert 0 < refused < 2000


def test_a_damaged_length_is_a_failure_of_storage(tmp_path):
    path = write_table(tmp_path / "a.parquet", pa.table({"image": BLOBS}), 50, compression=None)
    content = bytearray(path.read_bytes())
    content[content.index(BLOBS[7]) - 1] = 1
    path.write_bytes(content)
    with pytest.raises(stoker.StorageError, match="row group 0"):
        stoker.open(path)[0]


@pytest.mark.parametrize(
    "data",
    [b"", b"a", b"abc" * 500, BLOBS[0][:100] * 3, BLOBS[0] * 2, RNG.bytes(70_000)],
    ids=len,
)
def test_snappy_is_unpacked_as_pyarrow_packed_it(data):
    packed, out = pa.compress(data, "snappy", asbytes=True), bytearray(len(data))
    assert _core.unpack_snappy(packed, out) and out == data
    assert not _core.unpack_snappy(packed[:-1], out)
    assert not _core.unpack_snappy(packed + b"\0a", out)
    assert not _core.unpack_snappy(packed, bytearray(len(data) + 1))


def test_a_copy_reaches_only_what_was_written():
    out = bytearray(3)
    valid = [_core.unpack_snappy(b"\x03\x00a\x07%c\0\0\0" % distance, out) for distance in range(3)]
    assert (valid, out) == ([False, True, False], b"aaa")
