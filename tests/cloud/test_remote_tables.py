"""Parquet and Arrow files behind URLs."""

import numpy as np
import pyarrow as pa
import pytest

import stoker
from samples import photos, pillow_decode
from stoker._sources.tables import parquet_cuts
from table_files import FORMATS, labelled_table, loaded, write_table

pytestmark = pytest.mark.full

PHOTOS = photos(12)
BALLAST = 100_000
GROUPS = 3


def put_table(remote, name, folder, images=PHOTOS, rows=4, **options):
    rng = np.random.default_rng(0)
    table = labelled_table(images).add_column(0, "ballast", [[rng.bytes(BALLAST) for _ in images]])
    table = table.append_column("more", table["ballast"])
    return remote.put(name, write_table(folder / name, table, rows, **options).read_bytes())


@pytest.mark.parametrize("kind", FORMATS)
def test_only_the_columns_asked_for_are_fetched_and_only_once(remote, proxy, tmp_path, kind):
    url = put_table(remote, f"a.{kind}", tmp_path)
    data = stoker.open(url, storage_options=remote.options)
    assert proxy.bytes() < 1.5 * BALLAST
    assert data._fingerprint == stoker.open(tmp_path / f"a.{kind}")._fingerprint
    for epoch in range(2):
        proxy.reset()
        fields = ("image", "label", "index")
        for images, labels, indices in stoker.Loader(data, 5, fields=fields, shuffle=True):
            assert labels.tolist() == (indices % 3).tolist()
            for image, index in zip(images, indices, strict=True):
                np.testing.assert_array_equal(image, pillow_decode(PHOTOS[index]))
        assert proxy.bytes() < BALLAST
        assert len(proxy.requests()) <= (0 if epoch else GROUPS)
        data = stoker.open(url, storage_options=remote.options)


def test_a_footer_costs_one_request_and_none_the_next_time(s3, proxy, tmp_path):
    for number in range(3):
        put_table(s3, f"data/train-0000{number}-of-00003.parquet", tmp_path)
    s3.put("README.md", b"")
    for source, reads in (
        ("", 3),
        ("data/train-*", 0),
        ("data/train-0000{0..2}-of-00003.parquet", 0),
    ):
        proxy.reset()
        data = stoker.open(s3.url(source), storage_options=s3.options)
        assert (len(data), data.classes) == (36, ["ant", "bee", "cat"])
        assert sum(each.bytes > 1 for each in proxy.requests(r"GET [^?]*\.parquet")) == reads
    put_table(s3, "data/test-00000-of-00001.parquet", tmp_path)
    with pytest.raises(ValueError, match="different splits"):
        stoker.open(s3.url(), storage_options=s3.options)


def test_a_folder_that_spark_named_like_a_file(s3, tmp_path):
    path = write_table(tmp_path / "a.parquet", pa.table({"n": [1]}))
    for year in (2023, 2024):
        s3.put(f"out.parquet/year={year}/part-0.parquet", path.read_bytes())
    data = stoker.open(s3.url("out.parquet"), storage_options=s3.options)
    assert loaded(data, "year") == [2023, 2024]


def test_a_replaced_object_is_never_read(remote, tmp_path):
    data = stoker.open(put_table(remote, "a.parquet", tmp_path), storage_options=remote.options)
    put_table(remote, "a.parquet", tmp_path, PHOTOS[::-1])
    with pytest.raises(stoker.StorageError, match="replaced"):
        loaded(data, "image", on_error="skip")


def test_it_works_without_a_cache_and_through_faults(http, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    data = stoker.open(put_table(http, "a.parquet", tmp_path), storage_options=http.options)
    fault = proxy.fail("drop", times=2, after=10)
    assert (loaded(data, "label"), fault.hits) == ([0, 1, 2] * 4, 2)


def test_a_part_of_a_large_row_group_is_fetched_alone(http, proxy, tmp_path, monkeypatch):
    for name in ("LARGE_GROUP", "PART_BYTES", "SMALL_LEAF"):
        monkeypatch.setattr(parquet_cuts, name, 4 * BALLAST)
    options = {"use_dictionary": False, "data_page_size": 1, "write_batch_size": 1}
    url = put_table(http, "a.parquet", tmp_path, rows=len(PHOTOS), **options)
    data = stoker.open(url, storage_options=http.options)
    expected = stoker.open(tmp_path / "a.parquet")[8]["ballast"]
    proxy.reset()
    assert loaded(data.subset([8]), "ballast") == [expected]
    assert BALLAST < proxy.bytes() < 3 * BALLAST
    assert loaded(data, "label") == [0, 1, 2] * 4


def test_a_remote_table_names_no_local_file_unless_allowed(http, tmp_path):
    (tmp_path / "a.jpg").write_bytes(PHOTOS[0])
    url = put_table(http, "a.parquet", tmp_path, [str(tmp_path / "a.jpg")])
    with pytest.raises(stoker.BadSampleError, match="outside the dataset"):
        stoker.open(url, storage_options=http.options)[0]
    data = stoker.open(url, images=tmp_path, storage_options=http.options)
    np.testing.assert_array_equal(data[0]["image"], pillow_decode(PHOTOS[0]))


def test_a_wildcard_passes_over_unfinished_output_and_refuses_delta_lake(s3, tmp_path):
    for name in ("out/0.parquet", "out/_temporary/1.parquet"):
        put_table(s3, name, tmp_path)
    for pattern in ("out/*", "out/**/*.parquet"):
        assert len(stoker.open(s3.url(pattern), storage_options=s3.options)) == len(PHOTOS)
    s3.put("out/_delta_log/0.json", b"{}")
    with pytest.raises(ValueError, match="Delta Lake"):
        stoker.open(s3.url("out/*.parquet"), storage_options=s3.options)
