"""Bounded and interruptible. The time limits here are against hangs, not measurements."""

import gc
import os
import threading
import time

import numpy as np
import pytest

import stoker
from samples import labelled_shard, photos, run_python
from sanitizing import SANITIZED, forks
from stoker import transforms as T
from waiting import wait_until, workers

# One batch of this takes minutes.
SLOW_LOADER = """
import os, signal, sys, threading, time, numpy as np, stoker
from stoker import transforms as T
def slow(image):
    time.sleep(0.05)
    return image
stored = np.broadcast_to(np.zeros((1000, 1000, 3), np.uint8), (10**6, 1000, 1000, 3))
steps = [T.Resize(900, "lanczos"), T.Resize((2, 2)), *([slow] if sys.argv[1] == "python" else [])]
loader = stoker.Loader(stoker.open({"image": stored}), 10**5, transform=T.Compose(steps), threads=2)
"""


@pytest.fixture
def worker_count():
    """Leaves out those of earlier tests, whose loaders a failure's traceback may hold."""
    gc.collect()
    earlier = workers()
    return lambda: len(workers() - earlier)


def blank(count=1000, **options):
    data = stoker.open({"image": np.zeros((count, 4, 4, 1), np.uint8)})
    return stoker.Loader(data, 4, **options)


def test_workers_that_have_not_run_yet_have_their_name(worker_count):
    for _ in range(20):
        with blank(4, threads=64) as loader:
            next(iter(loader))
            assert worker_count() == 64
        wait_until(lambda: worker_count() == 0)


@pytest.mark.parametrize("kind", ["native", "python"])
def test_ctrl_c_interrupts_a_wait_and_close_returns(kind):
    code = """
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    next(iter(loader))
except KeyboardInterrupt:
    loader.close()
    print("interrupted", loader.state_dict()["position"])
"""
    assert run_python(SLOW_LOADER + code, kind, timeout=30).split() == ["interrupted", "0"]


@pytest.mark.parametrize("kind", ["native", "python"])
def test_the_interpreter_exits_while_workers_are_busy(kind):
    code = """
threading.Thread(target=lambda: next(iter(loader)), daemon=True).start()
time.sleep(0.3)
print("leaving")
"""
    assert run_python(SLOW_LOADER + code, kind, timeout=30) == "leaving\n"


def test_close_wakes_a_consumer_on_another_thread():
    code = """
threading.Timer(0.3, loader.close).start()
try:
    next(iter(loader))
except RuntimeError as error:
    print(error)
"""
    assert run_python(SLOW_LOADER + code, "native", timeout=30) == "the loader is closed\n"


def test_break_cancels_and_prefetch_bounds_the_work():
    calls = []
    loader = blank(transform=lambda image: calls.append(1) or image, prefetch=3)
    batches = iter(loader)
    next(batches)
    wait_until(lambda: len(calls) == 16)
    before = time.process_time()
    time.sleep(0.3)
    assert len(calls) == 16 and time.process_time() - before < 0.1
    del batches
    assert len(list(loader)) == 250 and len(calls) == 1016


def test_a_closed_loader_says_so(worker_count):
    with blank(threads=3) as loader:
        batches = iter(loader)
        next(batches)
        wait_until(lambda: worker_count() == 3)
    wait_until(lambda: worker_count() == 0)
    for iterator in (batches, iter(loader)):
        with pytest.raises(RuntimeError, match="closed"):
            next(iterator)


def test_a_loader_that_its_callable_refers_to_is_collected(worker_count):
    class Module:
        def __init__(self):
            self.loader = blank(transform=self.step)

        def step(self, image):
            return image

    assert len(list(Module().loader)) == 250
    gc.collect()
    wait_until(lambda: worker_count() == 0)


def test_a_callable_may_close_its_own_loader(worker_count):
    loader = blank(transform=lambda image: loader.close() or image)
    with pytest.raises(RuntimeError, match="closed"):
        list(loader)
    wait_until(lambda: worker_count() == 0)


def test_abandoned_loaders_leave_nothing_behind(tmp_path, worker_count):
    data = stoker.open(labelled_shard(tmp_path / "a.tar", photos(30)))
    descriptors, threads = len(os.listdir("/proc/self/fd")), threading.active_count()
    for _ in range(100):
        next(iter(stoker.Loader(data, 2, transform=T.Resize((8, 8)), threads=3)))
    wait_until(lambda: worker_count() == 0)
    assert len(os.listdir("/proc/self/fd")) == descriptors
    assert threading.active_count() <= threads


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to freed memory")
def test_memory_does_not_grow_with_time(tmp_path):
    code = """
        import logging, sys, stoker
        from stoker import transforms as T
        logging.disable()
        steps = T.Compose([T.RandomResizedCrop(32), lambda image: image, T.ToTensor()])
        loader = stoker.Loader(stoker.open(sys.argv[1]), 7, transform=steps, on_error="replace")
        for epochs in (50, 400):
            for _ in range(epochs):
                for _ in loader:
                    pass
            print(open("/proc/self/statm").read().split()[1])
    """
    shard = labelled_shard(tmp_path / "a.tar", [*photos(49), b"no image"])
    before, after = map(int, run_python(code, shard).split())
    assert (after - before) * os.sysconf("SC_PAGE_SIZE") < 2_000_000


@pytest.mark.parametrize("transform", ["lambda image: image", "None"])
@forks
def test_after_a_fork_a_new_pass_works_and_an_old_one_raises(transform):
    code = """
        import os, sys, numpy as np, stoker
        data = stoker.open({"image": np.zeros((400, 64, 64, 1), np.uint8)})
        loader = stoker.Loader(data, 4, transform=TRANSFORM)
        data[0]
        for _ in range(10):
            batches = iter(loader)
            batch = next(batches)
            if (child := os.fork()) == 0:
                del batch
                try:
                    next(batches)
                except RuntimeError as error:
                    assert "fork" in str(error) and len(list(loader)) == 100 and data[1]
                    sys.exit(0)
                sys.exit(1)
            assert os.waitpid(child, 0)[1] == 0 and len(list(batches)) == 99
        print("done")
    """
    assert run_python(code.replace("TRANSFORM", transform)) == "done\n"


@forks
def test_a_fork_while_workers_enter_python_does_not_hang():
    code = """
        import os, select, signal, sys, numpy as np, stoker
        sys.setswitchinterval(1e-4)
        data = stoker.open({"image": np.broadcast_to(np.uint8(0), (10**7, 1, 1, 1))})
        with stoker.Loader(data, 10**4, transform=lambda a: a, threads=8, prefetch=100) as loader:
            next(batches := iter(loader))
            for _ in range(100):
                handle, held = os.pipe()  # closed when the child ends
                if (child := os.fork()) == 0:
                    os._exit(0)
                os.close(held)
                ended = select.select([handle], [], [], 20)[0]
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                os.close(handle)
                assert ended
    """
    run_python(code)


@forks
def test_a_fork_during_a_workers_first_import_does_not_hang():
    code = """
        import faulthandler, os, sys, stoker
        from samples import encode, photos, picture
        files = [*photos(2), *[encode(picture(9, 9), "TIFF")] * 6]
        loader = stoker.Loader(stoker.open({"image": files}), 2, prefetch=1)
        batches = iter(loader)
        next(batches)
        while "stoker._pillow" not in sys.modules:
            pass
        if (child := os.fork()) == 0:
            faulthandler.dump_traceback_later(20, exit=True)
            sys.exit(len(list(loader)))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run_python(code) == "4\n"
