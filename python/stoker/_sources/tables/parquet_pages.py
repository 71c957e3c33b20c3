"""Finds the pages of a column chunk, which pyarrow does not tell. Their headers are Thrift."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from stoker._sources.tables.files import Range, Reader

# A header is some dozens of bytes, unless it has statistics.
_HEADER_SIZES = (1 << 10, 1 << 15, 1 << 24)
# Thrift's compact types.
_STOP, _TRUE, _FALSE, _I32, _I64, _BINARY, _STRUCT = 0, 1, 2, 5, 6, 8, 12
_LONGEST_NUMBER_BITS = 70
_DEEPEST = 4
# The fields of a PageHeader, and those of its last three.
_UNPACKED_SIZE, _STORED_SIZE, _CHECKSUM, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 4, 5, 7, 8
_VALUES, _ENCODING, _LEVEL_ENCODING = 1, 2, 3
_NULLS, _ROWS, _ENCODING_V2, _LEVELS_SIZE, _REPETITIONS_SIZE, _IS_PACKED = range(2, 8)
_PLAIN, _PLAIN_DICTIONARY, _RUNS, _RUNS_DICTIONARY = 0, 2, 3, 8
_DICTIONARY_ENCODINGS = (_PLAIN_DICTIONARY, _RUNS_DICTIONARY)


class Page(NamedTuple):
    """A data page of the second version counts its rows, and its levels are not in its body."""

    start: int
    body: int
    end: int
    unpacked_size: int  # of the body
    values: int
    rows: int | None
    is_packed: bool  # if its chunk has a codec
    is_dictionary: bool
    uses_dictionary: bool
    # It has no checksum, plain values or indices, and levels that are runs or that have no nulls.
    is_usual: bool


def range_of(chunk: Any) -> Range:
    """As pyarrow takes it."""
    start = chunk.data_page_offset
    if chunk.has_dictionary_page and 0 < chunk.dictionary_page_offset < start:
        start = chunk.dictionary_page_offset
    return start, start + chunk.total_compressed_size


def pages_of(reader: Reader, chunk: Any) -> Iterator[Page]:
    return _pages(reader.read, *range_of(chunk))


def pages_in(data: memoryview) -> Iterator[Page]:
    return _pages(lambda start, end: data[start:end], 0, len(data))


def _pages(read: Callable[[int, int], memoryview], start: int, end: int) -> Iterator[Page]:
    while start < end:
        page = _read_page(read, start, end)
        yield page
        start = page.end


def _read_page(read: Callable[[int, int], memoryview], start: int, limit: int) -> Page:
    for size in _HEADER_SIZES:
        try:
            header, length = _read_struct(read(start, min(start + size, limit)), 0, 0)
            page = _page(header, start, start + length)
            counts = page.values, page.unpacked_size, page.rows or 0
            if start < page.body <= page.end <= limit and min(counts) >= 0:
                return page
        except IndexError:
            continue
        except (KeyError, TypeError, ValueError):
            break
    raise ValueError(f"the header of the page at byte {start} is damaged")


def _page(header: dict[int, Any], start: int, after: int) -> Page:
    is_dictionary, second = _DICTIONARY in header, header.get(_DATA_V2)
    details = header.get(_DICTIONARY) or second or header[_DATA]
    encoding = details[_ENCODING_V2 if second else _ENCODING]
    uses_dictionary = encoding in _DICTIONARY_ENCODINGS
    sizes = (second[_LEVELS_SIZE], second[_REPETITIONS_SIZE]) if second else (0,)
    if min(sizes) < 0:
        raise ValueError("the levels have a negative size")
    levels = sum(sizes)
    usual_levels = (
        not second[_NULLS] if second else is_dictionary or details[_LEVEL_ENCODING] == _RUNS
    )
    return Page(
        start,
        body=after + levels,
        end=after + header[_STORED_SIZE],
        unpacked_size=header[_UNPACKED_SIZE] - levels,
        values=details[_VALUES],
        rows=second[_ROWS] if second else None,
        is_packed=second.get(_IS_PACKED, True) if second else True,
        is_dictionary=is_dictionary,
        uses_dictionary=uses_dictionary,
        is_usual=_CHECKSUM not in header
        and usual_levels
        and (uses_dictionary or encoding == _PLAIN),
    )


def read_number(data: memoryview, position: int) -> tuple[int, int]:
    """One of seven bits a byte, and the position after it."""
    value = 0
    for count, shift in enumerate(range(0, _LONGEST_NUMBER_BITS, 7)):
        more, bits = divmod(data[position + count], 128)
        value |= bits << shift
        if not more:
            return value, position + count + 1
    raise ValueError("a number is too long")


def _read_struct(data: memoryview, position: int, depth: int) -> tuple[dict[int, Any], int]:
    fields, number = {}, 0
    while data[position] != _STOP:
        step, kind = divmod(data[position], 16)
        position += 1
        if step:
            number += step
        else:
            number, position = _read_value(data, position, _I32, depth)
        fields[number], position = _read_value(data, position, kind, depth)
    return fields, position + 1


def _read_value(data: memoryview, position: int, kind: int, depth: int) -> tuple[Any, int]:
    """Takes the few types that a page's header has, and skips strings."""
    if kind == _STRUCT and depth < _DEEPEST:
        return _read_struct(data, position, depth + 1)
    if kind in (_TRUE, _FALSE):
        return kind == _TRUE, position
    if kind not in (_I32, _I64, _BINARY):
        raise ValueError(f"the type {kind} is unexpected")
    number, position = read_number(data, position)
    if kind == _BINARY:
        return None, position + number
    half, negative = divmod(number, 2)
    return ~half if negative else half, position
