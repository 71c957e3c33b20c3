"""Starts a scenario's process, and ends it if it hangs."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

RESULT = "result.txt"
# Several times what the longest takes on two idle cores.
SECONDS_ALLOWED = 600
SHOWN_LINES = 40


class Result(NamedTuple):
    passed: bool
    text: str  # what the scenario saw, or the end of its output
    seconds: float


def _wait(process, seconds):
    try:
        return f"ended with status {process.wait(seconds)}"
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGUSR1)  # which prints its threads' stacks
        time.sleep(1)
        return f"hung for {seconds:.0f} s"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def watch(name, scale, folder, launcher=(), environment=None):
    command = [*launcher, sys.executable, "-u", "-m", "soak.child", name, str(scale), folder]
    variables = os.environ | {"TMPDIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    start = time.monotonic()
    with open(log := Path(folder, "log.txt"), "w") as output:
        process = subprocess.Popen(
            command,
            env=variables | (environment or {}),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        end = _wait(process, SECONDS_ALLOWED * max(scale, 1))
    seconds = time.monotonic() - start
    if process.returncode == 0:
        return Result(True, Path(folder, RESULT).read_text(), seconds)
    lines = log.read_text(errors="replace").splitlines()[-SHOWN_LINES:]
    return Result(False, "\n".join([end, *lines]), seconds)
