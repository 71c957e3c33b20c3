"""Cuts a row group that is too large to be one block into parts.

A part of a large leaf is read from the page in which it starts. Other leaves are decoded from the
start of the row group each time, as are lists whose pages do not count their rows.
"""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from stoker._sources.tables.files import Reader
from stoker._sources.tables.layout import Part
from stoker._sources.tables.parquet_pages import pages_of, range_of

# Default orders, and with them saved states, rely on these four.
LARGE_GROUP = 256 << 20
PART_BYTES = 32 << 20
# Decoding this much again for each part is not worth avoiding.
SMALL_LEAF = 4 << 20
# An epoch decodes the leaves that cannot be entered at most about half so many times.
_MOST_REREADS = 4


class _Entry(NamedTuple):
    """A page that starts with a row."""

    row: int
    start: int
    uses_dictionary: bool  # it, or a page before the next entry


class _Entries(NamedTuple):
    dictionary: tuple[int, int]
    entries: list[_Entry]  # and one for the end

    def place(self, first: int, end: int) -> dict[str, Any]:
        """The ranges that stand for the chunk when these rows are read, and the first row there."""
        rows = [entry.row for entry in self.entries]
        low, high = bisect.bisect_right(rows, first) - 1, bisect.bisect_left(rows, end)
        ranges = [(self.entries[low].start, self.entries[high].start)]
        if any(entry.uses_dictionary for entry in self.entries[low:high]):
            ranges.insert(0, self.dictionary)
        return {"row": rows[low], "ranges": ranges}


def is_large(whole: Part) -> bool:
    return sum(whole.sizes) > LARGE_GROUP


def cut(reader: Reader, group: Any, whole: Part, widths: Mapping[int, int]) -> list[Part]:
    """`widths` has the leaves that are read alone, each with its values in a row, or else 0."""
    total = sum(whole.sizes)
    found = {
        leaf: _entries(reader, group.column(leaf), width, whole.rows)
        for leaf, width in widths.items()
        if whole.sizes[leaf] > SMALL_LEAF
    }
    found = {leaf: each for leaf, each in found.items() if len(each.entries) > 2}
    reread = total - sum(whole.sizes[leaf] for leaf in found)
    step = max(whole.rows * max(PART_BYTES, reread // _MOST_REREADS) // total, 1)
    largest = max(found, key=whole.sizes.__getitem__, default=None)
    starts = range(whole.rows) if largest is None else [e.row for e in found[largest].entries[:-1]]
    edges = [*_spaced(starts, step), whole.rows]
    return [_part(whole, first, end, found) for first, end in pairwise(edges)]


def _spaced(starts: Sequence[int], step: int) -> list[int]:
    chosen = [0]
    while (following := bisect.bisect_left(starts, chosen[-1] + step)) < len(starts):
        chosen.append(starts[following])
    return chosen


def _entries(reader: Reader, chunk: Any, width: int, rows: int) -> _Entries:
    # A null list has one value, whatever the width.
    width = width if chunk.num_values == width * rows else 0
    dictionary, row = (0, 0), Fraction()
    entries: list[_Entry] = []
    for page in pages_of(reader, chunk):
        if page.is_dictionary:
            dictionary = page.start, page.end
            continue
        if page.rows is None and not width:
            return _Entries(dictionary, [])
        # Each part that uses the dictionary decodes all of it.
        costly = page.uses_dictionary and dictionary[1] - dictionary[0] > SMALL_LEAF
        if not entries or (page.values and row.denominator == 1 and not costly):
            entries.append(_Entry(int(row), page.start, page.uses_dictionary))
        elif page.uses_dictionary:
            entries[-1] = entries[-1]._replace(uses_dictionary=True)
        row += Fraction(page.values, width) if page.rows is None else page.rows
    if row != rows:
        raise ValueError(f"the pages of {chunk.path_in_schema!r} do not match the footer")
    return _Entries(dictionary, [*entries, _Entry(rows, range_of(chunk)[1], False)])


def _part(whole: Part, first: int, end: int, found: Mapping[int, _Entries]) -> Part:
    def share(numbers: list[int]) -> list[int]:
        """Neither a rare null nor UNKNOWN becomes 0."""
        return [each * (end - first) // whole.rows or int(each > 0) for each in numbers]

    entered = {str(leaf): entries.place(first, end) for leaf, entries in found.items()}
    place = {**whole.place, "rows": [first, end], "entered": entered}
    return Part(end - first, share(whole.sizes), share(whole.nulls), place)
