"""Decodes some frames of a video, and as few others as they need."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._source import Indices
from stoker._video.timeline import INVENTING_REFERENCES, Timeline, packets_of

# With doubtful stamps, so many more packets show whether any frame belongs before the last one.
_LOOK_AHEAD = 4
# Where hvcC has the number of temporal layers.
_LAYERS_BYTE, _LAYERS_SHIFT, _LAYERS_MASK = 21, 3, 7

# A frame, after its number if it is wanted.
Numbered = tuple[int | None, Any]


class MisledError(Exception):
    """The decoder's frames are not what the packets promised, be it from damage or from seeking."""


@dataclass
class _Span:
    """Packets that are decoded in one go, from a keyframe to the last that is needed."""

    first: int
    last: int
    wanted: dict[int, int]  # the frames' numbers, by their stamps


def by_seeking(stream: Any, timeline: Timeline, numbers: Indices) -> Iterator[Numbered]:
    """The frames with these ascending numbers, among the others that had to be decoded. After a
    MisledError, what it has given may be wrong."""
    assert timeline.packets is not None
    # A file without a list of keyframes has all its packets marked as such.
    needs_proof = stream.codec_context.name in INVENTING_REFERENCES
    for span in _spans(timeline, numbers):
        stamps, entry = [], int(timeline.packets["stamp"][span.first])
        for frame in _decode(stream, timeline, span):
            stamps.append(frame.pts)
            if frame.is_corrupt or (needs_proof and frame.pts == entry and not frame.key_frame):
                raise MisledError
            yield span.wanted.get(frame.pts), frame
        if not _as_promised(timeline, span, stamps):
            raise MisledError


def _spans(timeline: Timeline, numbers: Indices) -> list[_Span]:
    assert timeline.packets is not None and timeline.packet_of is not None
    stamps, keys = timeline.packets["stamp"], np.flatnonzero(timeline.packets["key"])

    def entry(packet: int) -> int:
        # In an open group, frames that are shown before its keyframe need the group before it.
        return int(keys[(keys <= packet) & (stamps[keys] <= stamps[packet])].max(initial=0))

    needed: list[_Span] = []
    for number in numbers.tolist():
        packet = int(timeline.packet_of[number])
        last = min(packet + _LOOK_AHEAD * timeline.doubtful, len(stamps) - 1)
        needed.append(_Span(entry(packet), last, {int(stamps[packet]): number}))
    for packet in _latest_headers(timeline, [span.first for span in needed]):
        needed.append(_Span(entry(packet), packet, {}))
    return _joined(needed)


def _latest_headers(timeline: Timeline, firsts: list[int]) -> set[int]:
    """The packets that have the headers in force at these."""
    found: set[int] = set()
    for carriers in timeline.carriers:
        counts = np.searchsorted(carriers, firsts, side="right")
        found.update(carriers[counts[counts > 0] - 1].tolist())
    return found.difference(firsts)


def _joined(needed: list[_Span]) -> list[_Span]:
    spans: list[_Span] = []
    for span in sorted(needed, key=lambda span: span.first):
        if not spans or span.first > spans[-1].last + 1:
            spans.append(span)
        else:
            spans[-1].last = max(spans[-1].last, span.last)
            spans[-1].wanted |= span.wanted
    return spans


def _can_skip(codec: Any) -> bool:
    """Whether leaving out a frame that is marked as no reference changes no other."""
    if codec.name == "hevc":
        header = (codec.extradata or b"")[_LAYERS_BYTE:]
        return bool(header) and header[0] >> _LAYERS_SHIFT & _LAYERS_MASK == 1
    return codec.name in ("h264", "mpeg4", "mpeg2video")


def _decode(stream: Any, timeline: Timeline, span: _Span) -> Iterator[Any]:
    assert timeline.packets is not None
    codec = stream.codec_context
    planned = timeline.packets[span.first : span.last + 1]
    places, stamps = planned["place"].tolist(), planned["stamp"].tolist()
    unwanted = "NONREF" if _can_skip(codec) and not timeline.doubtful else "DEFAULT"
    stream.container.seek(int(planned["seek"][0]), stream=stream)
    found = itertools.dropwhile(lambda packet: (packet.pos or 0) < places[0], packets_of(stream))
    for place, stamp, packet in zip(places, stamps, found, strict=False):
        if packet.pos != place:
            raise MisledError
        packet.pts = stamp
        codec.skip_frame = "DEFAULT" if stamp in span.wanted else unwanted
        yield from codec.decode(packet)
    yield from codec.decode(None)


def _as_promised(timeline: Timeline, span: _Span, stamps: list[int | None]) -> bool:
    assert timeline.packets is not None
    planned = timeline.packets[span.first : span.last + 1]
    promised: list[int] = np.sort(planned["stamp"][planned["shown"]]).tolist()
    if timeline.doubtful:
        return stamps == promised
    found = set(stamps)
    return found.issuperset(span.wanted) and stamps == [each for each in promised if each in found]
