"""What a format gives: its blocks, and their columns."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from stoker._blocks.cells import Cells
from stoker._blocks.memory import Alive
from stoker._errors import StorageError
from stoker._pixels import CORE_DTYPES
from stoker._storage import AS_DENSE, AS_FILE, AS_SHAPED, FETCHED, Described, Indices, Row, Storage


class Blocks(ABC):
    """`ends` has the sample after each block; a block may be empty.

    `sizes` has, for each name that `load` takes, about how many bytes each block's values fill in
    memory. Default orders are derived from them, so they must follow from the stored data alone.
    A subclass must survive pickling and a fork.
    """

    def __init__(self, ends: Indices, sizes: Mapping[str, Indices], remote: bool = False) -> None:
        self.ends = np.asarray(ends, np.int64)
        self.counts = np.diff(self.ends, prepend=0)
        self.sizes = {name: np.asarray(each, np.int64) for name, each in sizes.items()}
        self.remote = remote
        self.alive = Alive()

    @abstractmethod
    def load(self, block: int, names: Sequence[str], stop: threading.Event) -> Mapping[str, Cells]:
        """Reads these columns, on several threads at once, and keeps nothing. Any exception is a
        failure of storage. Once `stop` is set, nobody wants the result."""

    @abstractmethod
    def describe(self, block: int) -> str:
        """For messages, as in "row group 3 of train.parquet"."""

    @property
    def total_sizes(self) -> Indices:
        """Of each block, with all its columns."""
        return sum(self.sizes.values(), np.zeros_like(self.ends))

    def find(self, samples: Indices) -> tuple[Indices, Indices]:
        """Each sample's block, and its row there."""
        found = self.ends.searchsorted(samples, side="right")
        return found, samples - self.ends[found] + self.counts[found]


@dataclass(frozen=True, eq=False)
class Blocked(Storage):
    blocks: Blocks
    name: str
    form: Row | None = None
    # Each of these is applied to what `load` gives, in turn.
    changes: tuple[Callable[[Cells], Cells], ...] = ()
    # Whether each value is a stoker_shape and then pixels of that shape.
    shaped: bool = False

    in_blocks = True

    def describe(self, as_image: bool) -> Described:
        form: tuple[int, ...] = (AS_SHAPED if self.shaped else AS_FILE, 0, 0, 0, 0)
        if self.form is not None and as_image:
            form = AS_DENSE, *self.form.shape, CORE_DTYPES[self.form.dtype]
        elif self.form is not None:
            form = AS_DENSE, 1, self.form.nbytes, 1, CORE_DTYPES[np.dtype(np.uint8)]
        return FETCHED, int(self.blocks.counts.sum()), form

    @property
    def row(self) -> Row | None:
        return self.form

    @property
    def holds_pixels(self) -> bool:
        return self.shaped or self.form is not None

    @property
    def remote(self) -> bool:
        return self.blocks.remote

    def viewed(self, row: Row | None) -> Blocked:
        return replace(self, form=row)

    def as_blocks(self) -> Blocked:
        return self

    def changed(
        self, change: Callable[[Cells], Cells], form: Row | None, shaped: bool = False
    ) -> Blocked:
        """`form` and `shaped` describe what the change gives."""
        return replace(self, form=form, changes=(*self.changes, change), shaped=shaped)

    def key(self, block: int) -> Hashable:
        """Tells its cells from others of the same `blocks`, without keeping those alive."""
        return block, self.name, self.form, self.changes

    def finish(self, cells: Cells) -> Cells:
        """Takes what `load` gave, or some rows of that."""
        for change in self.changes:
            cells = change(cells)
        if self.form is None:
            return cells
        values = np.require(cells.values, self.form.dtype, ("C", "A"))
        return Cells(values.reshape(len(values), *self.form.shape), cells.failures)


def find_alive(storages: Sequence[Blocked], block: int) -> list[Cells] | None:
    """Columns of one block, if somebody in this process still holds them all."""
    alive = storages[0].blocks.alive
    found = [cells for each in storages if (cells := alive.get(each.key(block))) is not None]
    return found if len(found) == len(storages) else None


def read(
    storages: Sequence[Blocked], block: int, stop: threading.Event, rows: Indices | None = None
) -> list[Cells]:
    """Columns of one block: all their rows, or a copy of some."""
    names = list(dict.fromkeys(each.name for each in storages))
    loaded = _load(storages[0].blocks, block, names, stop)
    if rows is not None:
        return [each.finish(loaded[each.name].take(rows)) for each in storages]
    alive = storages[0].blocks.alive
    return [alive.setdefault(each.key(block), each.finish(loaded[each.name])) for each in storages]


def _load(
    blocks: Blocks, block: int, names: list[str], stop: threading.Event
) -> Mapping[str, Cells]:
    try:
        loaded = blocks.load(block, names, stop)
        for name in names:
            if (count := len(loaded[name].values)) != blocks.counts[block]:
                raise ValueError(f"{name!r} has {count} rows instead of {blocks.counts[block]}")
    except (MemoryError, ImportError, StorageError):
        raise
    except Exception as error:
        raise StorageError(f"{blocks.describe(block)} cannot be read: {error}") from error
    return loaded
