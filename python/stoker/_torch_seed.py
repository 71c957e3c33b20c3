"""Seeds for transforms that a PyTorch dataset calls, where one fixed seed would draw alike for
every sample."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

# These call a dataset, its transform or a collate_fn in the process that iterates.
_LOADER_MODULES = ("torch.utils.data._utils.fetch", "stoker.torch._reader")


def _is_loading(data: Any) -> bool:
    if data.get_worker_info() is not None:
        return True
    # Without workers, only the stack tells a loader's call from one that must keep its seed of 0.
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals.get("__name__") in _LOADER_MODULES:
            return True
        indexing = frame.f_code.co_name == "__getitem__"
        if indexing and isinstance(frame.f_locals.get("self"), data.Dataset):
            return True
        frame = frame.f_back
    return False


def seed_from_torch() -> int | None:
    """A draw from torch's global generator, which its loader seeds for each worker and epoch."""
    data = sys.modules.get("torch.utils.data")
    if data is None or not _is_loading(data):
        return None
    torch = sys.modules["torch"]
    return int(torch.empty((), dtype=torch.int64, device="cpu").random_())
