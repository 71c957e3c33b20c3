"""Remote data gives the batches of local data, in any order, and fetches little else."""

import gc
import tarfile
import threading
import weakref

import numpy as np
import pytest

import stoker
from archives import link, write_tar
from far_away import far_away, fetchers, stall
from samples import labelled_shard, photos, run_python, write_shard
from sanitizing import forks
from stoker import transforms as T
from stoker._remote import ahead
from waiting import wait_until

SIZE = 100_000
COUNT = 60
PHOTOS = photos(12)


def blob(number, size=SIZE):
    return np.random.default_rng(number).bytes(size)


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    halves = (range(COUNT // 2), range(COUNT // 2, COUNT))
    return [
        write_shard(
            folder / f"{half[0]}.tar",
            {f"{i:03}": {"bin": blob(i), "cls": b"%d" % i} for i in half},
        )
        for half in halves
    ]


@pytest.fixture
def short_sighted(monkeypatch):
    for name, samples in {"LEAD": 6, "STRIDE": 3, "REACH": 12, "MOST_HELD": 25}.items():
        monkeypatch.setattr(ahead, name, samples * SIZE)


def batches(data, batch_size=4, **options):
    with stoker.Loader(data, batch_size, **options) as loader:
        return list(loader)


def fetched(objects):
    return sum(each.fetched for each in objects)


ORDERS = {
    "in turn": {},
    "shuffled": {"shuffle": "full"},
    "weights": {"weights": np.arange(COUNT) % 7 == 0, "samples_per_epoch": 30},
    "one rank": {"shuffle": True, "rank": 1, "world_size": 4},
}


@pytest.mark.parametrize("sight", ["long", "short"])
@pytest.mark.parametrize("order", ORDERS)
def test_any_order_fetches_what_it_needs(shards, order, sight, request):
    if sight == "short":
        request.getfixturevalue("short_sighted")
    data, objects = far_away(*shards)
    seen = set()
    for blobs, labels, indices in batches(data, fields=("bin", "label", "index"), **ORDERS[order]):
        assert labels.tolist() == indices.tolist()
        assert blobs == [blob(index) for index in indices.tolist()]
        seen.update(indices.tolist())
    assert len(seen) * SIZE <= fetched(objects) < 1.15 * len(seen) * SIZE


def requests_of_two_passes(data, objects, **options):
    with stoker.Loader(data, 4, **options) as loader:
        totals = [list(loader) and sum(len(each.log) for each in objects) for _ in range(2)]
    return totals[0], totals[1] - totals[0]


def test_neighbours_share_a_request(shards, uncached):
    first, second = requests_of_two_passes(*far_away(*shards), shuffle=True)
    assert first <= 6 + 2 * 4 and second <= 6


def test_the_first_batch_waits_for_its_own_bytes_alone(shards, uncached):
    data, objects = far_away(*shards)
    options = {"fields": ("bin", "key"), "shuffle": "runs"}
    blobs, keys = batches(stoker.open(shards), **options)[0]
    for each in objects:
        with tarfile.open(each.url.removeprefix("far://")) as archive:
            others = [m.offset_data + SIZE // 2 for m in archive if m.size == SIZE]
        others = [at for at in others if not any(each.content[at : at + 64] in b for b in blobs)]
        each.before = lambda start, end, stop, others=others: (
            any(start <= at < end for at in others) and stall(start, end, stop)
        )
    with stoker.Loader(data, 4, **options) as loader:
        assert next(iter(loader)) == (blobs, keys)


def test_the_reach_grows_with_the_window(tmp_path, short_sighted, uncached):
    samples = {f"{i}": {"bin": blob(0)} for i in range(180)}
    data, objects = far_away(write_shard(tmp_path / "a.tar", samples))
    shuffle = stoker.RunShuffle(streams=1, window=18)
    assert requests_of_two_passes(data, objects, shuffle=shuffle)[1] <= 18


def test_fields_that_are_not_asked_for_are_not_fetched(shards, uncached):
    data, objects = far_away(*shards)
    assert np.concatenate(batches(data, COUNT, fields=("label",))[0]).tolist() == [*range(COUNT)]
    assert fetched(objects) == COUNT * 4096


def test_small_gaps_are_fetched_but_not_held(tmp_path):
    samples = {f"{i}": {"bin": blob(i, 9000), "txt": b"text %d" % i} for i in range(50)}
    data, (shard,) = far_away(write_shard(tmp_path / "a.tar", samples))
    texts = [text for (some,) in batches(data, fields=("txt",)) for text in some]
    assert texts == [f"text {i}" for i in range(50)] and len(shard.log) == 1


def test_a_second_epoch_comes_from_the_disk(shards):
    data, objects = far_away(*shards)
    loader = stoker.Loader(data.subset(np.arange(COUNT) % 3 != 0), 4, shuffle=True)
    assert loader.stats()["fetched_bytes"] == 0
    list(loader)
    first = loader.stats()
    assert first["fetched_bytes"] == fetched(objects) < 0.75 * COUNT * SIZE
    list(loader)
    assert loader.stats()["fetched_bytes"] == first["fetched_bytes"] == fetched(objects)
    assert loader.stats()["disk_cache_bytes"] - first["disk_cache_bytes"] >= 40 * SIZE
    assert "fetched_bytes" not in stoker.Loader(stoker.open(shards), 4).stats()


def test_it_reads_ahead_but_only_so_far(shards, short_sighted, uncached):
    data, objects = far_away(*shards)
    with stoker.Loader(data, 2, prefetch=1) as loader:
        waiting = iter(loader)
        assert [next(waiting)["index"][-1] for _ in range(3)][-1] == 5
        wait_until(lambda: fetched(objects) > 15 * SIZE)
    wait_until(lambda: fetchers() == 0)
    assert fetched(objects) < 25 * SIZE


def test_pieces_are_let_go(shards, short_sighted, uncached):
    data, objects = far_away(*shards)
    alive = weakref.WeakValueDictionary()

    def tracked(source):
        def read(start, end, stop):
            alive[source.url, start] = piece = np.frombuffer(source.content[start:end], np.uint8)
            return piece.data

        return read

    for each in objects:
        each.read = tracked(each)
    loader = stoker.Loader(data, 2, shuffle="full", samples_per_epoch=4 * COUNT, threads=2)
    held = [sum(len(piece) for piece in list(alive.values())) for _ in loader]
    assert 0 < max(held) < COUNT * SIZE
    for _ in loader:
        break
    wait_until(lambda: not alive)


def test_pictures_mixes_views_and_cutmix(tmp_path):
    near, far = (labelled_shard(tmp_path / name, PHOTOS) for name in ("near.tar", "far.tar"))
    crop = T.RandomResizedCrop(16)
    for options in (
        {"transform": [crop, crop]},
        {"transform": crop, "batch_transform": T.CutMix(num_classes=12)},
    ):
        parts = (far_away(far)[0], stoker.open(far))
        mixes = (stoker.mix([stoker.open(near), part], labels="numbers") for part in parts)
        got, expected = (batches(mix, fields=("image", "label"), **options) for mix in mixes)
        np.testing.assert_equal(got, expected)


def test_one_sample(shards, uncached):
    data, objects = far_away(*shards)
    assert data[41] == stoker.open(shards)[41]
    assert fetched(objects) < 1.2 * SIZE


def test_links_and_empty_members(tmp_path, uncached):
    members = [("a.bin", blob(0)), ("b.bin", blob(1, 2 << 20)), ("c.bin", b"")]
    path = write_tar(tmp_path / "a.tar", [*members, link(tarfile.LNKTYPE, "d.bin", "a.bin")])
    data, objects = far_away(path)
    assert batches(data.subset([3, 2, 0, 3]), fields=("bin",)) == [
        ([blob(0), b"", blob(0), blob(0)],)
    ]
    assert fetched(objects) < 1.1 * SIZE


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_samples_are_those_of_local_data(tmp_path, on_error, caplog):
    samples = {f"{i}": {"jpg": photo, "cls": b"1"} for i, photo in enumerate(PHOTOS)}
    samples["1"]["jpg"] = PHOTOS[1][:500]
    samples["5"]["jpg"] = bytes(20 * SIZE)
    del samples["7"]["jpg"]
    path = write_shard(tmp_path / "a.tar", samples)
    data, objects = far_away(path)
    options = {"fields": ("image", "index"), "on_error": on_error, "max_bytes": SIZE}
    np.testing.assert_equal(batches(data, **options), batches(stoker.open(path), **options))
    assert len(caplog.messages) == 6 and caplog.messages[:3] == caplog.messages[3:]
    assert fetched(objects) < SIZE


def test_a_map_reads_what_was_pinned(tmp_path, uncached):
    data, (shard,) = far_away(labelled_shard(tmp_path / "a.tar", PHOTOS))
    kept = {}

    def measure(sample):
        kept[sample["cls"]] = sample["jpg"]
        size = len(sample["jpg"]) if sample["cls"] % 2 else 0
        return {"image": sample["jpg"], "size": size}

    ((images, sizes),) = batches(data, 12, map=measure, fields=("image", "size"))
    np.testing.assert_equal(images, list(map(stoker.decode, PHOTOS)))
    assert sizes.tolist() == [len(photo) * (i % 2) for i, photo in enumerate(PHOTOS)]
    assert len(shard.log) == 1
    gc.collect()
    assert bytes(kept[2]) == PHOTOS[2] and len(shard.log) == 2


def test_a_failure_comes_with_its_batch_and_is_never_skipped(shards):
    data, objects = far_away(*shards)
    failed = threading.Event()

    def fail(*_):
        failed.set()
        raise stoker.StorageError("cannot read far://30.tar")

    objects[0].before = lambda *_: failed.wait(20)
    objects[1].before = fail
    loader = stoker.Loader(data, 5, fields=("bin",), on_error="skip", prefetch=4)
    handed = []
    with pytest.raises(stoker.StorageError, match=r"far://30\.tar"):
        handed.extend(loader)
    assert len(handed) == 6 and loader.state_dict()["position"] == 30
    assert loader.stats()["bad_samples"] == 0
    objects[1].before = lambda *_: None
    assert len(list(loader)) == 12


def test_a_stall_holds_back_no_earlier_batch_and_close_ends_it(shards):
    data, objects = far_away(*shards)
    objects[1].before = stall
    loader = stoker.Loader(data, 5, prefetch=4)
    waiting = iter(loader)
    assert [next(waiting)["index"][-1] for _ in range(6)][-1] == 29
    threading.Timer(0.1, loader.close).start()
    with pytest.raises(RuntimeError, match="the loader is closed"):
        next(waiting)
    assert loader.stats()["fetch_wait_seconds"] > 0
    wait_until(lambda: fetchers() == 0)


def test_break_stops_the_requests(shards):
    data, objects = far_away(*shards)
    stops = []
    objects[1].before = lambda *request: stops.append(request[2]) or stall(*request)
    loader = stoker.Loader(data, 5)
    for _ in loader:
        wait_until(lambda: stops)
        assert not stops[0].is_set()
        break
    assert all(stop.is_set() for stop in stops)


@forks
def test_ctrl_c_fork_and_exit_during_a_stall(shards):
    code = """
    import os, signal, sys, threading, time, warnings, stoker
    from far_away import far_away
    warnings.simplefilter("ignore")
    data, objects = far_away(*sys.argv[1:])
    objects[1].before = lambda *_: time.sleep(600)
    loader = stoker.Loader(data, 30)
    begun = iter(loader)
    next(begun)
    if not os.fork():
        try:
            next(begun)
        except RuntimeError as error:
            objects[1].before = lambda *_: None
            print("fork" in str(error), len(list(loader)), flush=True)
        os._exit(0)
    os.wait()
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        next(begun)
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert run_python(code, *shards, timeout=60).split() == ["True", "2", "interrupted"]
