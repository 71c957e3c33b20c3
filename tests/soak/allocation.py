"""Running out of memory is an error. It is never a bad sample, and never a crash."""

import ctypes
import functools
import itertools
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyarrow as pa

import stoker
from soak.corpus import every_kind
from soak.scenario import MEBIBYTE, RIGHT, cap_memory, in_child, scenario, tally, use_cache
from stoker import transforms as T

# The module, and the system's libraries that it calls. Wheels put a digest in their copies' names.
WATCHED = re.compile(r"(\w+)-(\w+) r-xp .*/(_core\.abi3|lib(jpeg|webp|zstd|deflate|z))\.so")
NEVER, FOR_EVER = -1, 2**62


def preloading(folder):
    source, library = Path(__file__).with_name("failing_allocator.c"), folder / "failing.so"
    flags = ["-shared", "-fPIC", "-O1", "-D_GNU_SOURCE"]
    subprocess.run(["gcc", *flags, "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}


def watching_allocator():
    allocator = ctypes.CDLL(None)
    allocator.fail_between.argtypes = [ctypes.c_long] * 2
    for start, end, *_ in WATCHED.findall(Path("/proc/self/maps").read_text()):
        allocator.watch_code(*(ctypes.c_size_t(int(each, 16)) for each in (start, end)))
    return allocator


def read_afresh(corpus):
    shutil.rmtree(use_cache(corpus.folder.with_name("cache")), ignore_errors=True)
    corpus.check_epoch(on_error="skip", cache=None if corpus.kind == "video" else "1MB")


def same_as_before(action):
    expected = action()
    return lambda: np.testing.assert_equal(action(), expected)


def other_jobs(corpus):
    """What else allocates in C. Each is compared with a run that had its memory."""
    data, table = corpus.open(), pa.table({"x": [[1.5, 2], [3, 4]] * 50})
    steps = [T.RandomResizedCrop(32), T.RandAugment(), T.GaussianBlur(5), T.JPEG((50, 90))]
    recipe = {"transform": T.Compose([*steps, T.ToTensor()]), "fields": ("image", "label")}
    mixing = {"batch_transform": T.MixUp(num_classes=2), "on_error": "skip"}

    def stored():
        place = corpus.folder.with_name("copy")
        copy = stoker.store(data, place, transform=T.Resize(20), overwrite=True, fsync=False)
        return copy["image"][:]

    def augmented():
        with corpus.loader(data, **recipe, **mixing) as loader:
            return list(loader)

    return map(same_as_before, (augmented, stored, lambda: stoker.collate(table)))


def lack_of_memory(action):
    """A thread that cannot start is an OSError or Python's RuntimeError."""
    try:
        action()
    except MemoryError:
        return MemoryError.__name__
    except (OSError, RuntimeError) as error:
        if not re.search("thread|allocate memory", str(error)):
            raise
        return type(error).__name__
    return RIGHT


@scenario(environment=preloading)
def failed_allocations(run):
    """When the nth allocation in C fails, alone or with all later ones, an epoch is right or an
    error says so."""
    corpora, outcomes = every_kind(run.folder, 24), []
    jobs = [functools.partial(read_afresh, each) for each in corpora]
    allocator = watching_allocator()
    for number, job in enumerate([*jobs, *other_jobs(corpora[0])]):
        allocator.fail_between(NEVER, NEVER)
        job()
        count = allocator.fail_between(NEVER, NEVER)
        chosen = np.random.default_rng(0).permutation(count)[: run.scaled(400, 10)].tolist()
        for first, alone in itertools.product(chosen, (True, False)):
            print(number, first, alone)
            allocator.fail_between(first, first if alone else FOR_EVER)
            outcomes.append(lack_of_memory(job))
        allocator.fail_between(NEVER, NEVER)
        job()
    assert MemoryError.__name__ in outcomes, "no allocation failed"
    return tally(outcomes)


def read_under_cap(corpus, mebibytes):
    cap_memory(mebibytes * MEBIBYTE)
    return lack_of_memory(functools.partial(read_afresh, corpus))


@scenario
def capped_memory(run):
    """With little address space left (`RLIMIT_AS`), an epoch is right or an error says so."""
    outcomes = []
    for corpus in every_kind(run.folder, 100):
        read_afresh(corpus)
        for mebibytes in np.geomspace(1, 1000, run.scaled(24, 4)).round().astype(int).tolist():
            print(corpus.kind, mebibytes)
            outcomes.append(in_child(functools.partial(read_under_cap, corpus, mebibytes), 30))
    assert set(outcomes) != {RIGHT}, "the cap was never felt"
    return tally(outcomes)
