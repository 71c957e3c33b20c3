"""A different number of rows for each sample, in two arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import CORE_DTYPES
from stoker._storage import ROWS, Described, Storage


@dataclass(frozen=True, eq=False)
class Ragged(Storage, Sequence[NDArray[Any]]):
    """See stoker_rows in stoker.h. An item is a copy, which its taker may change."""

    rows: NDArray[Any]
    ends: NDArray[np.uint64]

    keeps_entry_points = False

    def describe(self, as_image: bool) -> Described:
        row = (0, 0) if as_image else (*self.rows.shape, 1)[1:3]
        return ROWS, len(self), (self.rows, self.ends, *row, CORE_DTYPES[self.rows.dtype])

    @property
    def in_memory(self) -> Ragged:
        return self

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[self.ends[index - 1] if index else 0 : self.ends[index]].copy()
