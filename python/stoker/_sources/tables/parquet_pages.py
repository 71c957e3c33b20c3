"""Finds the pages of a column chunk, so that pyarrow can start in the middle of a row group."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from stoker._sources.tables.files import Range, Reader

# A header is some dozens of bytes, unless it has statistics.
_HEADER_SIZES = (1 << 10, 1 << 15, 1 << 24)
# Thrift's compact types.
_STOP, _TRUE, _FALSE, _I32, _I64, _BINARY, _STRUCT = 0, 1, 2, 5, 6, 8, 12
_LONGEST_NUMBER_BITS = 70
_DEEPEST = 4
# The fields of a PageHeader.
_STORED_SIZE, _DATA, _DICTIONARY, _DATA_V2 = 3, 5, 7, 8
# In each of the last three, the number of values; and where the first and the last have theirs.
_VALUES, _ENCODING, _ENCODING_V2 = 1, 2, 4
_DICTIONARY_ENCODINGS = (2, 8)


class Page(NamedTuple):
    start: int
    end: int
    values: int
    is_dictionary: bool
    uses_dictionary: bool


def range_of(chunk: Any) -> Range:
    """As pyarrow takes it."""
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    return start, start + chunk.total_compressed_size


def pages_of(reader: Reader, chunk: Any) -> Iterator[Page]:
    start, end = range_of(chunk)
    while start < end:
        page = _read_page(reader, start, end)
        yield page
        start = page.end


def _read_page(reader: Reader, start: int, limit: int) -> Page:
    for size in _HEADER_SIZES:
        thrift = _Thrift(reader.read(start, min(start + size, limit)))
        try:
            header = thrift.struct(0)
            end = start + thrift.position + header[_STORED_SIZE]
            details = header.get(_DICTIONARY) or header.get(_DATA_V2) or header[_DATA]
            encoding = details[_ENCODING_V2 if _DATA_V2 in header else _ENCODING]
            if start < end <= limit and details[_VALUES] >= 0:
                uses = encoding in _DICTIONARY_ENCODINGS
                return Page(start, end, details[_VALUES], _DICTIONARY in header, uses)
        except IndexError:
            continue
        except (KeyError, TypeError, ValueError):
            break
    raise ValueError(f"the header of the page at byte {start} is damaged")


class _Thrift:
    """Reads the few types that a page's header has."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self.position = 0

    def struct(self, depth: int) -> dict[int, Any]:
        fields, number = {}, 0
        while (byte := self._byte()) != _STOP:
            step, kind = divmod(byte, 16)
            number = number + step if step else self._signed()
            fields[number] = self._value(kind, depth)
        return fields

    def _value(self, kind: int, depth: int) -> Any:
        if kind in (_I32, _I64):
            return self._signed()
        if kind == _STRUCT and depth < _DEEPEST:
            return self.struct(depth + 1)
        if kind == _BINARY:
            length = self._unsigned()
            self.position += length
        elif kind not in (_TRUE, _FALSE):
            raise ValueError(kind)
        return None

    def _byte(self) -> int:
        self.position += 1
        return self._data[self.position - 1]

    def _unsigned(self) -> int:
        value = 0
        for shift in range(0, _LONGEST_NUMBER_BITS, 7):
            more, bits = divmod(self._byte(), 128)
            value |= bits << shift
            if not more:
                return value
        raise ValueError(value)

    def _signed(self) -> int:
        half, negative = divmod(self._unsigned(), 2)
        return ~half if negative else half
