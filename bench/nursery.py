"""Forks fresh, pinned processes from one that has imported a library, to import it only once."""

import contextlib
import gc
import importlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from bench import child, process
from bench.job import BenchError

# The workers already fill the cores; more threads inside each operation would only spin.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1"
)


class Nursery:
    """The module must start neither threads nor CUDA when it is imported."""

    def __init__(self, module: str, cores: list[int], *further_modules: str) -> None:
        self._module = module
        self._server = subprocess.Popen(
            [sys.executable, "-m", "bench.nursery", module, *further_modules],
            cwd=process.REPOSITORY,
            env=os.environ | ONE_THREAD,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: os.sched_setaffinity(0, cores),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.kill()
        self._server.communicate()

    def call(self, target: str, arguments: dict[str, Any], seconds: int) -> process.Result:
        """The result of `module:function`, or `{"error": reason}`. Stoker's cache starts empty."""
        with tempfile.TemporaryDirectory(prefix="stoker-bench-") as folder:
            scratch = Path(folder)
            (scratch / "arguments.json").write_text(json.dumps(arguments))
            print(json.dumps([target, folder, seconds]), file=self._server.stdin, flush=True)
            group = self._read_number()
            try:
                status = self._read_number()
            finally:
                # A worker left behind would take CPU time from the next measurement.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(group, signal.SIGKILL)
            if status == -signal.SIGALRM:
                return {"error": f"it took over {seconds:,} s"}
            return process.read_result(scratch, status)

    def _read_number(self) -> int:
        assert self._server.stdout is not None
        if not (line := self._server.stdout.readline()):
            raise BenchError(f"the process that imports {self._module} has ended")
        return int(line)


def serve(modules: list[str]) -> None:
    """Answers each request with its process's id, and later with its exit status."""
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    # Each call then meets the same failure, and reports it.
    with contextlib.suppress(Exception):
        for module in modules:
            importlib.import_module(module)
    # A collection would write to every object, and so copy every page that a fork shares.
    gc.freeze()
    for request in sys.stdin:
        target, folder, seconds = json.loads(request)
        if (pid := os.fork()) == 0:
            replies.close()
            _answer(target, Path(folder), seconds)
        os.setpgid(pid, pid)
        print(pid, file=replies)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), file=replies)


def _answer(target: str, scratch: Path, seconds: int) -> None:
    try:
        os.setpgid(0, 0)
        signal.alarm(seconds)
        # Temporary files go with the scratch folder, as no exit handler runs.
        tempfile.tempdir = str(scratch)
        os.environ["STOKER_CACHE_DIR"] = str(scratch / "cache")
        log = os.open(scratch / "log", os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        child.main(target, scratch)
        os._exit(0)
    finally:
        os._exit(1)


if __name__ == "__main__":
    serve(sys.argv[1:])
