"""Arrow's file and stream formats, whose parts are record batches.

pyarrow would read a stream's batches whole, so it gets a stream with only the wanted buffers.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import types

from stoker import _core
from stoker._source import Indices
from stoker._sources.tables import trees
from stoker._sources.tables.files import Reader, lend
from stoker._sources.tables.ipc_messages import (
    ALIGNMENT,
    BATCH,
    DICTIONARY,
    Footer,
    Message,
    read_message,
)
from stoker._sources.tables.layout import Layout, Part
from stoker._sources.tables.trees import Path

MAGIC = b"ARROW1"
_TAIL = 4 + len(MAGIC)  # the footer's length, and the magic
# So much of a file's end is in its checksum, since headers say nothing of values.
_CHECKED_BYTES = 16 << 10
# A compressed buffer starts with its size in memory, or with -1 if it is not compressed after all.
_SIZE_BYTES = 8
_SMALL_BUFFER = 64 << 10


class _Node(NamedTuple):
    """An array of a batch."""

    column: int
    leaves: range
    buffers: range


def _nodes(schema: Any, batch: Message) -> list[_Node]:
    variadic_counts = iter(batch.variadic_counts)
    nodes: list[_Node] = []

    def add(column: int, kind: Any, leaf: int) -> int:
        first = nodes[-1].buffers.stop if nodes else 0
        leaves = range(leaf, leaf + len(list(trees.leaves(kind))))
        buffers = range(first, first + _count_buffers(trees.plain(kind), variadic_counts))
        nodes.append(_Node(column, leaves, buffers))
        for child in trees.children(kind):
            leaf = add(column, child.type, leaf)
        return leaves.stop

    leaf = 0
    for column, field in enumerate(schema):
        leaf = add(column, field.type, leaf)
    if nodes and (len(nodes), nodes[-1].buffers.stop) != (len(batch.nodes), len(batch.buffers)):
        raise ValueError(f"the batch at byte {batch.start} does not match the schema")
    return nodes


def _count_buffers(kind: Any, variadic_counts: Iterator[int]) -> int:
    if types.is_string_view(kind) or types.is_binary_view(kind):
        return 2 + next(variadic_counts, 0)
    no_validity = types.is_null(kind) or types.is_union(kind) or types.is_run_end_encoded(kind)
    return int(kind.num_buffers - no_validity)


def _message_at(reader: Reader, start: int) -> Message:
    if (message := read_message(reader, start)) is None:
        raise ValueError(f"there is no message at byte {start}")
    return message


def _schema_message(reader: Reader, footer: Sequence[int] | None) -> bytes:
    if footer:
        return Footer(reader, (footer[0], footer[1])).schema_message()
    return _message_at(reader, 0).framed()


def _schema(message: bytes) -> Any:
    return pa.ipc.open_stream(message).schema


def _stream(reader: Reader) -> Iterator[Message]:
    end = _message_at(reader, 0).end
    while end < reader.file.size:
        if (message := read_message(reader, end)) is None:
            if reader.file.size - end > ALIGNMENT:
                raise ValueError("there is data after the end of its stream")
            return
        yield message
        end = message.end


def survey(reader: Reader) -> Layout:
    size, footer = reader.file.size, None
    tail = reader.read(max(size - _CHECKED_BYTES, 0), size)
    messages = _stream(reader)
    if tail[-len(MAGIC) :] == MAGIC:
        end = size - _TAIL
        footer = end - int.from_bytes(tail[-_TAIL : -len(MAGIC)], "little"), end
        messages = (_message_at(reader, start) for start in Footer(reader, footer).starts)
    schema = _schema(_schema_message(reader, footer))
    dictionaries: dict[int, list[tuple[int, int]]] = {}
    parts = []
    for message in messages:
        if message.kind == DICTIONARY:
            number, is_delta = message.dictionary
            earlier = dictionaries.get(number, []) if is_delta else []
            dictionaries[number] = [*earlier, (message.start, message.end)]
        elif message.kind == BATCH and message.rows > 0:
            ranges = [each for some in dictionaries.values() for each in some]
            place = {"batch": message.start, "footer": footer, "dictionaries": ranges}
            parts.append(_part(reader, schema, message, place))
    return Layout(schema, parts, _core.checksum(tail))


def _part(reader: Reader, schema: Any, batch: Message, place: dict[str, Any]) -> Part:
    nodes, buffers = _nodes(schema, batch), batch.buffers.tolist()
    sizes = [0] * (nodes[-1].leaves.stop if nodes else 0)
    nulls = sizes.copy()
    for node, (_, null_count) in zip(nodes, batch.nodes.tolist(), strict=True):
        own = (_size(reader, batch, *buffers[number]) for number in node.buffers)
        sizes[node.leaves.start] += sum(own)
        for leaf in node.leaves:
            nulls[leaf] = max(nulls[leaf], null_count)
    return Part(batch.rows, sizes, nulls, {**place, "compressed": batch.compressed})


def _size(reader: Reader, batch: Message, offset: int, size: int) -> int:
    """Small buffers are not worth a read each."""
    if not batch.compressed or size < _SMALL_BUFFER:
        return size
    start = batch.body + offset
    return max(int.from_bytes(reader.read(start, start + _SIZE_BYTES), "little", signed=True), size)


def read(reader: Reader, place: Mapping[str, Any], paths: Sequence[Path]) -> list[list[Any]]:
    """For each path, the chunks of the column that holds it."""
    schema_message = _schema_message(reader, place["footer"])
    schema, batch = _schema(schema_message), _message_at(reader, place["batch"])
    columns = sorted({schema.get_field_index(path[0]) for path in paths})
    wanted = [n for node in _nodes(schema, batch) if node.column in columns for n in node.buffers]
    lead = [schema_message, *(reader.read(*each) for each in place["dictionaries"])]
    options = pa.ipc.IpcReadOptions(included_fields=columns, use_threads=False)
    stream = pa.ipc.open_stream(_gather(reader, lead, batch, wanted), options=options)
    loaded = stream.read_next_batch()
    # Otherwise a damaged offset would be followed.
    loaded.validate(full=True)
    return [[loaded.column(path[0])] for path in paths]


def _gather(reader: Reader, lead: Iterable[Any], batch: Message, wanted: list[int]) -> Any:
    """A stream that ends with the batch, of whose buffers only those wanted are left."""
    buffers = batch.buffers
    offsets, sizes = buffers[wanted].T
    rooms = sizes + -sizes % ALIGNMENT
    buffers[:] = 0
    buffers[wanted] = np.stack([rooms.cumsum() - rooms, sizes], axis=1)
    head = b"".join([*lead, batch.framed(int(rooms.sum()))])
    stream = lend(len(head) + int(rooms.sum()))
    stream[: len(head)] = head
    starts = (batch.body + offsets).tolist()
    reader.expect(zip(starts, (batch.body + offsets + sizes).tolist(), strict=True))
    for start, (offset, size) in zip(starts, buffers[wanted].tolist(), strict=True):
        reader.read_into(stream[len(head) + offset :][:size], start)
    return pa.py_buffer(stream)


def edges_of(reader: Reader, place: Mapping[str, Any], path: Path) -> Indices | None:
    """Where in the file each value of an uncompressed binary leaf starts, and the last one ends.
    None for views and dictionaries."""
    schema = _schema(_schema_message(reader, place["footer"]))
    batch, leaves = _message_at(reader, place["batch"]), trees.leaf_ranges(schema)[path]
    kind = [leaf for field in schema for leaf in trees.leaves(field.type)][leaves.start]
    if not (types.is_binary(kind) or types.is_large_binary(kind)):
        return None
    node = [node for node in _nodes(schema, batch) if node.leaves == leaves][-1]
    _, (start, size), (data_start, data_size) = batch.buffers[node.buffers].tolist()
    data = reader.read(batch.body + start, batch.body + start + size)
    dtype = "<i8" if types.is_large_binary(kind) else "<i4"
    offsets = np.frombuffer(data, dtype, batch.rows + 1).astype(np.int64)
    if (np.diff(offsets, prepend=0, append=data_size) < 0).any():
        raise ValueError(f"the batch at byte {batch.start} has damaged offsets")
    edges: Indices = offsets + batch.body + data_start
    return edges
