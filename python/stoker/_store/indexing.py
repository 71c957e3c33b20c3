"""What stands in the brackets of `store["field"][...]`."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from stoker._source import Indices
from stoker._store.values import as_array


class Chosen(NamedTuple):
    rows: range | Indices
    single: bool  # an integer, which drops the axis
    within: tuple[Any, ...]  # for the further axes

    def indices(self) -> Indices:
        rows = self.rows
        return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows


def choose(key: Any, length: int, axes: int) -> Chosen:
    """`axes` is the number of further ones."""
    first, *within = (key or (...,)) if isinstance(key, tuple) else (key,)
    if first is ...:
        if len(within) > axes:
            return choose(tuple(within), length, axes)
        first, within = slice(None), [..., *within]
    further = tuple(map(_further, within))
    if sum(each is not ... for each in further) > axes:
        raise IndexError(f"too many indices: a sample has {axes} axes")
    further = () if further == (...,) else further
    if isinstance(first, slice):
        return Chosen(range(length)[first], False, further)
    given = as_array(first)
    return Chosen(_rows(given, length), given.ndim == 0, further)


def _rows(given: Any, length: int) -> Indices:
    if given.dtype == bool and given.shape == (length,):
        return np.flatnonzero(given)
    if given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
        raise IndexError(
            f"rows are chosen by an integer, a slice, a list of integers or a mask of {length} "
            f"booleans, not by {given.dtype} of the shape {given.shape}"
        )
    if not given.size:
        return np.empty(0, np.int64)
    least, most = int(given.min()), int(given.max())
    if least < -length or most >= length:
        raise IndexError(f"there is no row {most if most >= length else least} among {length}")
    rows: Indices = given.astype(np.int64).reshape(-1)
    return rows % length if least < 0 else rows


def _further(index: Any) -> Any:
    if index is ... or isinstance(index, slice):
        return index
    if isinstance(index, bool) or not hasattr(index, "__index__") or np.ndim(index):
        raise IndexError(
            "further axes take integers, slices and '...'; for anything else, index the result"
        )
    return operator.index(index)
