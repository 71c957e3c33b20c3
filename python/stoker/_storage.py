"""What every way to store a column has in common, and the ways that need no reading."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import CORE_DTYPES

if TYPE_CHECKING:
    from stoker._blocks import Blocked

Indices = NDArray[np.int64]

# As in stoker_column_kind.
MEMBERS, FILES, ARRAY, VALUES, ROWS, MAPPED, FETCHED, ZARR = range(8)
# As in stoker_fetched_form.
AS_FILE, AS_DENSE, AS_SHAPED = range(3)

# A column's kind, its number of samples, and what python/binding/describe.c takes for that kind.
Described = tuple[int, int, tuple[Any, ...]]


class Row(NamedTuple):
    """The form of values that are all arrays of one shape, in native byte order."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def view(self, data: Any, *count: int) -> NDArray[Any]:
        return np.frombuffer(data, self.dtype).reshape((*count, *self.shape))


class Storage(ABC):
    """Where one column of one source is. Unless it says otherwise, a value is a file's bytes."""

    @abstractmethod
    def describe(self, as_image: bool) -> Described:
        """For the core. Whatever that will point to must be in the result."""

    def describe_chunks(self, as_image: bool) -> tuple[Any, ...] | None:
        """Their format, if what the core reads is the chunk of a Zarr array that has the value."""
        return None

    def unwrap(self, fetched: bytes) -> bytes | None:
        """The value in what a batch has brought for it. None if only a worker can tell."""
        return fetched

    def viewed(self, row: Row | None) -> Storage | None:
        """The same bytes in another form, if it can say so."""
        return None

    def as_blocks(self) -> Blocked | None:
        """The same values as blocks, which can be changed as they are loaded, if it can be so."""
        return None

    @property
    def row(self) -> Row | None:
        """A picture's has three axes."""
        return None

    @property
    def in_memory(self) -> Sequence[Any] | NDArray[Any] | None:
        """Its values, if they need no reading."""
        return None

    @property
    def holds_pixels(self) -> bool:
        """For pictures: whether they need no decoding."""
        return self.row is not None

    @property
    def may_agree(self) -> bool:
        """For pictures of unknown sizes: whether those of one size are to make one array."""
        return False

    @property
    def keeps_entry_points(self) -> bool:
        """For pictures: whether they may be JPEGs whose numbers are the same in every run."""
        return not self.holds_pixels

    @property
    def of_files(self) -> bool:
        """Whether its values are files or members of shards."""
        return False

    @property
    def file_a_sample(self) -> bool:
        """Whether each value is a whole file of the user's, so that only they know its form."""
        return False

    @property
    def member_tags(self) -> tuple[object, ...]:
        """Which members of a sample its value may be, if it is in shards."""
        return ()

    @property
    def remote(self) -> bool:
        return False

    @property
    def in_blocks(self) -> bool:
        """Whether it is read a block of rows at a time."""
        return False

    def item(self, sample: int) -> Any:
        """Of values that are in memory."""
        values = self.in_memory
        assert values is not None
        return values[sample]

    def holds(self, sample: int) -> bool:
        """Whether the sample has a value."""
        return True


@dataclass(frozen=True, eq=False)
class Dense(Storage):
    """An array whose first axis is the sample."""

    array: NDArray[Any]

    def describe(self, as_image: bool) -> Described:
        if as_image:
            return ARRAY, len(self.array), (self.array, CORE_DTYPES[self.array.dtype])
        # The buffer protocol refuses some dtypes, such as dates, but takes their bytes.
        return ARRAY, len(self.array), (self.array.view(f"V{self.array.itemsize}"), 0)

    @property
    def row(self) -> Row:
        return Row(self.array.shape[1:], self.array.dtype)

    @property
    def in_memory(self) -> NDArray[Any]:
        return self.array


@dataclass(frozen=True, eq=False)
class Values(Storage):
    """One Python value a sample."""

    values: Sequence[Any]

    def describe(self, as_image: bool) -> Described:
        if not self.holds_pixels:
            # bytes() copies only what could be resized while a worker reads it.
            return VALUES, len(self.values), (tuple(map(bytes, self.values)), None)
        images = tuple(map(np.ascontiguousarray, self.values))
        shapes = [(*image.shape, CORE_DTYPES[image.dtype]) for image in images]
        return VALUES, len(images), (images, np.array(shapes, np.int32).reshape(len(images), 4))

    @property
    def in_memory(self) -> Sequence[Any]:
        return self.values

    @property
    def holds_pixels(self) -> bool:
        return len(self.values) > 0 and isinstance(self.values[0], np.ndarray)


@dataclass(frozen=True, eq=False)
class Mapped(Storage):
    """Nothing is stored: a loader's map gives each value."""

    may_agree: bool = False

    keeps_entry_points = False

    def describe(self, as_image: bool) -> Described:
        return MAPPED, sys.maxsize, ()
