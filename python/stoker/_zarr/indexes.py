"""Where the chunks of one file are, for remote reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import BadSampleError
from stoker._zarr.layout import layout_of
from stoker._zarr.metadata_array import ZarrArray
from stoker._zarr.metadata_place import Place


class Need(NamedTuple):
    """A file, and the first and the last row that are wanted of it."""

    array: ZarrArray
    position: Sequence[int]
    first_row: int
    last_row: int

    @property
    def place(self) -> Place:
        return self.array.place / self.array.key(self.position)

    def __str__(self) -> str:
        first, last = self.first_row, self.last_row
        return self.place.url + (
            f" (row {first})" if first == last else f" (rows {first} to {last})"
        )

    def damage(self, cause: str) -> BadSampleError:
        return BadSampleError(f"cannot read {self}: {cause}")


class Index(NamedTuple):
    ranges: NDArray[np.int64]  # an offset and a size a chunk; a missing one has a size of 0
    rows: int  # that the file holds

    def holds(self, need: Need) -> bool:
        return need.last_row % need.array.file_shape[0] < self.rows

    def ranges_of(self, need: Need, chunks: Any) -> NDArray[np.int64]:
        """Raises for what the core would refuse without reading it."""
        ranges: NDArray[np.int64] = self.ranges[chunks]
        if not self.holds(need):
            raise need.damage(f"the shard is out of date: it holds only {self.rows} rows")
        if need.array.complete and not ranges[:, 1].all():
            raise need.damage("a chunk is missing")
        if (size := ranges[:, 1].max()) > (limit := layout_of(need.array).most_stored):
            raise need.damage(f"a chunk has {size} bytes where there may be at most {limit}")
        return ranges


def parse_index(need: Need, file_size: int, data: Any) -> Index:
    """`data` is the end of a shard that has its index. A file of one chunk needs none."""
    if need.array.sharding is None:
        if not file_size:
            raise need.damage("the file is empty")
        return Index(np.array([[0, file_size]]), need.array.file_shape[0])
    layout = layout_of(need.array)
    ranges = np.empty((math.prod(layout.in_file), 2), np.int64)
    described = layout.for_core("read", f"{need}: ")
    return Index(
        ranges, _core.zarr_parse_index(described, need.position[0], file_size, data, ranges)
    )
