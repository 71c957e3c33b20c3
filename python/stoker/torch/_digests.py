"""Short stand-ins for an index or a batch, to tell whether a pass repeats an earlier one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from stoker import _core
from stoker.torch._layout import as_integers

_MOST_LEAVES, _MOST_VALUES = 1024, 65536


def digest_index(index: Any) -> int | None:
    numbers = as_integers(index if hasattr(index, "__len__") else [index])
    return None if numbers is None else _core.checksum(numbers) >> 1


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    elif isinstance(value, torch.Tensor | np.ndarray | np.generic | str | int | float):
        yield value


def _first_values(leaf: Any) -> NDArray[Any]:
    if isinstance(leaf, torch.Tensor):
        # NumPy's view of the tensor itself would keep that from being resized.
        return np.asarray(leaf.detach().flatten()[:_MOST_VALUES].cpu().clone())
    return np.asarray(leaf).flat[:_MOST_VALUES]


def digest_batch(batch: Any) -> int:
    """Of its labels, keys and tokens if it has any, since images may be augmented differently."""
    names: list[bytes] = []
    others: list[bytes] = []
    for leaf in islice(_leaves(batch), _MOST_LEAVES):
        try:
            values = _first_values(leaf)
        except (TypeError, RuntimeError):  # a tensor that NumPy cannot hold
            continue
        if values.dtype.kind in "iuU" and getattr(leaf, "ndim", 0) <= 2:
            names.append(values.tobytes())
        elif not values.dtype.hasobject:
            others.append(values.tobytes())
    return _core.checksum(b"".join(names or others)) >> 1
