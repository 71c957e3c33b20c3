"""How many CPUs this process may use."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

from stoker._ranks import ranks_on_machine

MOST_THREADS = 1024


def _affinity(process: int) -> int:
    if hasattr(os, "sched_getaffinity"):
        with contextlib.suppress(OSError):
            return len(os.sched_getaffinity(process))
    return os.cpu_count() or 1


def _quotas(root: Path) -> Iterator[float]:
    """The limits of this process's control group and those above it, in CPUs."""
    try:
        groups = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for line in groups:
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / level
            # A group without a limit has no such file, or "max" or -1 in it.
            with contextlib.suppress(OSError, ValueError):
                words = " ".join((folder / name).read_text() for name in names).split()
                quota, period = map(int, words)
                if quota > 0:
                    yield quota / period


def available_cpus(ranks: int = 1, root: Path = Path("/")) -> int:
    """This process's part of the CPUs that it shares with the other ranks on the machine."""
    own = _affinity(0)
    # A launcher that has bound each rank to fewer CPUs than its own has divided them already.
    share = min(own, _affinity(os.getppid()) / ranks) if ranks > 1 else own
    return max(1, math.ceil(min([share, *(quota / ranks for quota in _quotas(root))])))


def default_threads(most: int = MOST_THREADS) -> int:
    return min(available_cpus(ranks_on_machine()), most)
