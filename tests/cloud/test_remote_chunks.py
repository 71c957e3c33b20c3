"""Rows of remote Zarr arrays: their values, their requests, and files that change or break."""

from dataclasses import replace

import numpy as np
import pytest

from shard_files import (
    MISSING,
    edit_index,
    listed,
    open_node,
    resized,
    shard_path,
    some_bytes,
    some_rows,
    store_array,
)
from stoker import BadSampleError, StorageError
from stoker._zarr import pack_shards, read_rows, remote_files, remote_rows, shard_key
from stoker._zarr.metadata import Place
from zarr_layouts import by_tensorstore, by_zarr, check_reads

pytestmark = pytest.mark.full


def uploaded(place, array):
    place.upload(array.place.path, "a/")
    return replace(array, place=Place.of(place.url("a"), place.options))


def rewrite(place, array, rows, values, kept):
    for shard, data in pack_shards(array, rows, values, kept).items():
        place.put(f"a/{shard_key(array, shard)}", bytes(data))


@pytest.mark.parametrize("write", [by_tensorstore, by_zarr])
@pytest.mark.parametrize("seed", range(8))
def test_any_layout(http, tmp_path, monkeypatch, write, seed):
    if seed % 4 > 1:
        monkeypatch.setattr(remote_files, "_PIECE_BYTES", 100)
        monkeypatch.setattr(remote_files, "_MOST_GAP_BYTES", 10)
        monkeypatch.setattr(remote_rows, "_WAVE_FILES", 1)
        monkeypatch.setattr(remote_rows, "_AHEAD_WAVES", 1)
    values = write(tmp_path, seed)
    check_reads(uploaded(http, open_node(tmp_path)), values, seed)


def test_requests_are_few_and_small(s3, tmp_path):
    values = some_rows(40, 50_000)
    array = uploaded(s3, store_array(tmp_path, values, shard_rows=20))
    for rows, requests, most_rows in [
        ([3], 2, 1),  # the index, and the chunk
        ([4], 1, 1),
        ([19, 0, 2, 0], 2, 4),
        (range(20, 40), 1, 20),  # the index comes along
    ]:
        s3.proxy.reset()
        assert np.array_equal(read_rows(array, np.array(rows)), values[rows])
        assert len(s3.proxy.requests()) == requests
        assert s3.proxy.bytes() < (most_rows + 0.1) * 50_000


def test_wider_gaps_are_bridged_once_the_link_has_proved_fast(s3, tmp_path, monkeypatch):
    values, rows = some_rows(40, 50_000), np.array([0, 6, 20, 26])
    array = uploaded(s3, store_array(tmp_path, values, shard_rows=20))
    read_rows(array, rows)
    for rate, requests in ((1e8, 4), (1e9, 2)):
        monkeypatch.setitem(remote_files._best_rates, array.place.bucket, rate)
        s3.proxy.reset()
        assert np.array_equal(read_rows(array, rows), values[rows])
        assert len(s3.proxy.requests()) == requests
    rewrite(s3, array, range(20, 21), values[:1], 40)
    assert np.array_equal(read_rows(array, rows), values[[0, 6, 0, 26]])


def test_overwrites_and_appends_are_seen(remote, tmp_path):
    values = some_bytes(10)
    array = uploaded(remote, store_array(tmp_path, values))
    assert listed(read_rows(array, np.array([9, 1, 9]))) == [values[9], values[1], values[9]]
    values[0], values[1] = values[1], values[0]
    rewrite(remote, array, range(2), values[:2], 10)
    rewrite(remote, array, range(10, 11), [b"new"], 10)
    assert listed(read_rows(resized(array, 11), range(11))) == [*values, b"new"]


def test_a_shard_that_is_replaced_after_its_index_was_read(remote, tmp_path, monkeypatch):
    values = some_bytes(8)
    array = uploaded(remote, store_array(tmp_path, values))
    open_remote = remote_files.open_remote

    def open_and_replace(*arguments):
        monkeypatch.undo()
        opened = open_remote(*arguments)
        rewrite(remote, array, range(8), values[::-1], 0)
        return opened

    monkeypatch.setattr(remote_files, "open_remote", open_and_replace)
    assert listed(read_rows(array, range(1))) == [values[7]]


def test_damage_is_reported(remote, tmp_path):
    local = store_array(tmp_path, some_rows(48, 3))
    shard_path(local, 0).write_bytes(b"\0" + shard_path(local, 0).read_bytes()[1:])
    shard_path(local, 1).write_bytes(shard_path(local, 1).read_bytes()[:-1])
    shard_path(local, 2).write_bytes(b"")
    shard_path(local, 3).write_bytes(shard_path(local, 4).read_bytes())
    edit_index(local, 4, 0, MISSING, MISSING)
    shard_path(local, 5).unlink()
    array = uploaded(remote, local)
    causes = ["checksum", "truncated", "truncated", "misplaced", "chunk is missing"]
    for shard, cause in enumerate(causes):
        with pytest.raises(BadSampleError, match=rf"/a/c\.{shard}\.0 \(row {8 * shard}\).*{cause}"):
            read_rows(array, np.array([8 * shard]))
    with pytest.raises(StorageError, match=r"c\.5\.0 \(rows 40 to 47\): the file is missing"):
        read_rows(array, range(40, 48))
    assert not read_rows(replace(array, complete=False), np.array([32, 40])).any()


@pytest.mark.parametrize(("fault", "requests"), [("drop", 2), ("no range", 3)])
def test_a_broken_reply_or_a_server_without_suffix_ranges(http, tmp_path, fault, requests):
    values = some_rows(8, 300)
    array = uploaded(http, store_array(tmp_path, values))
    http.proxy.fail(fault, after=100 if fault == "drop" else None)
    assert np.array_equal(read_rows(array, range(8)), values)
    assert len(http.proxy.requests()) == requests


def test_only_the_range_that_failed_is_asked_for_again(s3, tmp_path):
    values = some_rows(12, 70_000)
    array = uploaded(s3, store_array(tmp_path, values, shard_rows=12))
    s3.proxy.fail(503, skip=2)
    assert np.array_equal(read_rows(array, range(0, 12, 4)), values[::4])
    assert [request.status for request in s3.proxy.requests()].count(206) == 4
