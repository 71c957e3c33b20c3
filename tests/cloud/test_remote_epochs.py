"""What epochs over remote data cost, as counted by the proxy."""

import threading
from pathlib import Path

import numpy as np
import pytest

import stoker
from samples import photos, write_shard
from stoker import _cache
from stoker._remote import RemoteObject

pytestmark = pytest.mark.full

SIZE = 110_000
SAMPLES = 1000


def forget_data():
    for path in Path(_cache.folder()).glob("stoker-data-*"):
        path.unlink()


def epoch(data, **options):
    with stoker.Loader(data, 50, shuffle=True, **options) as loader:
        return list(loader), loader.stats()


def test_ranks_fetch_their_share_once(http, proxy):
    noise = np.random.default_rng(0).bytes(SIZE + SAMPLES)
    http.folder.mkdir()
    for shard, numbers in enumerate(np.arange(SAMPLES).reshape(2, -1)):
        samples = {f"{i}": {"bin": noise[i : i + SIZE]} for i in numbers}
        write_shard(http.folder / f"{shard}.tar", samples)
    data = stoker.open(http.url("{0..1}.tar"), storage_options=http.options)
    proxy.reset()
    assert epoch(data)[1]["disk_cache_bytes"] >= SAMPLES * SIZE and not proxy.log
    forget_data()
    for rank in range(4):
        proxy.reset()
        batches, stats = epoch(data, fields=("bin", "index"), rank=rank, world_size=4)
        for blobs, indices in batches:
            assert blobs == [noise[i : i + SIZE] for i in indices]
        assert SAMPLES * SIZE / 4.1 < proxy.bytes() < 1.15 * SAMPLES * SIZE / 4
        assert stats["fetched_bytes"] == proxy.bytes()
        for_the_first_batch = 2 * len(batches[0][1])
        assert len(proxy.log) - for_the_first_batch < SAMPLES / 4 / 8
    proxy.reset()
    epoch(data, seed=1, rank=2, world_size=3)
    assert not proxy.log


def test_a_folder_is_fetched_many_objects_at_once_and_shares_cache_files(s3, proxy, monkeypatch):
    pictures = photos(25)
    for number, picture in enumerate(pictures):
        s3.put(f"cats/{number:02}.jpg", picture)
    together, read = threading.Barrier(len(pictures)), RemoteObject.read

    def read_together(*arguments):
        together.wait(60)
        return read(*arguments)

    def check(requests):
        data = stoker.open(s3.url(), storage_options=s3.options)
        proxy.reset()
        (((images, indices),), _) = epoch(data, fields=("image", "index"))
        np.testing.assert_equal(images, [stoker.decode(pictures[i]) for i in indices])
        assert len(proxy.log) == requests

    with monkeypatch.context() as patch:
        patch.setattr(RemoteObject, "read", read_together)
        check(requests=25)
    assert len(list(Path(_cache.folder()).glob("stoker-data-*"))) == 1
    check(requests=0)
    pictures[24] = pictures[3]
    s3.put("cats/24.jpg", pictures[24])
    check(requests=1)
