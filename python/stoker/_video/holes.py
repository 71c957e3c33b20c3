"""Finds the holes in a video's file. FFmpeg passes over them, which would leave a shorter video.

Each format is a chain of parts that give their own sizes, and a hole breaks the chain. Sound files
have gaps in time and wrong counts too, so those only say when the chain is worth following.
"""

from __future__ import annotations

import os
import re
from collections.abc import Generator, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from stoker._errors import UndecodableError
from stoker._source import Indices
from stoker._video import tables
from stoker._video.container import box_at

_PARTS_A_PAUSE = 1024
_HEAD_BYTES = 16
_NAME = re.compile(b"[ -~]{4}")
_PACKET_NAME = re.compile(rb"\d\d(dc|db|wb)")

_SEGMENT, _CLUSTER, _GROUP, _BLOCK, _SIMPLE_BLOCK = 0x18538067, 0x1F43B675, 0xA0, 0xA1, 0xA3
_MOST_NAME_BYTES, _MOST_SIZE_BYTES = 4, 8
# A plain block has its track, time and flags before the packet.
_BLOCK_HEAD_BYTES = 4
# A lost frame makes a step in time of twice the shortest, or more.
_LONGEST_EVEN_STEP = 1.5
# A `trun` without packets has at most a head, its flags, a count, a place and the first flags.
_EMPTY_RUN_BYTES = 24

# Yields the place of each part, and returns that of the first one that is none.
_Walk = Generator[int, None, int | None]


class Found(NamedTuple):
    """The packets that FFmpeg gave, of which there is at least one."""

    places: Indices
    stamps: Indices
    last_size: int


def _head(file: BinaryIO, place: int) -> bytes:
    file.seek(place)
    return file.read(_HEAD_BYTES)


def _elements(file: BinaryIO, place: int, end: int, last_packet: int) -> _Walk:
    """Of Matroska. The first bit that is set in a name or a size tells its length."""
    while place < end and len(head := _head(file, place)) > _MOST_NAME_BYTES:
        named = 9 - head[0].bit_length()
        if named > _MOST_NAME_BYTES or (sized := 9 - head[named].bit_length()) > _MOST_SIZE_BYTES:
            return place
        name, unknown = int.from_bytes(head[:named]), 2 ** (7 * sized) - 1
        size = int.from_bytes(head[named : named + sized]) & unknown
        if name in (_BLOCK, _SIMPLE_BLOCK) and head.startswith(b"\0", named + sized):
            return place
        yield place
        inside = place + named + sized
        if name == _SEGMENT and size not in (0, unknown):
            end = min(end, inside + size)
        if name in (_SEGMENT, _CLUSTER, _GROUP):
            place = inside
        elif inside + size > end and inside < last_packet:
            return place
        else:
            # After the last packet, this may pass the end of a recording that was simply stopped.
            place = inside + size
    return None


def _matroska(file: BinaryIO, size: int, found: Found) -> _Walk:
    first, last = int(found.places[0]), int(found.places[-1])
    steps = np.diff(np.sort(found.stamps))
    if len(steps) > 1 and steps.max() < _LONGEST_EVEN_STEP * steps.min():
        # Nothing is missing between the packets. Where the last one's block is not plain, or more
        # follows the segment, the second walk fails for no fault of the file's.
        after = last + _BLOCK_HEAD_BYTES + found.last_size
        before = yield from _elements(file, 0, first, -1)
        if before is None and (yield from _elements(file, after, size, -1)) is None:
            return None
    return (yield from _elements(file, 0, size, last))


def _chunks(file: BinaryIO, size: int, track: int, places: Indices) -> _Walk:
    """Of AVI. What follows the frames does not matter."""
    place = frames_end = padding = 0
    first_packet, last_packet, frame_name = int(places.min()), int(places[-1]), b"%02dd" % track
    while place + padding + 8 <= size:
        head = _head(file, place)
        # Some writers leave the padding out.
        if padding and not _PACKET_NAME.match(head):
            place, head = place + padding, head[padding:]
        if not _NAME.match(head):
            return place if place + 8 <= max(frames_end, last_packet) else None
        yield place
        length = int.from_bytes(head[4:8], "little")
        listed = head[8:12] if head.startswith(b"LIST") else b""
        if 0 in listed and length >= len(listed) and place < last_packet:
            return place
        # After a hole in the headers, FFmpeg may begin to read anywhere.
        if head.startswith(frame_name) and length and place + 8 + length <= first_packet:
            return place
        if listed == b"movi":
            # A writer that could not seek back leaves no room for frames, or more than there is.
            frames_end = place + 8 + length if length > len(listed) else size
        if head.startswith(b"RIFF") or listed in (b"movi", b"rec "):
            place, padding = place + 12, 0
        else:
            place, padding = place + 8 + length, length % 2
    return None


def _fragments(file: BinaryIO, size: int, track: int, places: Indices) -> _Walk:
    """Of MP4. Each fragment lists its own packets, so one can be lost unnoticed."""
    place = listed = fragment_end = 0
    first_fragment, is_wanted = size, False
    while place + 8 <= size:
        length, name, head = box_at(file, place)
        if name == b"mfra" or (name in (b"mdat", b"free") and not length):
            break
        if length < 8 or not all(name):
            # Some cameras put other things after the boxes, but those are not zeros.
            zeros = not length or not any(head[7:])
            within = place < max(fragment_end, places[-1])
            if zeros or within or box_at(file, min(place + length, size))[1] == b"mdat":
                return place
            break
        yield place
        # A track's number in `tfhd`, and its count of packets in `trun`.
        number = int.from_bytes(head[12:])
        if name == b"moof":
            first_fragment, fragment_end = min(first_fragment, place), place + length
        elif name == b"tfhd":
            is_wanted = number == track or not (number and track)
        elif name == b"trun" and is_wanted:
            listed += number
            if not number and length > _EMPTY_RUN_BYTES:
                return place
        place += 8 if name in (b"moof", b"traf") else length
    return first_fragment if listed > np.count_nonzero(places > first_fragment) else None


def _mp4(file: BinaryIO, size: int, track: int, found: Found) -> _Walk:
    place = media_bytes = moov_place = 0
    moov = b""
    while place + 8 <= size:
        length, name, head = box_at(file, place)
        inside = place + (16 if int.from_bytes(head[:4]) == 1 else 8)
        end = min(place + length, size) if length else size
        if end < inside or name == b"moof":
            break
        yield place
        if name == b"mdat":
            media_bytes += end - inside
        elif name == b"moov" and not moov:
            file.seek(inside)
            moov_place, moov = place, file.read(end - inside)
        place = end
    movie = tables.Movie(moov)
    if movie.has_hole(track, media_bytes):
        return moov_place
    return (yield from _fragments(file, size, track, found.places)) if movie.has_fragments else None


def _walk(file: BinaryIO, size: int, stream: Any, found: Found) -> _Walk:
    kind = stream.container.format.name
    if "matroska" in kind:
        return (yield from _matroska(file, size, found))
    if kind != "avi":
        return (yield from _mp4(file, size, stream.id, found))
    if len(found.places) == stream.frames:
        return None
    return (yield from _chunks(file, size, stream.index, found.places))


def refuse_holes(file: BinaryIO, stream: Any, found: Found) -> Iterator[None]:
    """Yields now and then, and leaves the file where FFmpeg had it."""
    position, size = file.tell(), file.seek(0, os.SEEK_END)
    walk = _walk(file, size, stream, found)
    try:
        while True:
            for _ in range(_PARTS_A_PAUSE):
                next(walk)
            yield
    except StopIteration as ended:
        if ended.value is not None:
            raise UndecodableError(
                f"the video is damaged: a part of it is missing at byte {ended.value} of {size}"
            ) from None
    finally:
        file.seek(position)
