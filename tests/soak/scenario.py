"""What a scenario is, and the outcomes that it may accept."""

import faulthandler
import os
import re
import resource
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import stoker

RIGHT = "right data"
PACKAGE = str(Path(stoker.__file__).parent)
OWN_ERRORS = (stoker.BadSampleError, stoker.StorageError)
FROM_C = re.compile("(a )?column ")
MEBIBYTE = 1 << 20


@dataclass(frozen=True)
class Run:
    """A scenario's empty folder, and the share of its full size."""

    folder: Path
    scale: float

    def scaled(self, count, least=1):
        return max(round(count * self.scale), least)


@dataclass(frozen=True)
class Scenario:
    """The function's docstring says what must hold, and its result what was seen."""

    function: Callable[[Run], str]
    launcher: tuple[str, ...]
    environment: Callable[[Path], dict[str, str]]


SCENARIOS = {}


def scenario(function=None, *, launcher=(), environment=lambda folder: {}):
    def register(function):
        SCENARIOS[function.__name__] = Scenario(function, launcher, environment)
        return function

    return register(function) if function else register


def is_clear(error):
    """One of Stoker's exceptions, or a built-in one whose message Stoker wrote."""
    last = traceback.extract_tb(error.__traceback__)[-1]
    written = last.filename.startswith(PACKAGE) and last.line.startswith("raise ")
    written |= last.filename.startswith(PACKAGE) and bool(FROM_C.match(str(error)))
    return isinstance(error, OWN_ERRORS) or (written and type(error).__module__ == "builtins")


def outcome(action, *accepted):
    """RIGHT if the action returns, or the name of its error, which must be a clear one."""
    try:
        action()
    except Exception as error:
        if isinstance(error, accepted) or (is_clear(error) and not isinstance(error, MemoryError)):
            return type(error).__name__
        raise
    return RIGHT


def tally(outcomes):
    return ", ".join(f"{name} {count:,}" for name, count in Counter(outcomes).most_common())


def start_child(action, seconds=60):
    """Forks. Gives a function that waits for the child, and returns the action's text."""
    reader, writer = os.pipe()
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            faulthandler.register(signal.SIGALRM, chain=True)
            signal.alarm(seconds)
            os.write(writer, str(action()).encode())
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    os.close(writer)

    def wait():
        with open(reader) as pipe:
            text = pipe.read()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code == 0, "a child hung" if code == -signal.SIGALRM else f"a child ended: {code}"
        return text

    return wait


def in_child(action, seconds=60):
    return start_child(action, seconds)()


def status_bytes(name):
    """One of the kernel's figures for this process, such as VmHWM."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def cap_memory(more_bytes):
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (status_bytes("VmSize") + more_bytes, hard))


def use_cache(folder):
    os.environ["STOKER_CACHE_DIR"] = str(folder)
    return folder
