"""The cache folder, and the indexes in it."""

import multiprocessing
import os
import shutil
import time
from pathlib import Path

import pytest

import stoker
from archives import column, labelled, picture, shades, write_files, write_tar
from stoker import _cache


@pytest.fixture
def cache():
    folder = Path(os.environ["STOKER_CACHE_DIR"])
    folder.mkdir(exist_ok=True)
    return folder


@pytest.fixture
def shard(tmp_path):
    return write_tar(tmp_path / "a.tar", labelled(range(3)))


def publish(name, size):
    path = _cache.path_for("test", name)
    assert _cache.publish(path, lambda file: file.write(b"x" * size))
    return Path(path)


def test_an_index_is_reused_and_nothing_is_written_beside_the_data(tmp_path, shard, cache):
    stoker.open(shard)
    (index,) = cache.iterdir()
    with open(index, "rb") as held:
        assert shades(stoker.open(shard)) == [0, 1, 2]
        assert os.path.samestat(os.fstat(held.fileno()), index.stat())
    assert list(tmp_path.iterdir()) == [shard]


def test_a_large_index_is_mapped_and_outlives_its_file(tmp_path, cache):
    path = write_tar(tmp_path / "a.tar", {f"{n:0>90}.cls": b"%d" % n for n in range(500)})
    data = stoker.open([path] * 30)
    (index,) = cache.iterdir()
    assert str(index) in Path("/proc/self/maps").read_text()
    shutil.rmtree(cache)
    assert (data[14_999]["label"], data[14_999]["key"]) == (499, f"{499:0>90}")


def test_a_rewrite_with_the_same_size_and_time_is_noticed(shard, cache):
    before = shard.stat()
    for first in range(5):
        write_tar(shard, labelled(range(first, first + 3)))
        os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert shard.stat().st_size == before.st_size
        assert column(stoker.open(shard), "key") == [str(first + step) for step in range(3)]
    assert len(list(cache.iterdir())) == 1


def test_an_index_that_was_copied_over_another_is_rebuilt(tmp_path, shard, cache):
    keys = [stoker.open(each)[0]["key"] for each in (shard, tmp_path)]
    entries = sorted(cache.iterdir())
    contents = [each.read_bytes() for each in entries]
    assert len(entries) > 1
    for entry, content in zip(entries, contents[1:] + contents[:1], strict=True):
        entry.write_bytes(content)
    assert [stoker.open(each)[0]["key"] for each in (shard, tmp_path)] == keys


def test_a_damaged_index_is_rebuilt(shard, cache):
    stoker.open(shard)
    (index,) = cache.iterdir()
    whole = index.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 13)
    ]
    for damaged in [b"", whole[:10], whole[:-1], *flipped]:
        index.write_bytes(damaged)
        data = stoker.open(shard)
        assert (column(data, "label"), column(data, "key")) == ([0, 1, 2], ["0", "1", "2"])


@pytest.mark.parametrize("size", [None, "0", "100"])
def test_a_useless_cache_costs_only_time(tmp_path, shard, cache, monkeypatch, size):
    if size:
        monkeypatch.setenv("STOKER_CACHE_SIZE", size)
    else:
        monkeypatch.setenv("STOKER_CACHE_DIR", str(shard / "not-a-folder"))
    packed = write_tar(tmp_path / "b.tgz", labelled([3]), "w:gz")
    assert shades(stoker.open([shard, packed])) == [0, 1, 2, 3]
    assert shades(stoker.open(write_files(tmp_path / "photos", {"a.png": picture(4)}))) == [4]
    assert not list(cache.iterdir())


def test_the_default_folder_follows_xdg(tmp_path, shard, monkeypatch):
    monkeypatch.delenv("STOKER_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    stoker.open(shard)
    assert len(list((tmp_path / "xdg/stoker").iterdir())) == 1


def test_eviction_takes_the_least_recently_used_and_only_its_own(cache, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "350kB")
    foreign = ["notes.txt", "stoker-index-mine", f"stoker-test-{'0' * 32}/inside"]
    write_files(cache, dict.fromkeys(foreign, bytes(400_000)))
    first, second, third = (publish(name, 100_000) for name in "abc")
    _cache.mark_used(str(first))
    fourth = publish("d", 100_000)
    assert [path.exists() for path in (first, second, third, fourth)] == [True, False, True, True]
    assert all((cache / name).exists() for name in foreign)


def test_only_abandoned_partial_files_are_removed(cache, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "10kB")
    old, fresh = (Path(f"{_cache.path_for('test', n)}.{'0' * 16}.partial") for n in (0, 1))
    for path in (old, fresh):
        path.write_bytes(bytes(20_000))
    os.utime(old, (time.time() - 7200,) * 2)
    publish("a", 1000)
    assert (old.exists(), fresh.exists()) == (False, True)


def test_a_growing_file_counts_by_its_blocks(shard, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "150kB")
    path = Path(_cache.growing_path("entries", "dataset"))
    with open(path, "wb") as file:
        file.truncate(1 << 30)
    publish("a", 10_000)
    assert path.exists()
    path.write_bytes(b"x" * 100_000)
    publish("b", 100_000)
    assert not path.exists()
    monkeypatch.setenv("STOKER_CACHE_DIR", str(shard / "not-a-folder"))
    assert _cache.growing_path("entries", "dataset") is None


def open_and_clear(pattern):
    results = []
    for _ in range(5):
        results.append(column(stoker.open(pattern), "label"))
        for entry in Path(os.environ["STOKER_CACHE_DIR"]).glob("stoker-index-*"):
            entry.unlink(missing_ok=True)
    return results


def test_processes_share_one_cache(tmp_path, cache):
    for number in range(6):
        write_tar(tmp_path / f"{number}.tgz", labelled([number]), "w:gz")
    with multiprocessing.get_context("spawn").Pool(4) as pool:
        results = pool.map(open_and_clear, [tmp_path / "*.tgz"] * 4, chunksize=1)
    assert results == [[list(range(6))] * 5] * 4
    assert len(list(cache.glob("stoker-unpacked-*"))) == 6


def test_saved_state_follows_data_that_moved_but_not_other_data(tmp_path, shard):
    with stoker.Loader(stoker.open(shard), 1, fields=("label",)) as loader:
        next(iter(loader))
        state = loader.state_dict()
    moved = write_tar(tmp_path / "moved.tgz", labelled(range(3)), "w:gz")
    with stoker.Loader(stoker.open(moved), 1, fields=("label",)) as loader:
        loader.load_state_dict(state)
        assert [labels[0] for (labels,) in loader] == [1, 2]
    other = stoker.open(write_tar(tmp_path / "other.tar", labelled(range(1, 4))))
    with pytest.raises(ValueError, match="fingerprint"):
        stoker.Loader(other, 1).load_state_dict(state)


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GB", 4 * 10**9), ("1.5 GiB", 3 << 29), ("4.35m", 4_350_000), ("12", 12), (7, 7), ("0B", 0)],
)
def test_sizes(text, size):
    assert _cache.parse_size(text) == size


@pytest.mark.parametrize("text", ["lots", "-1", "4 GBs", "1iB"])
def test_a_bad_size_names_its_variable(shard, monkeypatch, text):
    monkeypatch.setenv("STOKER_CACHE_SIZE", text)
    with pytest.raises(ValueError, match=f"STOKER_CACHE_SIZE.*{text}"):
        stoker.open(shard)
