"""Calls a function in a fresh, pinned process and watches its memory."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from bench import memory
from bench.job import BenchError

Result = dict[str, Any]

REPOSITORY = Path(__file__).resolve().parent.parent
LEAST_SECONDS_BETWEEN_SAMPLES = 0.1
# Reading PSS walks the page tables. Waiting this many times its cost keeps it to 1% of one core.
WAIT_OVER_COST = 100


def call(
    target: str,
    arguments: dict[str, Any],
    cores: list[int],
    variables: dict[str, str] | None = None,
) -> Result:
    """The result of `module:function` with its peak memory, or `{"error": reason}`.

    Stoker's cache starts empty, unless `variables` names a folder for it.
    """
    with tempfile.TemporaryDirectory(prefix="stoker-bench-") as folder:
        scratch = Path(folder)
        (scratch / "arguments.json").write_text(json.dumps(arguments))
        cache = {"STOKER_CACHE_DIR": str(scratch / "cache")}
        with (scratch / "log").open("w") as log:
            child = subprocess.Popen(
                [sys.executable, "-m", "bench.child", target, folder],
                cwd=REPOSITORY,
                env=os.environ | cache | (variables or {}),
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=lambda: os.sched_setaffinity(0, cores),
            )
        try:
            peak = _watch(child)
        finally:
            # A worker left behind would take CPU time from the next measurement.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        return _collect(scratch, child.returncode, peak)


def read_result(scratch: Path, status: int) -> Result:
    """What `child.main` left in a folder."""
    path = scratch / "result.json"
    if not path.exists():
        return {"error": f"its process ended with status {status}"}
    result: Result = json.loads(path.read_text())
    return {"error": without_paths(result["error"])} if "error" in result else result


def require(result: Result) -> Result:
    """For a measurement without which its suite has nothing to say."""
    if "error" in result:
        raise BenchError(f"Stoker does not run: {result['error']}")
    return result


def without_paths(message: str) -> str:
    """Results get published, so a path keeps only its last part."""
    return re.sub(r"(?<![\w.])(?:/[^\s/'\"]+)+/", "", message)


def _watch(child: subprocess.Popen[bytes]) -> Counter[str]:
    peak: Counter[str] = Counter()
    while child.poll() is None:
        start = time.process_time()
        usage = memory.tree_usage(child.pid)
        usage["without_files"] = usage["Pss"] - usage["Pss_File"]
        peak |= usage
        cost = time.process_time() - start
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(max(LEAST_SECONDS_BETWEEN_SAMPLES, WAIT_OVER_COST * cost))
    return peak


def _collect(scratch: Path, status: int, peak: Counter[str]) -> Result:
    result = read_result(scratch, status)
    if "error" in result:
        sys.stderr.write((scratch / "log").read_text(errors="replace")[-2000:])
        return result
    return result | {"peak_bytes": peak["Pss"], "peak_bytes_without_files": peak["without_files"]}
