"""Other scenarios again, small, with the modules of `make test-asan` and `make test-tsan`."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from samples import REPOSITORY
from soak.scenario import PACKAGE, scenario
from soak.watchdog import watch

# scripts/test-sanitized.sh gives the reasons for these. The limit stands in for RLIMIT_AS.
LAUNCHER = ("setarch", "--addr-no-randomize")
OPTIONS = "allocator_may_return_null=1:intercept_tls_get_addr=0:hard_rss_limit_mb=6000"
SUPPRESSIONS = REPOSITORY / "scripts" / "tsan.supp"
SCALE = 0.02
MODULE = "_core.abi3.so"
LEAK = re.compile(r"^(?:Direct|Indirect) leak of .*\n(?: +#.*\n)+", re.MULTILINE)
LOSE_A_BUFFER = """
import ctypes, stoker
for _ in range(9):
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(stoker._core.lend(1000)))
"""


def library(name):
    return subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()


def environment_of(sanitizer, folder):
    package = shutil.copytree(PACKAGE, folder / "package" / "stoker")
    shutil.copy(REPOSITORY / "build" / sanitizer / "module" / MODULE, package)
    return {
        "PYTHONPATH": os.pathsep.join([str(package.parent), os.environ["PYTHONPATH"]]),
        "LD_PRELOAD": f"{library(f'lib{sanitizer}.so')} {library('libstdc++.so.6')}",
        "PYTHONMALLOC": "malloc",
        "ARROW_DEFAULT_MEMORY_POOL": "system",
        "ASAN_OPTIONS": f"{OPTIONS}:stack_trace_format='    #%n %f %S in %m'",
        # Python and its libraries leave much behind, so the report is read instead.
        "LSAN_OPTIONS": "exitcode=0",
        "UBSAN_OPTIONS": "print_stacktrace=1:halt_on_error=1",
        "TSAN_OPTIONS": f"{OPTIONS}:halt_on_error=1:suppressions={SUPPRESSIONS}",
    }


def output_of(name, run, environment):
    (folder := run.folder / name).mkdir()
    result = watch(name, SCALE * run.scale, folder, LAUNCHER, environment)
    assert result.passed, f"{name}: {result.text}"
    return Path(folder, "log.txt").read_text(errors="replace")


def own_leaks(output):
    return [leak for leak in LEAK.findall(output) if MODULE in leak]


def check_notices_a_leak(environment):
    command = [*LAUNCHER, sys.executable, "-c", LOSE_A_BUFFER]
    ended = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert own_leaks(ended.stderr), f"a planted leak went unnoticed: {ended.stderr}"


@scenario
def leak_sanitizer(run):
    """ASan and UBSan see no fault, and LeakSanitizer no leak with Stoker in its stack."""
    environment = environment_of("asan", run.folder)
    check_notices_a_leak(environment)
    names = ("abandoned", "bad_samples", "changed_files", "callables", "parsers")
    for name in names:
        leaks = own_leaks(output_of(name, run, environment))
        assert not leaks, f"{name} has {len(leaks)} leaks:\n{leaks[0]}"
    return f"clean in {', '.join(names)}; a planted leak is noticed"


@scenario
def thread_sanitizer(run):
    """TSan sees no race."""
    environment = environment_of("tsan", run.folder)
    names = ("many_threads", "abandoned", "bad_samples")
    for name in names:
        output_of(name, run, environment)
    return f"clean in {', '.join(names)}"
