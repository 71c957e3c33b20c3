"""One column of one block, in memory."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from stoker._storage import Indices


@dataclass(frozen=True, eq=False)
class Spans(Sequence[bytes]):
    """Some bytes for each row, which lie in the buffer that the row names."""

    buffers: NDArray[np.object_]  # of memoryviews, one a row
    starts: Indices
    sizes: Indices

    @classmethod
    def of(cls, chunks: Iterable[tuple[Any, NDArray[Any]]]) -> Spans:
        """Each chunk is a buffer and offsets into it, one more than it has rows. Nothing is
        copied."""
        pairs = list(chunks) or [(b"", np.zeros(1, np.int64))]
        edges = [offsets.astype(np.int64) for _, offsets in pairs]
        return cls(
            repeated([_bytes_of(data) for data, _ in pairs], [len(each) - 1 for each in edges]),
            np.concatenate([each[:-1] for each in edges]),
            np.concatenate([np.diff(each) for each in edges]),
        )

    @classmethod
    def pack(cls, values: Sequence[bytes | memoryview]) -> Spans:
        return cls.of([(b"".join(values), np.cumsum([0, *map(len, values)]))])

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, row: Any) -> Any:
        return bytes(self.view(row))

    def view(self, row: int) -> memoryview:
        start = self.starts[row]
        found: memoryview = self.buffers[row][start : start + self.sizes[row]]
        return found


def _bytes_of(data: Any) -> memoryview:
    view = memoryview(data)
    return view.cast("B") if view.nbytes else memoryview(b"")


@dataclass(frozen=True, eq=False)
class Cells:
    values: NDArray[Any] | Spans | Sequence[Any]
    # Why a row is a bad sample, by its number in the block. Its value is not looked at.
    failures: Mapping[int, str] = field(default_factory=dict)

    def take(self, rows: Indices) -> Cells:
        """A copy of these rows, which keeps nothing of the block alive."""
        values, failures = self.values, self.failures_among(rows)
        if isinstance(values, np.ndarray):
            return Cells(values[rows], failures)
        if isinstance(values, Spans):
            return Cells(Spans.pack([values.view(row) for row in rows.tolist()]), failures)
        bad = self.failures
        return Cells([None if row in bad else values[row] for row in rows.tolist()], failures)

    def failures_among(self, rows: Indices) -> dict[int, str]:
        """By their places among these rows."""
        bad = self.failures
        return {new: bad[row] for new, row in enumerate(rows.tolist() if bad else ()) if row in bad}

    @functools.cached_property
    def memory(self) -> memoryview:
        """Of an array."""
        return np.asarray(self.values).reshape(-1).view(np.uint8).data


def repeated(things: Sequence[object], counts: Sequence[int]) -> NDArray[np.object_]:
    return np.fromiter(things, object, len(things)).repeat(counts)


def spans_of(column: Sequence[Cells], rows: Sequence[Indices]) -> Spans:
    """Of some rows of each of one column's blocks, which hold either arrays or Spans."""
    if isinstance(first := column[0].values, np.ndarray):
        buffers = repeated([cells.memory for cells in column], list(map(len, rows)))
        size = first.nbytes // len(first)
        return Spans(buffers, np.concatenate(rows) * size, np.full(len(buffers), size))
    parts = list(zip((cast(Spans, cells.values) for cells in column), rows, strict=True))
    return Spans(
        np.concatenate([spans.buffers[some] for spans, some in parts]),
        np.concatenate([spans.starts[some] for spans, some in parts]),
        np.concatenate([spans.sizes[some] for spans, some in parts]),
    )
