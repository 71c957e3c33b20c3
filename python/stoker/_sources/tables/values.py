"""From a column's Arrow arrays to a block's cells. Bytes and objects are not copied."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import types

import stoker
from stoker._blocks import Cells, Spans
from stoker._source import Indices
from stoker._sources.tables import trees
from stoker._sources.tables.fields import TableField

NULL = "it is null"
_NOT_WHOLE = "it is null, holds a null, or does not fit the column's shape"


def convert(field: TableField, chunks: Sequence[Any]) -> Cells:
    chunks = [trees.plain_array(chunk) if field.tensor else chunk for chunk in chunks if len(chunk)]
    if field.form in ("picture", "text", "bytes"):
        return _strings(chunks)
    if field.form == "array":
        return _array(field, chunks)
    if field.form == "arrays":
        return Cells(_Joined([_Arrays(field, chunk) for chunk in chunks]))
    return Cells(_Joined([_Objects(chunk) for chunk in chunks]))


def _as_numpy(array: Any, fill: int | None = None) -> NDArray[Any]:
    found: NDArray[Any] = stoker.collate(array, threads=0, fill=fill)
    return found


def nulls_of(array: Any) -> Indices:
    if not array.null_count:
        return np.empty(0, np.int64)
    return np.flatnonzero(_as_numpy(array.is_null()))


def _strings(chunks: Sequence[Any]) -> Cells:
    firsts = itertools.accumulate(map(len, chunks), initial=0)
    nulls = (first + nulls_of(chunk) for first, chunk in zip(firsts, chunks, strict=False))
    failures = dict.fromkeys(itertools.chain.from_iterable(each.tolist() for each in nulls), NULL)
    return Cells(join_spans(list(map(_spans, chunks))), failures)


def join_spans(pieces: Sequence[Spans]) -> Spans:
    return Spans(
        np.concatenate([each.buffers for each in pieces]),
        np.concatenate([each.starts for each in pieces]),
        np.concatenate([each.sizes for each in pieces]),
    )


def spans_at(spans: Spans, rows: Indices) -> Spans:
    return Spans(spans.buffers[rows], spans.starts[rows], spans.sizes[rows])


def _without_views(array: Any) -> Any:
    """They have no offsets, and pyarrow cannot take from them."""
    is_view = array.type in (pa.binary_view(), pa.string_view())
    return array.cast(pa.large_binary()) if is_view else array


def _spans(array: Any) -> Spans:
    array = trees.plain_array(array)
    if array.null_count == len(array):
        return Spans.of([(b"", np.zeros(len(array) + 1, np.int64))])
    if types.is_dictionary(array.type):
        return spans_at(_spans(array.dictionary), _as_numpy(array.indices, fill=0))
    array = _without_views(array)
    _, offsets, data = array.buffers()
    dtype = np.int32 if array.type in (pa.binary(), pa.string()) else np.int64
    edges = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset :]
    return Spans.of([(b"" if data is None else data, edges)])


class Flat(NamedTuple):
    """The numbers within a chunk's lists."""

    leaf: Any
    edges: Indices  # where each row's start, and the last one's end
    holed: NDArray[np.bool_]  # the rows with a null that NaN does not stand for


def flatten(array: Any) -> Flat:
    edges = np.arange(len(array) + 1)
    holed = np.zeros(len(array), bool)
    while True:
        array = trees.plain_array(array)
        if types.is_dictionary(array.type):
            array = _without_views(array.dictionary).take(array.indices)
        if not types.is_floating(array.type):
            holed[np.searchsorted(edges, nulls_of(array), side="right") - 1] = True
        if not array.type.num_fields:
            return Flat(array, edges, holed)
        lengths = _as_numpy(array.value_lengths(), fill=0)
        edges = np.concatenate([[0], lengths.cumsum(dtype=np.int64)])[edges]
        array = array.flatten()


def _leaf_numbers(flat: Flat) -> NDArray[Any]:
    """The zeros are in rows that are marked."""
    return _as_numpy(flat.leaf, fill=None if types.is_floating(flat.leaf.type) else 0)


def _array(field: TableField, chunks: Sequence[Any]) -> Cells:
    assert field.tensor is not None
    pieces = [_rows(flatten(chunk), field.tensor.size) for chunk in chunks]
    rows, bad = (
        np.concatenate(each) if each[1:] else each[0] for each in zip(*pieces, strict=True)
    )
    reason = _NOT_WHOLE if field.tensor.shape else NULL
    values = field.tensor.permute(rows.reshape(len(rows), *field.tensor.shape))
    return Cells(values, dict.fromkeys(np.flatnonzero(bad).tolist(), reason))


def _rows(flat: Flat, size: int) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Rows of so many numbers, and which of them are bad."""
    numbers, lengths = _leaf_numbers(flat), np.diff(flat.edges)
    whole, floats = lengths == size, numbers.dtype.kind == "f"
    if whole.all():
        return numbers.reshape(len(lengths), size), flat.holed
    rows = np.full((len(lengths), size), np.nan if floats else 0, numbers.dtype)
    rows[whole] = numbers[np.repeat(whole, lengths)].reshape(-1, size)
    return rows, ~whole & ~flat.holed if floats else ~whole | flat.holed


class _Objects(Sequence[Any]):
    def __init__(self, array: Any) -> None:
        self._array = array

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, row: Any) -> Any:
        return _as_python(self._array[row])


def _as_python(scalar: Any) -> Any:
    """A time that Python's types cannot hold comes as NumPy's."""
    try:
        return scalar.as_py()
    except (OverflowError, ValueError):
        if isinstance(scalar, pa.StructScalar):
            return {name: _as_python(value) for name, value in scalar.items()}
        if isinstance(scalar, pa.ListScalar):
            return list(map(_as_python, scalar.values))
        if not types.is_temporal(scalar.type):
            raise
        return _as_numpy(pa.repeat(scalar, 1))[0]


class _Arrays(_Objects):
    """A row with a null, which no array could show, comes as Python's values."""

    def __init__(self, field: TableField, array: Any) -> None:
        assert field.tensor is not None
        super().__init__(array)
        flat = flatten(array)
        self._tensor = field.tensor
        self._numbers, self._edges, self._holed = _leaf_numbers(flat), flat.edges, flat.holed

    def __getitem__(self, row: Any) -> Any:
        if self._holed[row]:
            return super().__getitem__(row)
        numbers = self._numbers[self._edges[row] : self._edges[row + 1]]
        return self._tensor.permute(numbers.reshape(-1, *self._tensor.shape)).copy()


class _Joined(Sequence[Any]):
    def __init__(self, pieces: Sequence[Sequence[Any]]) -> None:
        self._pieces = pieces
        self._firsts = list(itertools.accumulate(map(len, pieces), initial=0))

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, row: Any) -> Any:
        piece = bisect.bisect_right(self._firsts, row) - 1
        return self._pieces[piece][int(row) - self._firsts[piece]]


def with_valid_text(cells: Cells, chunks: Sequence[Any]) -> Cells:
    """Reading Parquet does not check that text is UTF-8."""
    try:
        for chunk in chunks:
            chunk.validate(full=True)
    except pa.ArrowInvalid:
        bad = (row for row in range(len(cells.values)) if not _is_readable(cells.values, row))
        return Cells(cells.values, dict.fromkeys(bad, "its text is not UTF-8"))
    return cells


def _is_readable(values: Any, row: int) -> bool:
    try:
        values[row]
    except UnicodeDecodeError:
        return False
    return True
