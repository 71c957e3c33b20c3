"""The shuffle by runs, and streams, on real servers."""

import itertools
import threading

import numpy as np
import pytest

import stoker
from samples import write_shard

pytestmark = pytest.mark.full

SHARDS, SAMPLES, SIZE = 4, 240, 100_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("order")
    for shard in range(SHARDS):
        numbers = range(shard * SAMPLES, (shard + 1) * SAMPLES)
        samples = {f"{n:04}": {"bin": b"%05d" % n * (SIZE // 5), "cls": b"%d" % n} for n in numbers}
        write_shard(folder / f"{shard}.tar", samples)
    return folder


def loader_of(data, batch_size=32, **options):
    return stoker.Loader(data, batch_size, fields=["label", "bin"], threads=1, **options)


def labels_of(batches):
    found = []
    for labels, values in batches:
        assert [int(value[-5:]) for value in values] == labels.tolist()
        found += labels.tolist()
    return found


def test_ranks_fetch_their_share_and_states_move_with_the_data(http, folder, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    http.upload(folder)
    remote = stoker.open(http.url("{0..3}.tar"), storage_options=http.options)
    local = stoker.open(folder)
    for shuffle in (True, False):
        seen = []
        for rank in range(4):
            http.proxy.reset()
            seen += labels_of(loader_of(remote, shuffle=shuffle, rank=rank, world_size=4))
            assert SAMPLES * SIZE < http.proxy.bytes() < 1.15 * SAMPLES * SIZE
        assert sorted(seen) == list(range(len(local)))
    for first, second, kind in ((remote, local, "runs"), (local, remote, "full")):
        whole = labels_of(loader_of(local, shuffle=kind))
        before, after = loader_of(first, 100, shuffle=True), loader_of(second, shuffle=True)
        begun = labels_of(itertools.islice(before, 8))
        after.load_state_dict(before.state_dict())
        assert begun + labels_of(after) == whole
    weighted = loader_of(remote, weights=np.ones(len(local)))
    assert weighted.state_dict()["order"] == "shuffled"


def test_a_stream_reads_each_byte_once_and_loses_nothing_to_faults(s3, folder):
    s3.upload(folder)
    s3.put("0_stats.json", b"{}")
    data = stoker.open(s3.url(), stream=True, storage_options=s3.options)
    assert s3.proxy.bytes() < 9 << 20
    s3.proxy.fail(503, 2, match="1.tar")
    s3.proxy.fail("drop", match="2.tar", after=100_000)
    loader = loader_of(data, shuffle=True)
    first = labels_of(loader)
    assert first == labels_of(loader_of(stoker.open(folder, stream=True), shuffle=True))
    assert sorted(first) == list(range(SHARDS * SAMPLES))
    assert s3.proxy.bytes() < 1.05 * SHARDS * SAMPLES * SIZE
    s3.proxy.reset()
    assert sorted(labels_of(loader)) == sorted(first)
    assert s3.proxy.bytes() == 0
    fresh = s3.put("other/0.tar", (folder / "0.tar").read_bytes())
    loader = loader_of(stoker.open(fresh, stream=True, storage_options=s3.options), on_error="skip")
    s3.put("other/0.tar", (folder / "1.tar").read_bytes())
    with pytest.raises(stoker.StorageError, match=r"other/0\.tar"):
        labels_of(loader)


def test_closing_a_stream_does_not_wait_for_a_stalled_server(http, tmp_path):
    shard = write_shard(tmp_path / "a.tar", {"a": {"bin": b"", "cls": b"0"}}).read_bytes()
    urls = [http.put(f"{n}.tar", shard) for n in range(2)]
    loader = loader_of(stoker.open(urls, stream=True, storage_options=http.options))
    http.proxy.fail("stall", 100, match="1.tar")
    threading.Timer(0.2, loader.close).start()
    with pytest.raises(RuntimeError, match="closed"):
        next(iter(loader))
