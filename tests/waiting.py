"""Waiting for other threads and processes. The time limit is against hangs, not a measurement."""

import time
from contextlib import suppress
from pathlib import Path

PATIENCE_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"still false after {PATIENCE_SECONDS} s"
        time.sleep(0.005)


def workers():
    """The ids of this process's native worker threads. One that was joined may stay a moment."""
    found = set()
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            if (task / "comm").read_text() == "stoker\n":
                found.add(task.name)
    return found
