"""Which frames a video has, and when each is shown."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from stoker._errors import UndecodableError
from stoker._source import Indices
from stoker._video.clip import Times
from stoker._video.headers import Headers
from stoker._video.holes import Found, refuse_holes

# Long work yields None after so many packets, so that it can be cancelled.
_PACKETS_A_PAUSE = 1024
DEFAULT_RATE = 25
# An MPEG-4 packet up to this size may stand for a frame that was not coded.
_PLACEHOLDER_BYTES = 19
_VP8_SHOWN = 0x10
_UNKNOWN_COUNTS = (0, 2**30)
_NEVER_REORDERED = ("vp8", "vp9", "av1", "libdav1d", "mjpeg", "prores", "ffv1")
# Given a frame without its reference, these decode it against a grey picture and report nothing.
INVENTING_REFERENCES = (
    *("mpeg4", "msmpeg4v1", "msmpeg4v2", "msmpeg4", "wmv1", "wmv2"),
    *("h263", "h263p", "flv"),
)

# `stamp` is the presentation time, and `seek` one at which seeking does not pass the packet.
PACKET = np.dtype(
    [("place", "<i8"), ("stamp", "<i8"), ("seek", "<i8"), ("key", "?"), ("shown", "?")]
)


@dataclass(frozen=True, eq=False)
class Timeline:
    times: Times  # when each frame begins, and then when the last one ends
    # Without these two, frames can be told apart only by counting them from the first.
    packets: NDArray[np.void] | None = None  # in the order of decoding
    packet_of: Indices | None = None  # by frame
    # Whether the stamps may be merely the order of decoding, although the codec can reorder.
    doubtful: bool = False
    # As `Headers` has them.
    carriers: tuple[Indices, ...] = ()
    may_resize: bool = False

    @property
    def nbytes(self) -> int:
        arrays = (self.times, self.packets, self.packet_of, *self.carriers)
        return sum(each.nbytes for each in arrays if each is not None)


def packets_of(stream: Any) -> Iterator[Any]:
    # PyAV's generator frees its memory when it is closed, but not when it is dropped.
    with closing(stream.container.demux(stream)) as packets:
        for packet in packets:
            if packet.is_corrupt:
                raise UndecodableError("the video is truncated or damaged")
            if packet.size:
                yield packet


def has_guessed_stamps(stream: Any) -> bool:
    """AVI stores only the times of decoding, and FFmpeg's times of presentation are guesses."""
    return bool(stream.container.format.name == "avi")


def _may_be_hidden(codec: str, packet: Any) -> bool:
    if codec == "vp8":
        return not memoryview(packet)[0] & _VP8_SHOWN
    return codec == "mpeg4" and packet.size <= _PLACEHOLDER_BYTES


def _changes_settings(packet: Any) -> bool:
    """These come once and hold for the packets after them, so a seek would lose them."""
    return bool(packet.has_sidedata("new_extradata") or packet.has_sidedata("palette"))


def _may_lack_marks(stream: Any) -> bool:
    """An AVI that was never finished has no index, and FFmpeg may call every packet a keyframe."""
    is_unfinished = has_guessed_stamps(stream) and stream.frames in _UNKNOWN_COUNTS
    return is_unfinished and not stream.codec_context.codec.intra_only


def times_of(stream: Any, stamps: Indices, last_duration: int | None) -> Times:
    """The stamps ascend."""
    times = (stamps - stamps[0]) * float(stream.time_base)
    usual = times[-1] / (len(times) - 1) if len(times) > 1 else 1 / DEFAULT_RATE
    return np.append(times, times[-1] + (float((last_duration or 0) * stream.time_base) or usual))


def scan(file: BinaryIO, stream: Any) -> Generator[None, None, Timeline | None]:
    """Reads the packets without decoding them, and refuses a file that has lost some. Gives None
    unless each is plainly one frame."""
    codec = stream.codec_context.name
    guessed = has_guessed_stamps(stream)
    rows, durations, headers, plain = [], [], Headers(stream.codec_context), True
    for number, packet in enumerate(packets_of(stream)):
        place, stamp = packet.pos, packet.dts if guessed else packet.pts
        if stamp is None or place is None:
            plain, place, stamp = False, place or 0, stamp or 0
        if _may_be_hidden(codec, packet) or _changes_settings(packet):
            plain = False
        seek = stamp if packet.dts is None else min(stamp, packet.dts)
        rows.append((place, stamp, seek, packet.is_keyframe, not packet.is_discard))
        durations.append(packet.duration)
        headers.note(number, packet)
        if (number + 1) % _PACKETS_A_PAUSE == 0:
            yield
    if not rows:
        return None
    packets = np.array(rows, PACKET)
    yield from refuse_holes(file, stream, Found(packets["place"], packets["stamp"], packet.size))
    if not plain or (packets["key"].all() and _may_lack_marks(stream)):
        return None
    by_time = np.argsort(packets["stamp"])
    packet_of = by_time[packets["shown"][by_time]]
    if not len(packet_of) or not _is_regular(packets, packets["stamp"][by_time], packet_of[0]):
        return None
    in_order = bool((np.diff(by_time) > 0).all())
    times = times_of(stream, packets["stamp"][packet_of], durations[packet_of[-1]])
    doubtful = in_order and codec not in _NEVER_REORDERED
    return Timeline(times, packets, packet_of, doubtful, headers.carriers, headers.may_resize)


def _is_regular(packets: NDArray[np.void], sorted_stamps: Indices, first_shown: int) -> bool:
    """What lies before the first keyframe is decoded by some codecs, and dropped by others."""
    distinct = (np.diff(sorted_stamps) > 0).all() and (np.diff(packets["place"]) > 0).all()
    starts_clean = packets["key"][0] and packets["stamp"][first_shown] >= packets["stamp"][0]
    return bool(distinct and starts_clean)
