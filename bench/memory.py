"""Reads how much memory processes hold."""

import contextlib
from collections import Counter
from pathlib import Path

import psutil


def usage(process: int | str = "self") -> Counter[str]:
    """Bytes by the kernel's names, such as Pss, Pss_File and Anonymous."""
    lines = Path(f"/proc/{process}/smaps_rollup").read_text().splitlines()[1:]
    return Counter({line.split(":")[0]: int(line.split()[1]) * 1024 for line in lines})


def private_bytes() -> int:
    """Memory of this process that the kernel can neither share nor drop, unlike a mapped file."""
    return usage()["Anonymous"]


def tree_usage(root: int) -> Counter[str]:
    total: Counter[str] = Counter()
    # A process may end between being listed and being read.
    with contextlib.suppress(psutil.Error, OSError):
        for process in [root, *(each.pid for each in psutil.Process(root).children(True))]:
            total += usage(process)
    return total
