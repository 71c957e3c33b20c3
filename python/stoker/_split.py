"""Dividing a dataset at random."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._arguments import number
from stoker._order import Order
from stoker._source import Indices

# No loader reaches this epoch, so a split is unrelated to a shuffle with the same seed.
_SPLIT_EPOCH = 2**64 - 1


def _deal(count: int, shares: NDArray[np.float64]) -> NDArray[np.intp]:
    """The part of each of `count` places, such that any stretch is divided by the shares."""
    exact = shares * count
    sizes = np.floor(exact + 1e-9).astype(np.int64)
    sizes[np.argsort(sizes - exact, kind="stable")[: count - sizes.sum()]] += 1
    turns = np.concatenate([(np.arange(size) + 0.5) / max(size, 1) for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(turns, kind="stable")]


def split_indices(
    count: int, fractions: Sequence[float], seed: int, labels: NDArray[Any] | None
) -> list[Indices]:
    if isinstance(fractions, int | float):
        raise TypeError(f"split takes each part's fraction, as in [0.8, 0.2], not {fractions}")
    shares = np.array([number("each fraction", fraction, 0, 1) for fraction in fractions])
    if not math.isclose(shares.sum(), 1, abs_tol=1e-6):
        raise ValueError(f"the fractions must add up to 1, but {fractions} give {shares.sum():g}")
    order = Order(count, shuffle=True, seed=seed)
    shuffled = order.items(_SPLIT_EPOCH, np.arange(count))["sample"]
    if labels is not None:
        if labels.ndim != 1:
            raise ValueError(f"stratifying needs one label a sample, not {labels.shape[1:]}")
        shuffled = shuffled[np.argsort(labels[shuffled], kind="stable")]
    parts = _deal(count, shares / shares.sum())
    return [np.sort(shuffled[parts == part]) for part in range(len(shares))]
