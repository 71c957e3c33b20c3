"""Decodes a video from its beginning, where nothing else tells its frames apart."""

from __future__ import annotations

import itertools
from collections.abc import Generator, Iterator
from typing import Any

import av
import numpy as np

from stoker._errors import UndecodableError
from stoker._source import Indices
from stoker._video.clip import Times
from stoker._video.headers import has_lost_start
from stoker._video.seeking import Numbered
from stoker._video.timeline import (
    DEFAULT_RATE,
    INVENTING_REFERENCES,
    Timeline,
    has_guessed_stamps,
    packets_of,
    times_of,
)

# These fail on the first packets of a stream that was cut between keyframes. Others do so only for
# damage, which may also have cost the first keyframe its mark.
_FAILING_AT_A_CUT = ("hevc", "vp8", "vp9", "av1", "libdav1d")


def _begins_an_edit(packet: Any, previous: Any) -> bool:
    """FFmpeg gives each part of an edit list from a keyframe before it to one after it."""
    overlaps = (packet.dts or 0) <= (previous.dts or 0) and (
        packet.is_discard or previous.is_discard
    )
    return bool(packet.is_keyframe and (overlaps or (packet.pos or 0) < (previous.pos or 0)))


class _Decoder:
    """Refuses damage, and leaves out the frames before the first keyframe."""

    def __init__(self, codec: Any) -> None:
        self._codec = codec
        self._has_reference = codec.name not in INVENTING_REFERENCES

    def __call__(self, packet: Any, edit: int) -> list[tuple[int, Any]]:
        if packet is not None and self._codec.name == "mpeg4" and has_lost_start(packet):
            raise UndecodableError("a frame of the video is damaged")
        found = []
        for frame in self._codec.decode(packet):
            if frame.is_corrupt:
                raise UndecodableError("a frame of the video is damaged")
            self._has_reference |= frame.key_frame
            if self._has_reference:
                found.append((edit, frame))
        # A keyframe before the beginning of an edit list never comes out of the decoder.
        self._has_reference |= packet is not None and packet.is_keyframe and packet.is_discard
        return found


def every_frame(stream: Any) -> Iterator[tuple[int, Any]]:
    """Each after the number of its part of the edit list."""
    codec, edit, previous = stream.codec_context, 0, None
    has_begun = was_cut = False
    guessed, decode = has_guessed_stamps(stream), _Decoder(codec)
    for packet in packets_of(stream):
        is_edit = previous is not None and _begins_an_edit(packet, previous)
        if is_edit or (was_cut and packet.is_keyframe and not has_begun):
            # Otherwise the first frames of an open group would refer to what came before it.
            yield from decode(None, edit)
            codec.flush_buffers()
        edit, previous, has_begun = edit + is_edit, packet, has_begun or packet.is_keyframe
        if guessed:
            packet.pts = packet.dts
        try:
            frames = decode(packet, edit)
        except av.InvalidDataError:
            if has_begun or codec.name not in _FAILING_AT_A_CUT:
                raise
            frames, was_cut = [], True
        yield from frames
    yield from decode(None, edit)


def by_counting(stream: Any, numbers: Indices) -> Iterator[Numbered]:
    """The frames with these ascending numbers, among all that come before them."""
    wanted, frames = set(numbers.tolist()), every_frame(stream)
    for number, (_, frame) in enumerate(itertools.islice(frames, int(numbers[-1]) + 1)):
        yield number if number in wanted else None, frame


def _times(stream: Any, found: list[int | None], last_duration: int | None) -> Times:
    """Takes the stamps of frames in the order in which they are shown."""
    stamps = np.array([stamp for stamp in found if stamp is not None], np.int64)
    if len(np.unique(stamps)) == len(found):
        return times_of(stream, np.sort(stamps), last_duration)
    steps = np.diff(stamps)
    # AVI has a constant rate, and so has a video whose stamps mostly say nothing.
    is_timed = len(stamps) == len(found) and 2 * np.count_nonzero(steps > 0) > len(steps)
    if not is_timed or has_guessed_stamps(stream):
        return np.arange(len(found) + 1) / float(stream.average_rate or DEFAULT_RATE)
    # Where the clock was set back, as between recordings that were joined, time goes on as usual.
    steps[steps < 0] = np.median(steps[steps > 0])
    return times_of(stream, np.append(0, np.cumsum(steps)), last_duration)


def count(stream: Any) -> Generator[None, None, Timeline]:
    stamps: dict[int, list[int | None]] = {}
    last_duration = {}
    for edit, frame in every_frame(stream):
        stamps.setdefault(edit, []).append(frame.pts)
        last_duration = {edit: frame.duration}
        yield
    if not stamps:
        raise UndecodableError("the video has no frames")
    # FFmpeg's stamps for two parts may overlap or leave a gap, though one follows the other.
    times = np.zeros(1)
    for edit, found in stamps.items():
        times = np.append(times, times[-1] + _times(stream, found, last_duration.get(edit))[1:])
    return Timeline(times)
