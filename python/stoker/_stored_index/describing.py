"""Reads one shard through, for its entry in an index and its file of entry points."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._files import RECORD_WORD, VOUCHER
from stoker._sources import strings
from stoker._sources.tar_listing import SIZE_MASK, TAG_SHIFT, Role, parse_shard
from stoker._stored_index import format
from stoker._stored_index.format import TAR_BLOCK, Entry, Extent, Table

_PIECE = 4 << 20
# Stoker's own decoder takes no JPEG of this size, so a larger member's data is not read.
_LARGEST_SURVEYED = 48 << 20
_END_MARK = 2 * TAR_BLOCK
_MOST_RECORD_WORDS = 1 << 32


class Description(NamedTuple):
    entry: Entry
    table: bytes
    points: bytes  # the file; empty if no member has entry points
    recorded: int  # the members that have


@dataclass(frozen=True, eq=False)
class _Files:
    """The distinct ranges of a shard's files, in order. Links share their targets'."""

    offsets: NDArray[np.int64]
    sizes: NDArray[np.int64]
    leads: NDArray[np.int64]
    ends: NDArray[np.int64]  # 0, and then those of each one's blocks


class Describer:
    """`advance` hears of bytes that were read, and may raise to stop the work."""

    def __init__(self, shown: str, descriptor: int, advance: Callable[[int], None]) -> None:
        self._shown = shown
        self._descriptor = descriptor
        self._advance = advance
        self._size = os.fstat(descriptor).st_size
        self._table = _list(shown, descriptor, advance)
        self._files = _find_files(self._table.rows)

    def has_headers_of(self, stored: Table) -> bool:
        """Whether the members and their headers are those of a stored table."""
        rows, known = self._table.rows, stored.rows
        if not np.array_equal(self._table.names.text, stored.names.text) or not all(
            np.array_equal(rows[name], known[name]) for name in ("offset", "size", "name_length")
        ):
            return False
        for offset, lead, checksum in known[["offset", "lead", "checksum"]].tolist():
            self._advance(0)
            if lead and _core.checksum(self._read(offset - lead, offset)) % 2**32 != checksum:
                return False
        return True

    def describe(self, pool: Executor) -> Description:
        vouchers = np.zeros(len(self._files.offsets), VOUCHER)
        vouchers["lead"] = self._files.leads
        pieces = list(_divide(self._files))
        records = list(pool.map(lambda piece: self._vouch(piece, vouchers[piece]), pieces))
        points = b"".join([format.POINTS_HEADER, *records]) if any(records) else b""
        _place_records(self._shown, vouchers)
        rows = self._table.rows
        is_file = rows["kind"] == format.FILE
        places = np.searchsorted(self._files.offsets, rows["offset"][is_file].astype(np.int64))
        for name in VOUCHER.names or ():
            rows[name][is_file] = vouchers[name][places]
        table = format.pack_table(self._table)
        sizes = len(rows), len(self._table.names.text)
        entry = Entry(self._size, self._probes(), *sizes, Extent.of(table), Extent.of(points))
        return Description(entry, table, points, int(np.count_nonzero(vouchers["record_words"])))

    def _vouch(self, piece: slice, vouchers: NDArray[np.void]) -> bytes:
        self._advance(0)
        offsets, sizes = self._files.offsets[piece], self._files.sizes[piece]
        start = int(offsets[0] - self._files.leads[piece.start])
        ranges = np.stack([offsets - start, np.where(sizes > _LARGEST_SURVEYED, 0, sizes)], axis=1)
        data = self._read(start, start + int(ranges[-1].sum()))
        records = _core.vouch(data, ranges, vouchers.view(np.uint32))
        self._advance(int(offsets[-1] + sizes[-1]) - start)
        return records

    def _probes(self) -> tuple[Extent, ...]:
        """The first headers, and all that no lead covers: the start of a long run of folders and
        links, and what follows the last file, with the end mark that `tar --append` writes over."""
        files, longest = self._files, format.LONGEST_LEAD
        lead_starts = files.offsets - files.leads
        lead_starts[:1] = files.offsets[:1]
        open_runs = np.stack([files.ends[:-1], lead_starts], axis=1)[files.ends[:-1] < lead_starts]
        last = int(files.ends[-1])
        ranges = [
            (max(start, stop - longest), stop)
            for start, end in [*open_runs.tolist(), (last, self._pass_end_mark(last))]
            for stop in reversed(range(end, start, -longest))
        ]
        return tuple(Extent.of(self._read(start, end), start) for start, end in ranges)

    def _pass_end_mark(self, position: int) -> int:
        while True:
            rest = self._read(position, min(position + format.LONGEST_LEAD, self._size))
            used = len(rest.rstrip(b"\0"))
            position += used + -used % TAR_BLOCK
            if used + _END_MARK <= len(rest) or len(rest) < format.LONGEST_LEAD:
                return min(position + _END_MARK, self._size)

    def _read(self, start: int, end: int) -> bytes:
        data = os.pread(self._descriptor, end - start, start)
        if len(data) < end - start:
            raise OSError(f"{self._shown} changed while it was being indexed")
        return data


def _list(shown: str, descriptor: int, advance: Callable[[int], None]) -> Table:
    members, names = parse_shard(shown, descriptor, lambda position: advance(0))
    roles = members["size_and_tag"] >> TAG_SHIFT
    rows = np.zeros(len(members), format.MEMBER_ROW)
    rows["offset"] = members["offset"]
    rows["size"] = members["size_and_tag"] & SIZE_MASK
    rows["name_length"] = np.diff(names.ends.astype(np.int64), prepend=0)
    rows["kind"][roles == Role.FOLDER] = format.FOLDER
    # The parser calls a folder with a name such as .git junk, and no more.
    for number in np.flatnonzero((roles == Role.JUNK) & (rows["size"] == 0)).tolist():
        rows["kind"][number] = format.FOLDER if names[number].endswith("/") else format.FILE
    without_data = rows["offset"] == 0
    rows["kind"][without_data] = format.LINK_WITHOUT_DATA
    kept = ~(without_data & (roles == Role.JUNK))
    return Table(rows[kept], strings.select(names, kept))


def _find_files(rows: NDArray[np.void]) -> _Files:
    files = rows[rows["kind"] == format.FILE]
    offsets, firsts = np.unique(files["offset"].astype(np.int64), return_index=True)
    sizes = files["size"][firsts].astype(np.int64)
    ends = np.concatenate([[0], offsets + sizes + -sizes % TAR_BLOCK])
    leads = np.minimum(offsets - ends[:-1], format.LONGEST_LEAD)
    return _Files(offsets, sizes, leads, ends)


def _divide(files: _Files) -> Iterator[slice]:
    """Runs of files that start within one piece's length, so only the last can be large."""
    first = 0
    while first < len(files.offsets):
        end = int(np.searchsorted(files.offsets, files.offsets[first] + _PIECE))
        yield slice(first, end)
        first = end


def _place_records(shown: str, vouchers: NDArray[np.void]) -> None:
    words = vouchers["record_words"].astype(np.int64)
    ends = np.cumsum(words) + len(format.POINTS_HEADER) // RECORD_WORD
    if ends.max(initial=0) >= _MOST_RECORD_WORDS:
        raise ValueError(f"{shown} holds too many JPEGs for one shard's index; split it")
    vouchers["record_start"] = np.where(words > 0, ends - words, 0)
