"""Where things lie in Arrow's IPC format, which pyarrow does not tell. Its headers are FlatBuffers.

Every read is checked against the header's length, and raises a struct.error or a ValueError.
"""

from __future__ import annotations

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._sources.tables.files import Range, Reader

# What a message holds.
SCHEMA, DICTIONARY, BATCH = 1, 2, 3
# The slots of Message, RecordBatch, DictionaryBatch and Footer.
_VERSION, _KIND, _HEADER, _BODY_SIZE = range(4)
_ROWS, _NODES, _BUFFERS, _COMPRESSION, _VARIADIC_COUNTS = range(5)
_ID, _DATA, _IS_DELTA = range(3)
_SCHEMA, _DICTIONARIES, _BATCHES = range(1, 4)

_CONTINUATION = b"\xff" * 4
_PREFIX = 8
_USUAL_HEADER = 2 << 10
ALIGNMENT = 8


class _Table(NamedTuple):
    data: bytearray
    start: int

    @classmethod
    def at(cls, data: bytearray, pointer: int) -> _Table:
        return cls(data, pointer + _number(data, "I", pointer))

    def find(self, slot: int) -> int:
        """Where its value is, or 0 if it has none."""
        slots = self.start - _number(self.data, "i", self.start)
        entry = 4 + 2 * slot
        if entry >= _number(self.data, "H", slots):
            return 0
        offset = _number(self.data, "H", slots + entry)
        return offset and self.start + offset

    def number(self, slot: int, code: str) -> int:
        place = self.find(slot)
        return place and _number(self.data, code, place)

    def table(self, slot: int) -> _Table:
        if not (place := self.find(slot)):
            raise ValueError("a header is incomplete")
        return _Table.at(self.data, place)

    def rows(self, slot: int, width: int) -> NDArray[np.int64]:
        """A view of a vector of structs, as words."""
        if not self.find(slot):
            return np.empty((0, width), np.int64)
        start = self.table(slot).start
        count = _number(self.data, "I", start)
        return np.frombuffer(self.data, "<i8", count * width, start + 4).reshape(count, width)


def _number(data: bytearray, code: str, position: int) -> int:
    if position < 0:
        raise ValueError("a header points outside itself")
    return int(struct.unpack_from(f"<{code}", data, position)[0])


class Message:
    def __init__(self, header: bytearray, start: int, body: int) -> None:
        self._root = _Table.at(header, 0)
        self.start = start
        self.body = body
        self.end = body + self._root.number(_BODY_SIZE, "q")
        self.kind = self._root.number(_KIND, "B")

    @property
    def _batch(self) -> _Table:
        header = self._root.table(_HEADER)
        return header.table(_DATA) if self.kind == DICTIONARY else header

    @property
    def rows(self) -> int:
        return self._batch.number(_ROWS, "q")

    @property
    def nodes(self) -> NDArray[np.int64]:
        """The length and the number of nulls of each array, depth first."""
        return self._batch.rows(_NODES, 2)

    @property
    def buffers(self) -> NDArray[np.int64]:
        """Each one's offset in the body and its size. Changing them changes the header."""
        buffers = self._batch.rows(_BUFFERS, 2)
        room = self.end - self.body
        if ((buffers < 0) | (buffers > room)).any() or (buffers.sum(axis=1) > room).any():
            raise ValueError(f"the message at byte {self.start} points outside itself")
        return buffers

    @property
    def variadic_counts(self) -> list[int]:
        return list(self._batch.rows(_VARIADIC_COUNTS, 1)[:, 0].tolist())

    @property
    def compressed(self) -> bool:
        return bool(self._batch.find(_COMPRESSION))

    @property
    def dictionary(self) -> tuple[int, bool]:
        """Its number, and whether it adds to the last one with that number."""
        header = self._root.table(_HEADER)
        return header.number(_ID, "q"), bool(header.number(_IS_DELTA, "B"))

    def framed(self, body_size: int | None = None) -> bytes:
        """The header as a stream has it, for a body of another size."""
        if body_size is not None and (place := self._root.find(_BODY_SIZE)):
            struct.pack_into("<q", self._root.data, place, body_size)
        return _framed(bytes(self._root.data))


def _framed(header: bytes) -> bytes:
    header += bytes(-len(header) % ALIGNMENT)
    return _CONTINUATION + len(header).to_bytes(4, "little") + header


def read_message(reader: Reader, start: int) -> Message | None:
    """None at the mark that ends a stream."""
    data = reader.read(start, max(start, min(start + _USUAL_HEADER, reader.file.size)))
    # Before version 0.15 there was no continuation mark.
    prefix = _PREFIX if data[:4] == _CONTINUATION else _PREFIX // 2
    (length,) = struct.unpack_from("<I", data, prefix - 4)
    if not length:
        return None
    body = start + prefix + length
    header = data[prefix : prefix + length]
    if len(header) < length:
        header = reader.read_metadata(start + prefix, body)
    message = Message(bytearray(header), start, body)
    if not body <= message.end <= reader.file.size:
        raise ValueError(f"it ends within the message at byte {start}")
    return message


class Footer:
    """Of the file format."""

    def __init__(self, reader: Reader, place: Range) -> None:
        self._root = _Table.at(bytearray(reader.read_metadata(*place)), 0)

    @property
    def starts(self) -> list[int]:
        """Of the dictionaries, and then of the batches."""
        blocks = (self._root.rows(slot, 3) for slot in (_DICTIONARIES, _BATCHES))
        return [start for each in blocks for start in each[:, 0].tolist()]

    def schema_message(self) -> bytes:
        """A message that points into the footer. The one at a file's start need not be framed, and
        one that pyarrow makes would number the dictionaries anew."""
        slots = struct.pack("<5H2x", 10, 12, 8, 10, 4)  # their size, the table's, and three offsets
        table_start, table_size = 4 + len(slots), 16
        to_schema = table_size - 4 + self._root.table(_SCHEMA).start
        version = self._root.number(_VERSION, "h")
        table = struct.pack("<iIhB5x", len(slots), to_schema, version, SCHEMA)
        return _framed(struct.pack("<I", table_start) + slots + table + self._root.data)
