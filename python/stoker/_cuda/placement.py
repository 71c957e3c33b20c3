"""What `device=` and `decode=` ask for, and whether it can be had."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from stoker import _core
from stoker._arguments import one_of
from stoker._cuda import card
from stoker._recipe import Packing

Decode = Literal["cpu", "gpu"]


@dataclass(frozen=True)
class Placement:
    index: int | None  # None is this process's own GPU
    nvjpeg: bool

    @property
    def packing(self) -> Packing:
        return "jpeg" if self.nvjpeg else "pixels"

    def __str__(self) -> str:
        device = "cuda" if self.index is None else f"cuda:{self.index}"
        decoder = "nvJPEG where it can, and else on the CPU" if self.nvjpeg else "the CPU"
        return f"{device}; decoded by {decoder}"


def resolve_placement(device: object, decode: Decode, output: str | None) -> Placement | None:
    """None for the CPU."""
    nvjpeg = one_of("decode", decode, ("cpu", "gpu")) == "gpu"
    if device is None or str(device) == "cpu":
        if nvjpeg:
            raise ValueError('decode="gpu" leaves batches on the GPU; add device="cuda"')
        return None
    named = re.fullmatch(r"cuda(?::(\d+))?", str(device))
    if named is None:
        raise ValueError(f'device must be "cpu", "cuda" or one such as "cuda:1", not {device!r}')
    if output not in (None, "torch"):
        raise ValueError(f"batches on a GPU are torch tensors; leave output={output!r} out")
    _core.check_cuda(nvjpeg)
    placement = Placement(int(named[1]) if named[1] else None, nvjpeg)
    count = card.count_cards()
    if (placement.index or 0) >= count:
        raise ValueError(f"there is no {device}: torch sees {count} GPU{'s' * (count > 1)}")
    return placement
