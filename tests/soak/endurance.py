"""Long runs, many loaders and many threads."""

import gc
import itertools
import mmap
import os
import sys
import threading
import time
from typing import NamedTuple

import pyarrow as pa

from heap import LIBC, allocated_bytes
from sanitizing import SANITIZED
from soak.corpus import TINY, every_kind
from soak.scenario import MEBIBYTE, scenario, status_bytes

READINGS = 20


class Usage(NamedTuple):
    resident: int
    allocated: int
    objects: int
    descriptors: int
    threads: int

    @classmethod
    def now(cls):
        """Without what the allocators merely keep for later."""
        gc.collect()
        pa.default_memory_pool().release_unused()
        LIBC.malloc_trim(0)
        counts = (len(os.listdir(f"/proc/self/{name}")) for name in ("fd", "task"))
        allocated = allocated_bytes() + pa.total_allocated_bytes()
        return cls(status_bytes("RssAnon"), allocated, sys.getallocatedblocks(), *counts)


# Two million samples, or 5,000 loaders, lie between the compared readings. Resident memory is there
# for leaked mappings. It wanders by some 10 MiB with the arenas of the threads and of pyarrow.
ALLOWED = Usage(resident=24 * MEBIBYTE, allocated=256 << 10, objects=1000, descriptors=0, threads=0)


def check_flat(work):
    """Calls `work` many times. Pools fill at first and threads end at their own pace, so this
    compares the least readings of the second quarter and of the last."""
    readings = []
    for _ in range(READINGS):
        work()
        readings.append(Usage.now())
    quarter = READINGS // 4
    early = map(min, zip(*readings[quarter : 2 * quarter], strict=True))
    late = map(min, zip(*readings[-quarter:], strict=True))
    growth = Usage(*(after - before for before, after in zip(early, late, strict=True)))
    for name, grown, allowed in zip(Usage._fields, growth, ALLOWED, strict=True):
        # A sanitizer holds freed memory back, and finds leaks in its own way.
        if name in ("resident", "allocated") and SANITIZED:
            continue
        assert grown <= allowed, f"{name} grew by {grown:,}: {readings}"
    return (
        f"allocated {growth.allocated / 1024:+.0f} KiB, "
        f"resident {growth.resident / MEBIBYTE:+.1f} MiB, Python objects {growth.objects:+}, "
        f"descriptors {growth.descriptors:+}, threads {growth.threads:+}"
    )


@scenario
def long_run(run):
    """Five million samples, each checked, leave memory, descriptors and threads flat."""
    corpora = every_kind(run.folder, run.scaled(6300, 100), side=TINY, per_file=1000)
    loaders = [each.loader(batch_size=128) for each in corpora]

    def five_epochs():
        for _, (corpus, loader) in itertools.product(range(5), zip(corpora, loaders, strict=True)):
            corpus.check_pass(loader)

    growth = check_flat(five_epochs)
    return f"{sum(each.stats()['samples'] for each in loaders):,} samples: {growth}"


def abandon(corpus, data, number):
    """In turn: dropped, closed, left in a cycle, and dropped by another thread."""
    loader = corpus.loader(data if number % 5 else None, batch_size=2)
    held = [iter(loader), loader]
    corpus.check(next(held[0]))
    del loader
    if number % 4 == 1:
        held[1].close()
    elif number % 4 == 2:
        held.append(held)
    elif number % 4 == 3:
        other = threading.Thread(target=held.clear)
        other.start()
        other.join()


@scenario
def abandoned(run):
    """10,000 loaders that are left in the middle of an epoch leave nothing behind."""
    corpora = every_kind(run.folder, 200, side=TINY)
    opened = [(each, each.open()) for each in corpora]
    numbers = itertools.count()

    def some_loaders():
        for number in itertools.islice(numbers, run.scaled(10_000 // READINGS, len(opened))):
            abandon(*opened[number % len(opened)], number)
        gc.collect()
        time.sleep(0.05)

    growth = check_flat(some_loaders)
    return f"{next(numbers):,} loaders: {growth}"


@scenario
def planted_leaks(run):
    """The check of flatness notices each kind of leak, when a callable plants it."""
    (corpus,) = every_kind(run.folder, 200, ["tar"], side=TINY)
    kept, never = [], threading.Event()
    populated = mmap.MAP_PRIVATE | mmap.MAP_POPULATE
    leaks = {
        "resident": lambda: kept.append(mmap.mmap(-1, 4 * MEBIBYTE, populated)),
        "allocated": lambda: kept.append(bytes(64 << 10)),
        "objects": lambda: kept.extend(object() for _ in range(200)),
        "descriptors": lambda: os.dup(0),
        "threads": lambda: threading.Thread(target=never.wait, daemon=True).start(),
    }
    for name, leak in leaks.items():

        def leaking(sample, leak=leak):
            if sample["index"] == 0:
                leak()
            return sample

        try:
            check_flat(lambda leaking=leaking: corpus.check_epoch(map=leaking))
        except AssertionError as error:
            assert str(error).startswith(f"{name} grew"), error
        else:
            raise AssertionError(f"a leak of {name} went unnoticed")
    return f"noticed: {', '.join(leaks)}"


@scenario
def many_threads(run):
    """64 threads on two cores give the batches that one gives, also with a Python step."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    samples = 0
    for corpus in every_kind(run.folder, run.scaled(4000, 200)):
        with corpus.loader(threads=1) as loader:
            expected = corpus.numbers(loader)
        for batch_size, steps in ((1, ()), (7, [lambda image: image]), (512, ())):
            with corpus.loader(None, batch_size, steps, threads=64) as loader:
                assert corpus.numbers(loader) == expected, f"{corpus.kind} changed its order"
            samples += len(expected)
    return f"{samples:,} samples, all right"
