"""Finds pictures where they lie in a Parquet file's pages.

pyarrow would copy each two or three times more, into memory that it returns to the system between
epochs, which costs a quarter of a training pipeline's rate. This takes only the commonest pages,
and leaves anything else, damage included, for pyarrow to read or to explain.
"""

from __future__ import annotations

import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from stoker import _core
from stoker._blocks import Spans
from stoker._source import Indices
from stoker._sources.tables.files import Reader, lend
from stoker._sources.tables.parquet_pages import Page, pages_in, read_number
from stoker._sources.tables.values import join_spans, spans_at

# For smaller values, pyarrow's copies cost less than a loop in Python.
_LEAST_BYTES = 4 << 10
_CODECS = ("UNCOMPRESSED", "SNAPPY", "ZSTD")
_LENGTH = struct.Struct("<I")
_WIDEST_INDEX = 32


def suits(chunk: Any, column: Any) -> bool:
    large = chunk.total_compressed_size >= _LEAST_BYTES * chunk.num_values
    flat = chunk.physical_type == "BYTE_ARRAY" and not column.max_repetition_level
    # pyarrow is quicker to unpack what compresses well.
    dense = 2 * chunk.total_compressed_size > chunk.total_uncompressed_size
    return bool(large and flat and dense and chunk.compression in _CODECS)


def read(reader: Reader, chunk: Any, column: Any, ranges: Iterable[Sequence[int]]) -> Spans | None:
    """The values of the pages in these ranges of a chunk that `suits`."""
    dictionary, found = Spans.of([]), []
    try:
        for page, data in _unpacked(reader, chunk, ranges):
            if page.is_dictionary:
                dictionary = _plain(data, page.values)
                continue
            if page.rows is None:
                data = _after_levels(data, page.values, column.max_definition_level)
            if page.uses_dictionary:
                found.append(spans_at(dictionary, _runs(data[1:], data[0], page.values)))
            else:
                found.append(_plain(data, page.values))
        return join_spans(found)
    except (ValueError, IndexError, struct.error):
        return None


def _unpacked(
    reader: Reader, chunk: Any, ranges: Iterable[Sequence[int]]
) -> Iterator[tuple[Page, memoryview]]:
    stored = [reader.read(start, end) for start, end in ranges]
    pages = [(page, data[page.body : page.end]) for data in stored for page in pages_in(data)]
    total = sum(page.unpacked_size for page, _ in pages)
    usual = all(page.is_usual and page.values <= chunk.num_values for page, _ in pages)
    if not usual or total > chunk.total_uncompressed_size:
        raise ValueError("the pages are unusual")
    if chunk.compression == "UNCOMPRESSED" or not any(page.is_packed for page, _ in pages):
        yield from pages
        return
    room = lend(total)
    for page, data in pages:
        own, room = room[: page.unpacked_size], room[page.unpacked_size :]
        _unpack(data, chunk.compression if page.is_packed else None, own)
        yield page, own


def _unpack(data: memoryview, codec: str | None, out: memoryview) -> None:
    """pyarrow cannot unpack into given memory."""
    if codec != "SNAPPY":
        unpacked = pa.decompress(data, len(out), codec) if codec else data
        # Unlike a memoryview, NumPy copies without the GIL.
        np.frombuffer(out, np.uint8)[:] = np.frombuffer(unpacked, np.uint8).reshape(len(out))
    elif not _core.unpack_snappy(data, out):
        raise ValueError("the page is damaged")


def _after_levels(data: memoryview, count: int, highest: int) -> memoryview:
    """The levels must say that no value is null."""
    if not highest:
        return data
    end = _LENGTH.size + _LENGTH.unpack_from(data)[0]
    if (_runs(data[_LENGTH.size : end], highest.bit_length(), count) != highest).any():
        raise ValueError("there are nulls")
    return data[end:]


def _plain(data: memoryview, count: int) -> Spans:
    """Each value follows its length."""
    ends = [0]
    for _ in range(count):
        ends.append(ends[-1] + _LENGTH.size + _LENGTH.unpack_from(data, ends[-1])[0])
    if ends[-1] != len(data):
        raise ValueError("the values do not fill the page")
    spans = Spans.of([(data, np.array(ends))])
    return Spans(spans.buffers, spans.starts + _LENGTH.size, spans.sizes - _LENGTH.size)


def _runs(data: memoryview, width: int, count: int) -> Indices:
    """Levels or indices of so many bits. A run repeats one, or has packed groups of eight."""
    if not 0 < width <= _WIDEST_INDEX:
        raise ValueError("the indices are unusual")
    numbers: list[int] = []
    position = 0
    while len(numbers) < count:
        run, start = read_number(data, position)
        length, packed = divmod(run, 2)
        position = start + (length * width if packed else -(-width // 8))
        if position > len(data) or not 0 < length <= count:
            raise ValueError("a run is empty or too long")
        if packed:
            bits = np.unpackbits(np.frombuffer(data[start:position], np.uint8), bitorder="little")
            numbers += (bits.reshape(-1, width) @ 2 ** np.arange(width)).tolist()
        else:
            numbers += [int.from_bytes(data[start:position], "little")] * length
    return np.array(numbers[:count], np.int64)
