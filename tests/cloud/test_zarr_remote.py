"""Stores and others' Zarr data, on S3 and on a web server."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stoker
from loading import epoch
from stoker import transforms as T
from stoker._remote import ahead, cached
from stoker._remote.fetcher import Fetcher
from stoker._zarr import metadata_place
from waiting import wait_until
from zarr_stores import (
    SCHEMA,
    SHARD_BYTES,
    assert_same_epoch,
    flip_byte,
    rows_of_photos,
    rows_of_pixels,
    write_store,
)

pytestmark = pytest.mark.full

PIXELS = rows_of_pixels(70)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr("stoker._store.layout.SHARD_BYTES", SHARD_BYTES)


def uploaded(place, folder):
    place.upload(folder, "data/")
    return stoker.open(place.url("data"), storage_options=place.options)


def test_a_remote_store_is_its_local_copy(remote, proxy, tmp_path):
    local = stoker.open(write_store(tmp_path / "a", rows_of_photos(30), SCHEMA))
    data = uploaded(remote, tmp_path / "a")
    assert data.classes == local.classes and not proxy.requests(r"/c\.")
    np.testing.assert_equal(data[29], local[29])

    def measure(sample):
        return {**sample, "seen": len(bytes(sample["image"])) + sample["embedding"].sum()}

    crop = T.RandomResizedCrop(16)
    for options in ({"shuffle": "runs"}, {"weights": "balanced"}, {"map": measure}):
        assert_same_epoch(data, local, transform=crop, **options)
    loader = stoker.Loader(data, 4, shuffle=True)
    batches = iter(loader)
    next(batches)
    resumed = stoker.Loader(local, 4, shuffle=True)
    resumed.load_state_dict(loader.state_dict())
    assert loader.state_dict()["order"] == "runs"
    np.testing.assert_equal(list(resumed), list(batches))


def test_shards_are_fetched_once_and_the_cache_is_never_stale(s3, proxy):
    url, options = s3.url("store"), {"storage_options": s3.options}
    write_store(url, PIXELS, **options)
    assert_same_epoch(stoker.open(url, **options), stoker.open(PIXELS))
    loader = stoker.Loader(stoker.open(url, **options), 8, shuffle=True)
    list(loader)
    assert loader.stats()["fetched_bytes"] == 0 < loader.stats()["disk_cache_bytes"]
    with stoker.Store(url, "a", **options) as store:
        store["image"][:70] = 255 - PIXELS["image"]
    changed = stoker.open({**PIXELS, "image": 255 - PIXELS["image"]})
    assert_same_epoch(stoker.open(url, **options), changed)


def test_without_a_cache_appends_do_no_harm_and_assignments_are_reported(s3, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    url, options = s3.url("store"), {"storage_options": s3.options}
    write_store(url, PIXELS, **options)
    read, unread = (stoker.open(url, **options) for _ in range(2))
    epoch(read)
    with stoker.Store(url, "a", **options) as store:
        store.append(rows_of_pixels(20, first=70))
        for data in (read, unread):
            assert_same_epoch(data, stoker.open(PIXELS))
        store["image"][3] = 255 - PIXELS["image"][3]
    with pytest.raises(stoker.StorageError, match=r"replaced.*open the data again"):
        epoch(read, on_error="skip")


def test_an_append_may_come_between_the_last_shards_index_and_its_chunks(s3, monkeypatch):
    url, options = s3.url("store"), {"storage_options": s3.options}
    data = stoker.open(write_store(url, PIXELS, **options), **options)
    read = cached.read

    def read_after_an_append(*arguments):
        with stoker.Store(url, "a", **options) as store:
            store.append(rows_of_pixels(1))
        return read(*arguments)

    monkeypatch.setattr(cached, "read", read_after_an_append)
    assert_same_epoch(data, stoker.open(PIXELS), fields=("image",))


def test_indexes_are_fetched_before_the_look_that_needs_them(http, proxy, tmp_path, monkeypatch):
    for name in ("LEAD", "REACH", "STRIDE"):
        monkeypatch.setattr(ahead, name, 96 << 10)
    data = uploaded(http, write_store(tmp_path / "a", rows_of_pixels(160)))
    batches = iter(stoker.Loader(data, 8, fields=("image", "index"), prefetch=1))
    waited_for, needs = [], Fetcher.needs

    def noting(fetcher, *found):
        waited_for.extend(fetcher.columns.openings(*found[:2]))
        return needs(fetcher, *found)

    next(batches)
    monkeypatch.setattr(Fetcher, "needs", noting)
    shards = data._source.columns["image"].storage.shards
    for step in range(19):
        wait_until(lambda step=step: len(shards.known()) >= min(step + 7, 20))
        next(batches)
    assert not waited_for


def test_bundles_look_no_further_ahead_than_single_batches(http, tmp_path, monkeypatch):
    for name in ("LEAD", "REACH", "STRIDE"):
        monkeypatch.setattr(ahead, name, 1 << 20)
    data = uploaded(http, write_store(tmp_path / "a", rows_of_pixels(400)))
    seen, needs = [], Fetcher.needs

    def noting(fetcher, sources, samples, stop):
        seen.extend(samples)
        return needs(fetcher, sources, samples, stop)

    monkeypatch.setattr(Fetcher, "needs", noting)
    next(iter(stoker.Loader(data, 1, fields=("image",), prefetch=16)))
    assert 16 <= len(seen) < 100


def test_metadata_of_any_size_is_read(http, monkeypatch):
    monkeypatch.setattr(metadata_place, "_USUAL_BYTES", 10)
    place = metadata_place.Place.of(http.url(), http.options)
    for size in (0, 1, 2, 50):
        http.put(f"{size}.json", b'{"a": "%s"}' % (b"x" * size))
        assert place.document(f"{size}.json") == {"a": "x" * size}
    assert place.document("absent.json") is None


def test_closing_ends_the_wait_for_an_index(http, proxy, tmp_path):
    loader = stoker.Loader(uploaded(http, write_store(tmp_path / "a", PIXELS)), 8)
    proxy.fail("stall", 1000, match=r"/c\.")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(list, loader)
        wait_until(lambda: proxy.requests(r"/c\."))
        loader.close()
        with pytest.raises(RuntimeError, match="closed"):
            waiting.result(20)


def test_ranks_share_a_mix_with_a_remote_store(http, tmp_path):
    local = stoker.open(write_store(tmp_path / "a", PIXELS))
    data = pickle.loads(pickle.dumps(uploaded(http, tmp_path / "a")))
    mixed = stoker.mix([data, local, stoker.open(PIXELS)], labels="numbers")
    options = {"fields": ("image", "index", "part"), "shuffle": True, "world_size": 3}
    batches = [batch for rank in range(3) for batch in epoch(mixed, rank=rank, **options)]
    images, rows, parts = map(np.concatenate, zip(*batches, strict=True))
    assert sorted(parts * 70 + rows) == list(range(210))
    np.testing.assert_equal(images[..., 0], PIXELS["image"][rows])


def test_damage_is_reported(http, tmp_path):
    path = write_store(tmp_path / "a", PIXELS)
    flip_byte(path / "image/c.1.0.0", 5)
    flip_byte(path / "image/c.2.0.0", -20)
    (path / "image/c.3.0.0").unlink()
    data = uploaded(http, path)
    (batch,) = epoch(data.subset(slice(16)), 16, on_error="skip")
    assert batch["index"].tolist() == [*range(8), *range(9, 16)]
    for row, cause in ((16, "checksum"), (24, "missing")):
        with pytest.raises(stoker.StorageError, match=cause):
            epoch(data.subset([row]), on_error="skip")


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_others_groups(remote, tmp_path, version):
    import zarr

    group = zarr.open_group(tmp_path / "a", zarr_format=version)
    rows = {"image": PIXELS["image"], "more/a b": PIXELS["label"]}
    for name, values in rows.items():
        group.create_array(name, data=values, chunks=(16, 20, 20)[: values.ndim])
    if remote.url().startswith("http"):
        with pytest.raises(ValueError, match="consolidate_metadata"):
            uploaded(remote, tmp_path / "a")
        zarr.consolidate_metadata(tmp_path / "a")
    assert_same_epoch(uploaded(remote, tmp_path / "a"), stoker.open(rows), shuffle="full")
    one = stoker.open({"x": remote.url("data/image")}, storage_options=remote.options)
    assert_same_epoch(one, stoker.open({"x": PIXELS["image"]}))
