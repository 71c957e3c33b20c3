"""A cache that cannot be written or trusted costs only time."""

import errno
import os
import subprocess

import numpy as np

from soak.corpus import every_kind
from soak.parsers.mutating import mutate_bytes
from soak.scenario import scenario, start_child, use_cache

# The mounts are seen only by the scenario, and end with it.
OWN_MOUNTS = ("unshare", "--map-root-user", "--mount")
ROWS = 200


def mount(folder, options):
    subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "-o", options, "none", folder], check=True)


def check_all(corpora):
    """Twice, since the second epoch reads what the first has left in the cache."""
    for corpus in corpora:
        with corpus.loader() as loader:
            corpus.check_pass(loader)
            corpus.check_pass(loader)


def write_error(folder):
    try:
        (folder / "probe").write_bytes(bytes(1 << 20))
    except OSError as error:
        return error.errno
    return None


@scenario(launcher=OWN_MOUNTS)
def read_only_cache(run):
    """A read-only cache, empty or filled, changes no data."""
    corpora = every_kind(run.folder, ROWS)
    (cache := use_cache(run.folder / "cache")).mkdir(exist_ok=True)
    mount(cache, "ro,size=64m")
    check_all(corpora)
    mount(cache, "remount,rw")
    check_all(corpora[::2])
    entries = len(os.listdir(cache))
    mount(cache, "remount,ro")
    check_all(corpora)
    assert entries and write_error(cache) == errno.EROFS
    return f"right data with no entries, and with {entries}"


@scenario(launcher=OWN_MOUNTS)
def full_cache(run):
    """A cache whose disk runs out of space or of files, at any point, changes no data."""
    corpora = every_kind(run.folder, ROWS)
    disks = [f"size={kibibytes}k" for kibibytes in (4, 20, 68, 300, 900)]
    disks += [f"size=64m,nr_inodes={count}" for count in (1, 3, 8)]
    for number, disk in enumerate(disks):
        (cache := use_cache(run.folder / f"cache-{number}")).mkdir()
        mount(cache, disk)
        check_all(corpora)
        check_all(corpora)
        assert not list(cache.glob("*.partial")), "an unfinished file was left"
        assert write_error(cache) == errno.ENOSPC
    return f"right data on {len(disks)} small disks"


def corrupt(cache, rng):
    """Each entry is mutated, given another's contents, deleted, or made a folder."""
    entries = sorted(path for path in cache.iterdir() if path.is_file())
    contents = [path.read_bytes() for path in entries]
    for path, content in zip(entries, contents, strict=True):
        choice = rng.integers(10)
        if choice > 2:
            path.write_bytes(mutate_bytes(content, rng))
        elif choice == 2:
            path.write_bytes(contents[rng.integers(len(contents))])
        else:
            path.unlink()
            if choice:
                path.mkdir()
    return len(entries)


@scenario
def corrupted_cache(run):
    """Indexes, entry points and copies that are damaged or swapped change no data."""
    corpora = every_kind(run.folder, ROWS)
    cache, rng, count = use_cache(run.folder / "cache"), np.random.default_rng(0), 0
    check_all(corpora)
    for _ in range(run.scaled(30, 3)):
        count += corrupt(cache, rng)
        check_all(corpora)
        for folder in filter(os.path.isdir, cache.iterdir()):
            folder.rmdir()
    return f"right data after damage to {count:,} entries"


@scenario
def shared_cache(run):
    """Eight processes fill one cache at once: a roomy one, and one that keeps evicting."""
    corpora = every_kind(run.folder, run.scaled(1000, ROWS))
    sizes = {}
    for capacity in (10**9, 10**6):
        cache = use_cache(run.folder / f"cache-{capacity}")
        os.environ["STOKER_CACHE_SIZE"] = str(capacity)
        for wait in [start_child(lambda: check_all(corpora), 200) for _ in range(8)]:
            wait()
        check_all(corpora)
        assert not list(cache.glob("*.partial")), "an unfinished file was left"
        sizes[capacity] = sum(path.stat().st_blocks * 512 for path in cache.iterdir())
        assert 0 < sizes[capacity] <= 1.1 * capacity, sizes
    return "right data; " + ", ".join(
        f"{size / 1e6:.1f} of {capacity / 1e6:,.0f} MB used" for capacity, size in sizes.items()
    )
