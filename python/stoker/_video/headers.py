"""Finds the headers within packets. A decoder keeps these, so a seek must not pass over them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from stoker._source import Indices

_START_CODE = re.compile(b"\0\0\1")
_MPEG_PICTURE = re.compile(b"\0\0\1[\x00\xb8]")  # or a group of them
_MPEG4_PICTURE = re.compile(b"\0\0\1[\xb3\xb6]")
_MPEG4_FRAME, _MPEG4_USER_DATA = b"\0\0\1\xb6", b"\xb2"
_ZEROS = re.compile(b"\0\0\0\0[^\0]")
_JPEG_SIZE = re.compile(b"\xff[\xc0-\xc3]\0[\x0b\x11\x14].(....)", re.DOTALL)
_AV1_DELIMITER, _AV1_SEQUENCE = b"\x12\0", b"\x0a"
# A picture parameter set starts with its number, which fills at most so many bytes.
_NUMBER_BYTES = 3


class _Syntax(NamedTuple):
    """Of the units of H.264 or HEVC."""

    types: bytes  # by a unit's first byte
    slices: range
    sequence_set: int
    picture_set: int
    head_bytes: int
    length_byte: int  # where avcC or hvcC says how long the units' lengths are


_SYNTAXES = {
    "h264": _Syntax(bytes(byte & 31 for byte in range(256)), range(1, 6), 7, 8, 1, 4),
    "hevc": _Syntax(bytes(byte >> 1 & 63 for byte in range(256)), range(32), 33, 34, 2, 21),
}


def _before(picture: re.Pattern[bytes], data: memoryview) -> bytes:
    return bytes(data[: found.start()]) if (found := picture.search(data)) else b""


def has_lost_start(packet: Any) -> bool:
    """Of MPEG-4, whose decoder passes over such a frame. Its headers have marker bits, so only user
    data may have a run of zeros that does not end in a start code."""
    data = bytes(packet)
    headers, _, frame = data.partition(_MPEG4_FRAME)
    units = [each for each in headers.split(b"\0\0\1") if not each.startswith(_MPEG4_USER_DATA)]
    has_zeros = data.startswith(b"\0\0") and any(map(_ZEROS.search, units))
    return has_zeros or frame.startswith(b"\0\0")


def _av1_header(data: memoryview) -> bytes:
    data = data[len(_AV1_DELIMITER) :] if data[:2] == _AV1_DELIMITER else data
    return bytes(data[: 2 + data[1]]) if len(data) > 1 and data[:1] == _AV1_SEQUENCE else b""


# For each codec, a part of a keyframe that stays the same while the size and the settings do.
_KEYFRAME_HEADERS: dict[str, Callable[[memoryview], bytes]] = {
    "vp8": lambda data: bytes(data[6:10]),
    "vp9": lambda data: bytes(data[4:9]),
    "av1": _av1_header,
    "libdav1d": _av1_header,
    "mpeg1video": lambda data: _before(_MPEG_PICTURE, data),
    "mpeg2video": lambda data: _before(_MPEG_PICTURE, data),
    "mpeg4": lambda data: _before(_MPEG4_PICTURE, data),
    "mjpeg": lambda data: found[1] if (found := _JPEG_SIZE.search(data)) else b"",
    "prores": lambda data: bytes(data[16:20]),
}


def _after_start_codes(data: memoryview, syntax: _Syntax) -> Iterator[memoryview]:
    """The units before the first slice, whose end it would take long to find."""
    found = _START_CODE.search(data)
    while found and (start := found.end()) < len(data):
        if syntax.types[data[start]] in syntax.slices:
            return
        found = _START_CODE.search(data, start)
        yield data[start : found.start() if found else None]


def _after_lengths(data: memoryview, length_bytes: int) -> Iterator[memoryview]:
    start = length_bytes
    while start < len(data) and (length := int.from_bytes(data[start - length_bytes : start])):
        yield data[start : start + length]
        start += length + length_bytes


def _leading_number(data: bytes) -> int:
    """In Exp-Golomb code: some zeros, and then the number in one bit more than they have."""
    bits = int.from_bytes(data[:_NUMBER_BYTES].ljust(_NUMBER_BYTES, b"\0"))
    zeros = 8 * _NUMBER_BYTES - bits.bit_length()
    return bits >> max(bits.bit_length() - zeros - 1, 0)


class Headers:
    """Is shown a stream's packets in turn."""

    def __init__(self, codec: Any) -> None:
        self._initial: bytes = codec.extradata or b""
        self._syntax = _SYNTAXES.get(codec.name)
        self._of_keyframe = _KEYFRAME_HEADERS.get(codec.name)
        self._length_bytes = 0
        if self._syntax and len(self._initial) > self._syntax.length_byte:
            has_lengths = not self._initial.startswith((b"\0\0\1", b"\0\0\0\1"))
            self._length_bytes = has_lengths * (1 + self._initial[self._syntax.length_byte] % 4)
        # The packets that have each. A sequence's header goes by its contents, since FFmpeg keeps
        # what a later one leaves unsaid, such as the colours. A picture's set goes by its number.
        self._sequences: dict[bytes, list[int]] = defaultdict(list)
        self._pictures: dict[int, list[int]] = defaultdict(list)
        self._altered_pictures: set[int] = set()

    def note(self, number: int, packet: Any) -> None:
        if syntax := self._syntax:
            data = memoryview(packet)
            if self._length_bytes:
                self._note_units(number, _after_lengths(data, self._length_bytes), syntax)
            else:
                self._note_units(number, _after_start_codes(data, syntax), syntax)
        elif self._of_keyframe and packet.is_keyframe:
            header = self._of_keyframe(memoryview(packet))
            if header:
                self._sequences[header].append(number)

    def _note_units(self, number: int, units: Iterable[memoryview], syntax: _Syntax) -> None:
        for unit in units:
            kind = syntax.types[unit[0]] if unit else None
            if kind == syntax.sequence_set:
                self._sequences[bytes(unit).rstrip(b"\0")].append(number)
            elif kind == syntax.picture_set:
                contents = bytes(unit).rstrip(b"\0")
                own = _leading_number(contents[syntax.head_bytes :])
                self._pictures[own].append(number)
                if contents not in self._initial:
                    self._altered_pictures.add(own)

    @property
    def may_resize(self) -> bool:
        """Whether a keyframe may have another size than the first."""
        if len(self._sequences) > 1 or not (self._syntax or self._of_keyframe):
            return True
        return any(self._is_news(header) and at[0] > 0 for header, at in self._sequences.items())

    @property
    def carriers(self) -> tuple[Indices, ...]:
        """For each header that the decoder does not have from the start, the packets with it."""
        lists = [at for header, at in self._sequences.items() if self._is_news(header)]
        # A new sequence makes the decoder forget the pictures' sets.
        lists += [
            at for own, at in self._pictures.items() if lists or own in self._altered_pictures
        ]
        return tuple(np.array(at, np.int64) for at in lists)

    def _is_news(self, header: bytes) -> bool:
        return len(self._sequences) > 1 or header not in self._initial
