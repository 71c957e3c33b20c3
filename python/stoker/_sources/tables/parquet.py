"""Parquet files, whose parts are row groups or pieces of large ones."""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from stoker import _core
from stoker._blocks import Spans
from stoker._remote import StoppedError
from stoker._sources.tables import features, parquet_blobs, trees
from stoker._sources.tables.fields import plan_fields
from stoker._sources.tables.files import Reader, Seekable, TableFile
from stoker._sources.tables.layout import UNKNOWN, Layout, Part
from stoker._sources.tables.parquet_cuts import cut, is_large
from stoker._sources.tables.parquet_pages import pages_of, range_of
from stoker._sources.tables.trees import Path
from stoker._sources.tables.values import spans_at

MAGIC = b"PAR1"
_TAIL = 8  # the footer's length, and the magic
_KEPT_FOOTERS = 64
_KEPT_FOOTER_BYTES = 16 << 20
# With a buffer, pyarrow reads a page at a time into one place, which stays in the CPU's cache.
_LOCAL_BUFFER = 64 << 10
_REMOTE_BUFFER = 4 << 20
_BATCH_BYTES = 8 << 20
_WIDTHS = {"BOOLEAN": 1, "INT32": 4, "INT64": 8, "INT96": 8, "FLOAT": 4, "DOUBLE": 8}
_OFFSET_BYTES = 4
_WHOLE_NUMBERS = ("BOOLEAN", "INT32", "INT64", "INT96")
_EMPTY_CHUNK_BYTES = 1 << 10


class _Footer(NamedTuple):
    metadata: Any
    schema: Any
    leaves: dict[Path, range]
    checksum: int


# Those used last come last. There is no lock, which a fork could leave held.
_footers: dict[TableFile, _Footer] = {}


def _read_footer(reader: Reader) -> _Footer:
    end = reader.file.size
    length = int.from_bytes(reader.read(end - _TAIL, end - len(MAGIC)), "little")
    data = MAGIC + reader.read_metadata(end - _TAIL - length, end)
    file = pq.ParquetFile(pa.BufferReader(data))
    schema = file.schema_arrow
    return _Footer(file.metadata, schema, trees.leaf_ranges(schema), _core.checksum(data))


def _footer(reader: Reader) -> _Footer:
    footer = _footers.pop(reader.file, None) or _read_footer(reader)
    total = footer.metadata.serialized_size
    for count, (file, other) in enumerate(reversed(_footers.copy().items()), 2):
        total += other.metadata.serialized_size
        if count > _KEPT_FOOTERS or total > _KEPT_FOOTER_BYTES:
            _footers.pop(file, None)
    _footers[reader.file] = footer
    return footer


def survey(reader: Reader) -> Layout:
    footer = _read_footer(reader)
    parts = []
    for number in range(footer.metadata.num_row_groups):
        group = footer.metadata.row_group(number)
        if group.num_rows > 0:
            chunks = list(map(group.column, range(group.num_columns)))
            nulls = [_nulls(reader, footer, number, *each) for each in enumerate(chunks)]
            whole = Part(group.num_rows, list(map(_size, chunks)), nulls, {"group": number})
            parts += cut(reader, group, whole, _widths(footer)) if is_large(whole) else [whole]
    return Layout(footer.schema, parts, footer.checksum)


def _widths(footer: _Footer) -> dict[int, int]:
    """As `cut` takes them. A struct's leaves are read together."""
    fields = plan_fields(footer.schema, features.of_schema(footer.schema), lambda _: False)
    widths = {}
    for field in fields.values():
        leaves = footer.leaves[field.path]
        if len(leaves) == 1 and not field.is_member:
            repeats = footer.metadata.schema.column(leaves.start).max_repetition_level
            widths[leaves.start] = math.prod(field.row.shape) if field.row else int(not repeats)
    return widths


def _size(chunk: Any) -> int:
    if chunk.physical_type in _WIDTHS:
        return int(chunk.num_values * _WIDTHS[chunk.physical_type])
    return int(chunk.total_uncompressed_size + chunk.num_values * _OFFSET_BYTES)


def _nulls(reader: Reader, footer: _Footer, group: int, leaf: int, chunk: Any) -> int:
    """Without statistics, a leaf is read if the answer may decide the type of its field."""
    if chunk.is_stats_set and (known := chunk.statistics) is not None and known.has_null_count:
        return int(known.null_count)
    column = footer.metadata.schema.column(leaf)
    maybe_empty = chunk.total_uncompressed_size < chunk.num_values + _EMPTY_CHUNK_BYTES
    decisive = chunk.physical_type in _WHOLE_NUMBERS or maybe_empty
    if column.max_repetition_level or not column.max_definition_level:
        return 0
    if not decisive:
        return UNKNOWN
    reader.expect([range_of(chunk)])
    table = _read_group(reader, footer, group, [leaf])
    while pa.types.is_struct(table.schema[0].type):
        table = table.flatten()
    return int(table.column(0).null_count)


def read(
    reader: Reader, place: Mapping[str, Any], paths: Sequence[Path], blobs: Collection[Path]
) -> list[list[Any] | Spans]:
    """For each path, the chunks of the column that holds it, which may lack other members. Those
    among `blobs` may come as their bytes instead."""
    footer = _footer(reader)
    group = footer.metadata.row_group(place["group"])
    if "rows" not in place:
        reader.expect(range_of(group.column(leaf)) for leaf in _leaves(footer, paths))
    found = {path: _read_blobs(reader, footer, place, footer.leaves[path].start) for path in blobs}
    rest = [path for path in paths if found.get(path) is None]
    if "rows" in place:
        chunks = {
            each: _read_piece(reader, footer, place, _leaves(footer, [each])) for each in rest
        }
    else:
        table = _read_group(reader, footer, place["group"], _leaves(footer, rest))
        chunks = {path: table.column(path[0]).chunks for path in rest}
    return [found.get(path) or chunks[path] for path in paths]


def _leaves(footer: _Footer, paths: Iterable[Path]) -> list[int]:
    return sorted({leaf for path in paths for leaf in footer.leaves[path]})


def _read_blobs(
    reader: Reader, footer: _Footer, place: Mapping[str, Any], leaf: int
) -> Spans | None:
    group = footer.metadata.row_group(place["group"])
    chunk, column = group.column(leaf), footer.metadata.schema.column(leaf)
    whole: dict[str, Any] = {"row": 0, "ranges": [range_of(chunk)]}
    entered = place["entered"].get(str(leaf)) if "rows" in place else whole
    if entered is None or not parquet_blobs.suits(chunk, column):
        return None
    first, end = (row - entered["row"] for row in place.get("rows", (0, group.num_rows)))
    spans = parquet_blobs.read(reader, chunk, column, entered["ranges"])
    # A page that miscounts would shift the later rows. A cut group's were counted on opening.
    if spans is None or len(spans) < end or (entered is whole and len(spans) > end):
        return None
    return spans_at(spans, np.arange(first, end))


def _open(source: Any, footer: _Footer, buffer_size: int, repetitive: list[int]) -> Any:
    return pq.ParquetFile(
        source,
        metadata=footer.metadata,
        read_dictionary=repetitive,
        buffer_size=buffer_size,
        pre_buffer=False,
        page_checksum_verification=True,
    ).reader


def _read_group(reader: Reader, footer: _Footer, number: int, leaves: list[int]) -> Any:
    group = footer.metadata.row_group(number)
    repetitive = [leaf for leaf in leaves if _is_repetitive(reader, group.column(leaf))]
    buffer_size = 0 if reader.file.remote else _LOCAL_BUFFER
    file = _open(reader.for_pyarrow(), footer, buffer_size, repetitive)
    return file.read_row_group(number, column_indices=leaves, use_threads=False)


def _is_repetitive(reader: Reader, chunk: Any) -> bool:
    """Whether its strings would fill far more memory than the footer says, unless they stay in a
    dictionary. For others, building one costs more than all the rest of reading them."""
    if chunk.physical_type != "BYTE_ARRAY" or not chunk.has_dictionary_page:
        return False
    start, end = range_of(chunk)
    first = next(pages_of(reader, chunk))
    mostly = 2 * (first.end - first.start) > end - start
    return bool(first.is_dictionary and mostly and 2 * first.values < chunk.num_values)


def _read_piece(
    reader: Reader, footer: _Footer, place: Mapping[str, Any], leaves: list[int]
) -> list[Any]:
    group = footer.metadata.row_group(place["group"])
    chunks = list(map(group.column, leaves))
    source, row, buffer_size = reader.for_pyarrow(), 0, _REMOTE_BUFFER
    if len(leaves) == 1 and (entered := place["entered"].get(str(leaves[0]))):
        source = _with_pages(reader, range_of(chunks[0])[0], entered["ranges"])
        row, buffer_size = entered["row"], _LOCAL_BUFFER
    repetitive = [leaf for leaf in leaves if _is_repetitive(reader, group.column(leaf))]
    batches = _open(source, footer, buffer_size, repetitive).iter_batches(
        max(group.num_rows * _BATCH_BYTES // max(sum(map(_size, chunks)), _BATCH_BYTES), 1),
        [place["group"]],
        column_indices=leaves,
        use_threads=False,
    )
    first, end = place["rows"]
    return list(_between(batches, first - row, end - row, reader.stop))


def _with_pages(reader: Reader, chunk_start: int, ranges: Iterable[Sequence[int]]) -> Any:
    """The file, but with only these ranges where the chunk is."""
    pieces = [reader.read(start, end) for start, end in ranges]
    pages = memoryview(b"".join(pieces)) if pieces[1:] else pieces[0]

    def read_pages(start: int, end: int) -> memoryview:
        return pages[start - chunk_start : end - chunk_start]

    return pa.PythonFile(Seekable(read_pages, reader.file.size), "r")


def _between(batches: Iterable[Any], first: int, end: int, stop: threading.Event) -> Iterator[Any]:
    for batch in batches:
        if stop.is_set():
            raise StoppedError("the read was stopped")
        column = batch.column(0)
        if first <= 0 and end >= len(column):
            yield column
        elif first < len(column):
            # A slice would keep the rest alive.
            yield pa.concat_arrays([column[max(first, 0) : end]])
        first, end = first - len(column), end - len(column)
        if end <= 0:
            return
