"""Waiting for other threads and processes. The time limit is against hangs, not a measurement."""

import os
import time
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"still false after {PATIENCE_SECONDS} s"
        time.sleep(0.005)


def workers(name="stoker"):
    """The ids of this process's threads of that name. One that was joined may stay a moment."""
    found = set()
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            if (task / "comm").read_text() == f"{name}\n":
                found.add(task.name)
    return found


def fail_if_gloo_runs():
    """For atexit. A thread of gloo that frees a tensor after that aborts, but only now and then."""
    try:
        wait_until(lambda: not workers("pt_gloo_runloop"))
    except AssertionError:
        print("the process group outlives the program", flush=True)
        os._exit(1)


def watch_gloo(folder):
    """Has every process check that at exit, if the folder is on its path."""
    with (folder / "sitecustomize.py").open("a") as file:
        file.write("import atexit, waiting\natexit.register(waiting.fail_if_gloo_runs)\n")
