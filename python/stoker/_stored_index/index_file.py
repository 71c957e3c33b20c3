"""Reads an index in a few requests, however many shards it has."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from stoker._parallel import Job
from stoker._sources.remote.lookup import REQUESTS_AT_ONCE
from stoker._stored_index import format
from stoker._stored_index.format import Entry, Extent
from stoker._stored_index.places import Readable

# It holds the contents for four thousand shards.
_FIRST_READ = 1 << 20
_LONGEST_READ = 2 << 20
_LONGEST_GAP = 64 << 10

Item = TypeVar("Item")
Result = TypeVar("Result")


def at_once(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For tasks that wait on storage."""
    if len(items) <= 1:
        return list(map(task, items))
    with Job("Reading the index", None, " parts", REQUESTS_AT_ONCE) as job:
        return job.map(task, items)


def passes(shard: Readable, probe: Extent) -> bool:
    return probe.describes(shard.read(probe.start, probe.end))


class IndexFile:
    """Raises UnusableError."""

    def __init__(self, file: Readable) -> None:
        self._file = file
        self._start = file.read(0, _FIRST_READ)
        contents = format.locate_contents(self._start, file.size)
        self._tables_start = contents.end
        self.entries = format.unpack_contents(contents, self._read(contents.start, contents.end))

    def packed_tables(self, entries: Sequence[Entry]) -> list[memoryview]:
        """Unchecked. Those of a file that was cut short are short."""
        spans = _join(sorted({entry.table for entry in entries}))
        tables: dict[Extent, memoryview] = {}
        for read in at_once(self._read_span, spans):
            tables |= read
        return [tables[entry.table] for entry in entries]

    def _read_span(self, span: list[Extent]) -> dict[Extent, memoryview]:
        first, end = span[0].start, max(table.end for table in span)
        data = self._read(self._tables_start + first, self._tables_start + end)
        return {table: data[table.start - first : table.end - first] for table in span}

    def _read(self, start: int, end: int) -> memoryview:
        return self._start[start:end] if end <= len(self._start) else self._file.read(start, end)


def _join(tables: Iterable[Extent]) -> list[list[Extent]]:
    spans: list[list[Extent]] = []
    for table in tables:
        near = spans and table.start - spans[-1][-1].end <= _LONGEST_GAP
        if near and table.end - spans[-1][0].start <= _LONGEST_READ:
            spans[-1].append(table)
        else:
            spans.append([table])
    return spans
