"""Finds the holes in an MP4's sample tables. FFmpeg reads around them, and may lose frames.

Sound files have empty samples, empty runs and wrong totals too. So a zero counts as a hole only
where something that it should have stood for is missing.
"""

from __future__ import annotations

import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_HEAD, _LONG_HEAD = struct.Struct(">I4s"), struct.Struct(">8xQ")
_PARENTS = (b"edts", b"mdia", b"minf", b"stbl")
# Where each table has its count of rows, and how many 32-bit words a row has.
_LAYOUTS = {
    b"elst": (4, 3),
    b"stts": (4, 2),
    b"ctts": (4, 2),
    b"stsc": (4, 3),
    b"stsz": (8, 1),
    b"stco": (4, 1),
    b"co64": (4, 2),
}
_NOTHING = memoryview(b"")

# The contents of a track's boxes by their names, at whatever depth.
_Track = dict[bytes, memoryview]


def _children(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Where their chain breaks, the rest comes without a name. It may end in zeros."""
    while len(data) >= _HEAD.size:
        (length, name), inside = _HEAD.unpack_from(data), _HEAD.size
        if length == 1 and len(data) >= _LONG_HEAD.size:
            (length,), inside = _LONG_HEAD.unpack_from(data), _LONG_HEAD.size
        if length < inside or 0 in name:
            yield b"", data[4:]
            return
        yield name, data[inside:length]
        data = data[length:]


def _flattened(data: memoryview) -> _Track:
    track: _Track = {}
    for name, contents in _children(data):
        if name in _PARENTS:
            track |= _flattened(contents)
        elif name or any(contents):
            track[name] = contents
    return track


def _word(track: _Track, name: bytes, place: int) -> int:
    return int.from_bytes(track.get(name, _NOTHING)[place : place + 4])


def _after_dates(track: _Track, name: bytes) -> int:
    """The track's number in `tkhd`, and the ticks of a second in `mdhd`."""
    return _word(track, name, 20 if _word(track, name, 0) >> 24 else 12)


def _rows(track: _Track, name: bytes) -> NDArray[np.uint32]:
    place, width = _LAYOUTS[name]
    data = track.get(name, _NOTHING)[place + 4 :]
    count = min(_word(track, name, place), len(data) // (4 * width))
    return np.frombuffer(data, ">u4", count * width).reshape(count, width)


def _has_zero(numbers: NDArray[np.uint32]) -> bool:
    return bool(np.count_nonzero(numbers) < numbers.size)


def _sample_bytes(track: _Track) -> int:
    each, count = _word(track, b"stsz", 4), _word(track, b"stsz", 8)
    return each * count or int(_rows(track, b"stsz").sum())


def _has_lost_a_count(track: _Track) -> bool:
    return any(
        name in track and not _word(track, name, place) and any(track[name][place:])
        for name, (place, _) in _LAYOUTS.items()
    )


def _has_lost_times(track: _Track, samples: int) -> bool:
    if b"elst" in track and not _after_dates(track, b"mdhd"):
        return True
    runs = (_rows(track, name)[:, 0] for name in (b"stts", b"ctts"))
    return any(_has_zero(each) and each.sum() < samples for each in runs)


def _has_lost_chunks(track: _Track, samples: int) -> bool:
    places = _rows(track, b"stco") if b"stco" in track else _rows(track, b"co64").view(">u8")
    if _has_zero(places):
        return True
    runs = _rows(track, b"stsc")[:, :2]
    if not _has_zero(runs):
        return False
    firsts, sizes = runs.astype(np.int64).T
    return bool(np.diff(firsts.clip(1), append=len(places) + 1) @ sizes != samples)


def _is_broken(track: _Track) -> bool:
    if b"" in track or _has_lost_a_count(track):
        return True
    samples = _word(track, b"stsz", 8)
    return _has_lost_times(track, samples) or _has_lost_chunks(track, samples)


class Movie:
    """Takes the contents of `moov`."""

    def __init__(self, moov: bytes) -> None:
        children = list(_children(memoryview(moov)))
        self._tracks = [_flattened(contents) for name, contents in children if name == b"trak"]
        self.has_fragments = any(name == b"mvex" for name, _ in children)

    def has_hole(self, number: int, media_bytes: int) -> bool:
        """In the track with this number. `media_bytes` is the room for all tracks' samples."""
        return any(
            _is_broken(track) or self._has_lost_sizes(track, media_bytes)
            for track in self._tracks
            if b"tkhd" not in track or _after_dates(track, b"tkhd") == number
        )

    def _has_lost_sizes(self, track: _Track, media_bytes: int) -> bool:
        return _has_zero(_rows(track, b"stsz")) and (
            sum(map(_sample_bytes, self._tracks)) < media_bytes
        )
