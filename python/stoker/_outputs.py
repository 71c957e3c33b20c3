"""Hands an array to the framework that `output=` names, without a copy."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import as_bfloat16

Output = Literal["numpy", "torch"]


def _to_numpy(array: NDArray[Any], bfloat16: bool) -> Any:
    return as_bfloat16(array) if bfloat16 else array


def _to_torch(array: NDArray[Any], bfloat16: bool) -> Any:
    import torch

    if bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array) if array.dtype.kind in "biufc" else array


OUTPUTS: dict[str, Callable[[NDArray[Any], bool], Any]] = {"numpy": _to_numpy, "torch": _to_torch}
