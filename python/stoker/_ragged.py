"""A different number of rows for each sample, in two arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Ragged(Sequence[NDArray[Any]]):
    """See stoker_rows in stoker.h. An item is a copy, which its taker may change."""

    rows: NDArray[Any]
    ends: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, index: Any) -> Any:
        return self.rows[self.ends[index - 1] if index else 0 : self.ends[index]].copy()
