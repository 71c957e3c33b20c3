"""The disk cache of remote data never gives a wrong byte, and keeps to its place."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import stoker
from far_away import Object, far_away
from samples import labelled_shard, photos, write_shard
from stoker import _cache
from stoker import transforms as T
from stoker._remote import cached, pages

MB = 10**6
CONTENT = np.random.default_rng(0).bytes(MB + 123)


def entries(kind="*"):
    return sorted(Path(_cache.folder()).glob(f"stoker-{kind}-*"))


def cache_size():
    return sum(path.stat().st_blocks * 512 for path in entries())


def age(paths, seconds):
    for path in paths:
        os.utime(path, (time.time() - seconds,) * 2)


def epoch(data, **options):
    """The bytes that it fetched."""
    with stoker.Loader(data, 8, **options) as loader:
        for _ in loader:
            pass
        return loader.stats()["fetched_bytes"]


def blobs(folder, name, megabytes):
    """In shards of a megabyte."""
    samples = {f"{i}": {"bin": CONTENT[i : i + MB // 10]} for i in range(10)}
    return far_away(*(write_shard(folder / f"{name}{n}.tar", samples) for n in range(megabytes)))[0]


@pytest.fixture
def source():
    return Object("far://a", CONTENT)


def test_any_range_is_right_and_is_fetched_once(source, monkeypatch):
    monkeypatch.setattr(pages, "_PAGES_A_FILE", 50)
    rng = np.random.default_rng(1)
    starts = rng.integers(0, len(CONTENT), 60)
    ranges = [
        (0, 0),
        *zip(starts.tolist(), (starts + rng.integers(1, 50_000, 60)).tolist(), strict=True),
    ]
    for start, end in [*ranges, (0, 2 * MB)]:
        assert cached.read(source, start, end) == CONTENT[start:end]
    fetched = source.fetched
    for start, end in ranges:
        assert cached.read(source, start, end) == CONTENT[start:end]
    assert source.fetched == fetched and len(entries("data")) == 5


def test_another_url_or_version_is_other_data(source):
    cached.read(source, 0, MB)
    (first,) = entries()
    for url, version in (("far://b", "1"), ("far://a", "2")):
        other = Object(url, CONTENT[::-1], version)
        shutil.copy(first, _cache.part_path(cached.stem_of(other), 0))
        assert cached.read(other, 0, MB) == other.content[:MB]


def flip(path, offset):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)


def swap_pages(path):
    stored = np.fromfile(path, np.uint8)
    for start, size in ((0, 8), (65536, 4096)):
        stored[start : start + 2 * size] = np.roll(stored[start : start + 2 * size], size)
    stored.tofile(path)


DAMAGE = {
    "a bit of data": lambda path: flip(path, 500_000),
    "a bit of a checksum": lambda path: flip(path, 100),
    "cut in the data": lambda path: os.truncate(path, 700_000),
    "cut in the checksums": lambda path: os.truncate(path, 1001),
    "zeros": lambda path: path.write_bytes(bytes(path.stat().st_size)),
    "swapped pages": swap_pages,
    "deleted": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_fetched_again_and_mended(source, damage):
    cached.read(source, 0, 2 * MB)
    DAMAGE[damage](*entries())
    for _ in range(2):
        assert cached.read(source, 0, 2 * MB) == CONTENT
    assert len(source.log) == 2


def test_a_link_in_an_entrys_place_is_not_followed(source, tmp_path):
    mine = tmp_path / "mine"
    mine.write_bytes(b"mine")
    os.symlink(mine, _cache.part_path(cached.stem_of(source), 0))
    assert cached.read(source, 0, MB) == CONTENT[:MB]
    assert mine.read_bytes() == b"mine"


def test_it_is_private(source, tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "new"))
    cached.read(source, 0, MB)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new", *entries())] == [
        0o700,
        0o600,
    ]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_file_is_not_used(source):
    cached.read(source, 0, 5000)
    (path,) = entries()
    os.chown(path, 1, 1)
    before = path.read_bytes()
    assert cached.read(source, 0, MB) == CONTENT[:MB]
    assert source.log[-1][0] == 0 and path.read_bytes() == before


@pytest.fixture
def limit_files():
    """Writing past the limit fails half way, as on a disk that fills."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("trouble", ["full", "no folder", "no capacity"])
def test_a_cache_that_cannot_be_written_costs_only_speed(
    source, trouble, tmp_path, monkeypatch, limit_files
):
    if trouble == "full":
        limit_files(MB // 2)
    elif trouble == "no folder":
        (tmp_path / "file").touch()
        monkeypatch.setenv("STOKER_CACHE_DIR", str(tmp_path / "file" / "cache"))
    else:
        monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    for _ in range(2):
        assert cached.read(source, 0, MB) == CONTENT[:MB]
    assert len(source.log) == 2


def test_without_capacity_it_is_still_read_and_not_emptied(tmp_path, monkeypatch):
    data = blobs(tmp_path, "a", 1)
    epoch(data)
    monkeypatch.setenv("STOKER_CACHE_SIZE", "0")
    assert [epoch(data), epoch(data)] == [0, 0]


def test_it_leaves_the_disk_some_room(tmp_path, monkeypatch):
    data = blobs(tmp_path, "a", 6)
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage._replace(total=100 * MB, free=13 * MB - cache_size())
    )
    epoch(data)
    assert MB < cache_size() <= 3 * MB


def test_data_many_times_the_cap_still_finds_itself(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "3.5MB")
    data = blobs(tmp_path, "a", 12)
    foreign = Path(_cache.folder()) / "stoker-data-notes"
    foreign.write_bytes(b"mine")
    kept = [foreign, *entries("index")]
    age(kept, 3600)
    whole = epoch(data)
    for options in ({}, {"shuffle": True}):
        age(entries(), 60)
        assert epoch(data, **options) < whole - 1.5 * MB
        assert cache_size() <= 3.5 * MB
    assert all(path.exists() for path in kept)


def test_new_data_takes_the_place_of_old_data(tmp_path, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "3.5MB")
    old, new = blobs(tmp_path, "old", 3), blobs(tmp_path, "new", 3)
    epoch(old)
    age(entries(), 60)
    assert epoch(new) > 3 * MB and epoch(new) == 0
    assert cache_size() <= 3.5 * MB and len(entries("index")) == 2


def test_other_entries_push_data_out_unless_they_are_forgotten(source, monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "2.5MB")
    paths = [Path(_cache.path_for("test", name)) for name in "ab"]
    assert _cache.publish(str(paths[0]), lambda file: file.write(CONTENT))
    age(paths[:1], 3600)
    cached.read(source, 0, MB)
    assert _cache.publish(str(paths[1]), lambda file: file.write(CONTENT))
    assert set(entries()) == set(paths)
    age(paths[:1], 30 * 24 * 3600)
    assert _cache.make_room(MB, time.time(), ()) >= MB and entries() == paths[1:]


def test_what_indexing_read_serves_the_first_epoch(tmp_path):
    data, (shard,) = far_away(write_shard(tmp_path / "a.tar", {"a": {"bin": CONTENT}}))
    for start in range(0, shard.size, 300_000):
        cached.read(shard, start, start + 300_000)
    assert epoch(data) == 0


def test_entry_points_work_for_remote_data(tmp_path):
    data, _ = far_away(labelled_shard(tmp_path / "a.tar", photos(4, 300, 400)))
    for surveyed in (4, 0):
        with stoker.Loader(data, 2, transform=T.RandomCrop(32)) as loader:
            list(loader)
            assert loader.stats()["surveyed"] == surveyed


WRITER = """
import itertools, numpy as np
from far_away import Object
from stoker._remote import cached
content = np.random.default_rng(0).bytes(10**6 + 123)
for version in itertools.count():
    cached.read(Object("far://a", content, str(version)), 0, 10**6)
    print(version, flush=True)
"""


@pytest.mark.full
def test_writers_share_it_and_may_be_killed(monkeypatch):
    monkeypatch.setenv("STOKER_CACHE_SIZE", "40MB")
    command = [sys.executable, "-c", WRITER]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    for writer in writers:
        with writer:
            assert [writer.stdout.readline() for _ in range(10)][-1] == b"9\n"
            writer.send_signal(signal.SIGKILL)
    sources = [Object("far://a", CONTENT, str(version)) for version in range(50)]
    assert all(cached.read(each, 0, MB) == CONTENT[:MB] for each in sources)
    assert not all(each.log for each in sources)
    _cache.trim_cache()
    assert cache_size() <= 40 * MB
