"""The bytes of a stored index. Every later version must read what this one writes."""

from __future__ import annotations

import json
import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._errors import raise_if_out_of_memory
from stoker._files import RECORD_WORD, Strings

VERSION = 1
INDEX_NAME = "index"
POINTS_ENDING = ".points"
POINTS_HEADER = struct.pack("<8sQ", b"STOKEREP", VERSION)
TAR_BLOCK = 512
LONGEST_LEAD = 1 << 16

# What a member is.
FILE, FOLDER, LINK_WITHOUT_DATA = range(3)

MEMBER_ROW = np.dtype(
    [
        ("offset", "<u8"),
        ("size", "<u8"),
        ("lead", "<u4"),
        ("checksum", "<u4"),
        ("record_start", "<u4"),
        ("record_words", "<u4"),
        ("name_length", "<u2"),
        ("kind", "u1"),
    ]
)

_MAGIC = b"STOKERSI"
HEADER = struct.Struct("<8sIIQ")  # magic, version, the length and checksum of the contents
_LONGEST_CONTENTS = 1 << 28
_LONGEST_NAME = 4097


class UnusableError(ValueError):
    """Its text follows the index's name in a sentence."""


class NewerError(UnusableError):
    pass


class Extent(NamedTuple):
    start: int
    size: int
    checksum: int

    @classmethod
    def of(cls, data: Any, start: int = 0) -> Extent:
        return cls(start, len(data), _core.checksum(data))

    @property
    def end(self) -> int:
        return self.start + self.size

    def describes(self, data: Any) -> bool:
        return len(data) == self.size and _core.checksum(data) == self.checksum


@dataclass(frozen=True)
class Entry:
    """What the contents say of one shard."""

    size: int
    probes: tuple[Extent, ...]  # in the shard
    members: int
    name_bytes: int
    table: Extent  # counted from the end of the contents
    points: Extent  # the whole file of entry points; its size is 0 if there is none


@dataclass(frozen=True, eq=False)
class Table:
    """A shard's members, in its order."""

    rows: NDArray[np.void]
    names: Strings


# A shard's entry and its packed table.
Described = tuple[Entry, bytes]


def pack_table(table: Table) -> bytes:
    columns = [table.rows[name].tobytes() for name in MEMBER_ROW.names or ()]
    return zlib.compress(b"".join([*columns, table.names.text.tobytes()]))


def unpack_table(entry: Entry, packed: Any) -> Table:
    """The entry's size must be known to be the shard's, since that bounds the memory."""
    size = entry.members * MEMBER_ROW.itemsize + entry.name_bytes
    if not entry.table.describes(packed):
        raise UnusableError("is damaged")
    try:
        data = zlib.decompressobj().decompress(packed, size + 1)
    except zlib.error as error:
        raise_if_out_of_memory(error)
        raise UnusableError("is damaged") from None
    _require(len(data) == size)
    rows = np.empty(entry.members, MEMBER_ROW)
    position = 0
    for name in MEMBER_ROW.names or ():
        rows[name] = column = np.frombuffer(data, MEMBER_ROW[name], entry.members, position)
        position += column.nbytes
    _check_rows(entry, rows)
    ends = np.cumsum(rows["name_length"], dtype=np.uint64)
    _require(int(ends[-1] if len(ends) else 0) == entry.name_bytes)
    return Table(rows, Strings(np.frombuffer(data[position:], np.uint8), ends))


def _check_rows(entry: Entry, rows: NDArray[np.void]) -> None:
    offsets, leads, size = rows["offset"], rows["lead"], np.uint64(entry.size)
    record_ends = rows["record_start"].astype(np.int64) + rows["record_words"]
    sound = (
        (offsets <= size)
        & (rows["size"] <= size - offsets)
        & (leads <= np.minimum(offsets, LONGEST_LEAD))
        & ((leads >= TAR_BLOCK) | (rows["kind"] != FILE))
        & (rows["record_words"] <= rows["size"] // RECORD_WORD)
        & (record_ends <= entry.points.size // RECORD_WORD)
        & (rows["name_length"] <= _LONGEST_NAME)
        & (rows["kind"] <= LINK_WITHOUT_DATA)
    )
    _require(bool(sound.all()))


def pack_index(shards: dict[str, Described]) -> list[bytes]:
    """The pieces of the file."""
    listed, tables, position = {}, [], 0
    for name, (entry, packed) in sorted(shards.items()):
        listed[name] = {
            "size": entry.size,
            "probes": [_spell(probe) for probe in entry.probes],
            "members": entry.members,
            "name_bytes": entry.name_bytes,
            "table": _spell(entry.table._replace(start=position)),
            "points": _spell(entry.points),
        }
        tables.append(packed)
        position += len(packed)
    contents = json.dumps({"shards": listed}, separators=(",", ":")).encode()
    header = HEADER.pack(_MAGIC, VERSION, len(contents), _core.checksum(contents))
    return [header, contents, *tables]


def locate_contents(start: Any, file_size: int) -> Extent:
    """From the first bytes of the file."""
    if bytes(start[: len(_MAGIC)]) != _MAGIC or len(start) < HEADER.size:
        raise UnusableError("is not an index")
    _, version, length, checksum = HEADER.unpack(start[: HEADER.size])
    if version > VERSION:
        raise NewerError(f"is of format {version}, which needs a newer Stoker")
    _require(version == VERSION and length <= min(file_size - HEADER.size, _LONGEST_CONTENTS))
    return Extent(HEADER.size, length, checksum)


def unpack_contents(where: Extent, contents: Any) -> dict[str, Entry]:
    _require(where.describes(contents))
    try:
        listed = json.loads(bytes(contents))["shards"]
        return {name: _read_entry(facts) for name, facts in listed.items()}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise UnusableError("is damaged") from None


def _read_entry(facts: dict[str, Any]) -> Entry:
    size, members, name_bytes = _counts([facts["size"], facts["members"], facts["name_bytes"]])
    probes = tuple(map(_read_extent, facts["probes"]))
    # Each member has a header in the shard, which also holds its name.
    _require(members <= size // TAR_BLOCK and name_bytes <= min(size, members * _LONGEST_NAME))
    _require(len(probes) > 0 and all(one.end <= other.start for one, other in pairwise(probes)))
    _require(all(0 < probe.size <= LONGEST_LEAD and probe.end <= size for probe in probes))
    table, points = _read_extent(facts["table"]), _read_extent(facts["points"])
    # zlib adds far less than this to what it cannot shrink.
    _require(0 < table.size <= 2 * (members * MEMBER_ROW.itemsize + name_bytes) + TAR_BLOCK)
    _require(points.size <= size)
    return Entry(size, probes, members, name_bytes, table, points)


def _spell(extent: Extent) -> list[int | str]:
    return [extent.start, extent.size, f"{extent.checksum:016x}"]


def _read_extent(spelled: Sequence[Any]) -> Extent:
    start, size = _counts(spelled[:2])
    return Extent(start, size, int.from_bytes(bytes.fromhex(spelled[2])[:8]))


def _counts(numbers: Sequence[Any]) -> Sequence[int]:
    _require(all(type(number) is int and 0 <= number < 1 << 62 for number in numbers))
    return numbers


def _require(sound: bool) -> None:
    if not sound:
        raise UnusableError("is damaged")
