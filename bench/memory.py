"""Reads how much memory processes hold, and readies free memory for a run."""

import contextlib
import mmap
from collections import Counter
from pathlib import Path

import psutil

WARMED_BYTES = 1 << 30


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


def warm_free_pages(size: int = WARMED_BYTES) -> None:
    """Writes to free memory and releases it, so that every run starts from the same state.

    A virtual machine hands idle pages back to its host, and touching one again costs many times
    an ordinary fault. Without this, a run would be quick or slow by what ran just before it.
    """
    block = bytes(1 << 20)
    blocks = min(size, psutil.virtual_memory().available // 4) // len(block)
    with mmap.mmap(-1, blocks * len(block), mmap.MAP_SHARED) as region:
        for index in range(blocks):
            region.write(block)
            # Shared pages stay allocated when unmapped, which keeps them out of the peak PSS.
            region.madvise(mmap.MADV_DONTNEED, index * len(block), len(block))
