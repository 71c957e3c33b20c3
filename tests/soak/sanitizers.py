"""Other scenarios again, small, with the modules of `make test-asan` and `make test-tsan`."""

import os
import re
import subprocess
import sys
from pathlib import Path

from samples import REPOSITORY
from soak.scenario import scenario
from soak.watchdog import watch

# This stands in for RLIMIT_AS.
MEMORY_LIMIT = "hard_rss_limit_mb=6000"
SCALE = 0.02
MODULE = "_core.abi3.so"
LEAK = re.compile(r"^(?:Direct|Indirect) leak of .*\n(?: +#.*\n)+", re.MULTILINE)
LOSE_A_BUFFER = """
import ctypes, stoker
for _ in range(9):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(stoker._core.lend(1000)))
"""


def launcher_of(sanitizer):
    return (REPOSITORY / "scripts" / "sanitized.sh", "--python", sanitizer)


def environment_of(sanitizer):
    package = REPOSITORY / "build" / sanitizer / "package"
    return {
        "PYTHONPATH": os.pathsep.join([str(package), os.environ["PYTHONPATH"]]),
        "ASAN_OPTIONS": f"{MEMORY_LIMIT}:stack_trace_format='    #%n %f %S in %m'",
        # Python and its libraries leave much behind, so the report is read instead.
        "LSAN_OPTIONS": "exitcode=0",
        "TSAN_OPTIONS": MEMORY_LIMIT,
    }


def output_of(name, run, sanitizer):
    (folder := run.folder / name).mkdir()
    scale = SCALE * run.scale
    result = watch(name, scale, folder, launcher_of(sanitizer), environment_of(sanitizer))
    assert result.passed, f"{name}: {result.text}"
    return Path(folder, "log.txt").read_text(errors="replace")


def own_leaks(output):
    return [leak for leak in LEAK.findall(output) if MODULE in leak]


def check_notices_a_leak():
    command = [*launcher_of("asan"), sys.executable, "-c", LOSE_A_BUFFER]
    environment = os.environ | environment_of("asan")
    ended = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert own_leaks(ended.stderr), f"a planted leak went unnoticed: {ended.stderr}"


@scenario
def leak_sanitizer(run):
    """ASan and UBSan see no fault, and LeakSanitizer no leak with Stoker in its stack."""
    check_notices_a_leak()
    names = ("abandoned", "bad_samples", "changed_files", "callables", "parsers")
    for name in names:
        leaks = own_leaks(output_of(name, run, "asan"))
        assert not leaks, f"{name} has {len(leaks)} leaks:\n{leaks[0]}"
    return f"clean in {', '.join(names)}; a planted leak is noticed"


@scenario
def thread_sanitizer(run):
    """TSan sees no race."""
    names = ("many_threads", "abandoned", "bad_samples")
    for name in names:
        output_of(name, run, "tsan")
    return f"clean in {', '.join(names)}"
