"""Spoils each call of a store's operation in turn. Run by test_store_faults.py, with
disk_faults.c preloaded."""

import ctypes
import errno
import itertools
import os
import shutil
import signal
import sys
from contextlib import suppress
from pathlib import Path

import stoker
from stoker._store import writer
from stores import SCHEMA, assert_holds, contents, make, rows, same, use_small_shards

KILL, FULL_ONCE, FULL_FROM_THEN_ON = 1, 2, 3
arm_fault = ctypes.CDLL(None).arm_fault
work = Path(sys.argv[1])
url = work / "store"
writer._new_stamp = lambda: 7  # so that equal rows make equal files


def each_call(start):
    for calls in itertools.count():
        shutil.rmtree(url, ignore_errors=True)
        shutil.copytree(start, url)
        yield calls


def killed(operation, calls):
    if not (child := os.fork()):
        arm_fault(KILL, calls)
        try:
            operation()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def spoilt(operation, kind, calls):
    """Whether the fault was reached, and whether the operation reported one."""
    arm_fault(kind, calls)
    try:
        operation()
        return arm_fault(0, 0), False
    except OSError as error:
        assert arm_fault(0, 0) and error.errno == errno.ENOSPC, error
        return True, True


def append():
    with stoker.Store(url, "a", threads=1) as store:
        store.append(rows(range(3, 6)))


def assert_whole(lengths):
    """The store has one of these lengths, and a writer leaves no trace of anything else."""
    length = len(store := stoker.Store(url))
    assert length in lengths
    assert_holds(store, range(length))
    stoker.Store(url, "a", threads=1).close()
    assert contents(url) == expected[length]
    return length


def kill_appends():
    lengths = []
    for calls in each_call(work / "three"):
        if not killed(append, calls):
            break
        if len(stoker.Store(url)) == 3:
            shutil.copytree(url, work / "untidy", dirs_exist_ok=True)
        lengths.append(assert_whole([3, 6]))
    assert lengths == sorted(lengths) and lengths.count(3) > 40 and 6 in lengths


def kill_tidying():
    for calls in each_call(work / "untidy"):
        if not killed(lambda: stoker.Store(url, "a", threads=1).close(), calls):
            break
        assert_whole([3])
    assert calls > 40


def fill_disk_under_appends():
    for calls in each_call(work / "three"):
        reached, reported = spoilt(append, FULL_FROM_THEN_ON, calls)
        assert_whole([3, 6] if reported else [6])
        if not reached:
            break
    assert calls > 40


def go_on_after_one_failure():
    for calls in each_call(work / "three"):
        with stoker.Store(url, "a", threads=1) as store:
            reached, reported = spoilt(lambda: store.append(rows(range(3, 6))), FULL_ONCE, calls)
            assert bool(reached) == reported
            numbers = [*range(len(stoker.Store(url))), 77]
            assert len(store) + 1 == len(numbers)
            store.append(rows([77]))
        assert_holds(stoker.Store(url), numbers)
        assert contents(url).keys() == expected[len(numbers) // 7 * 3 + 3].keys()
        if not reached:
            break


def kill_assignments():
    old, new = rows(range(6))["image"], rows(range(10, 16))["image"]

    def assign():
        with stoker.Store(url, "a", threads=1) as store:
            store["image"][:] = new

    states = set()
    for calls in each_call(work / "six"):
        was_killed = killed(assign, calls)
        found = stoker.Store(url)["image"][:]
        for shard in (slice(4), slice(4, 6)):
            assert same(found[shard], old[shard]) or same(found[shard], new[shard])
        states.add((same(found[:4], new[:4]), same(found[4:], new[4:])))
        if not was_killed:
            break
    assert len(states) == 3


def kill_replacements():
    def replace():
        samples = [{"caption": "new", "n": 1}] * 5
        stoker.store(samples, url, overwrite=True, threads=1)

    states = []
    for calls in each_call(work / "three"):
        if not killed(replace, calls):
            break
        try:
            store = stoker.Store(url)
            if "n" in store:
                assert store["caption"][:] == ["new"] * 5 and store["n"][:].tolist() == [1] * 5
            else:
                assert_holds(store, range(3))
            states.append(len(store))
        except stoker.StorageError as error:
            assert "not finished" in str(error)
            states.append(None)
        stoker.create(url, {"x": SCHEMA["caption"]}, overwrite=states[-1] is not None).close()
        assert contents(url).keys() == {"x", "x/zarr.json", "zarr.json"}, contents(url).keys()
    assert [state for state, _ in itertools.groupby(states)] == [3, None, 5]


def fork_under_a_writer():
    """A child cannot write or free its parent's lock, and does not keep it after its death."""
    next(each_call(work / "three"))
    ready, tell_ready = os.pipe()
    done, tell_done = os.pipe()
    if not (writer := os.fork()):
        try:
            store = stoker.Store(url, "a")
            if not os.fork():
                os.close(tell_done)
                with suppress(ValueError):
                    store.append(rows([3]))
                store.close()
                os.write(tell_ready, b"%d" % len(store["caption"][:]))
            os.close(tell_ready)
            os.read(done, 1)
        finally:
            os._exit(0)
    os.close(tell_ready)
    try:
        assert os.read(ready, 1) == b"3"
        with suppress(stoker.StoreLockedError):
            append()
    finally:
        os.kill(writer, signal.SIGKILL)
    os.waitpid(writer, 0)
    assert_whole([3])


use_small_shards()
expected = {3: contents(make(url, 3, threads=1))}
shutil.copytree(url, work / "three")
append()
expected[6] = contents(shutil.copytree(url, work / "six"))
for name in sys.argv[2:]:
    globals()[name]()
