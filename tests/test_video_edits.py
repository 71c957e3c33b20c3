"""Edit lists, cuts, odd times and several tracks. The reference is the video that was edited."""

import functools
import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

import stoker
from stoker import Clip
from videos import (
    HEIGHT,
    LEGACY_KINDS,
    WIDTH,
    encode,
    every_frame,
    numbered_frame,
    numbers_in,
    remux,
)

made = functools.cache(encode)
MILLISECONDS = 40


def edited(video, parts):
    """Takes ranges of frames, for an MP4 whose tables come last."""
    with av.open(io.BytesIO(video)) as container:
        ticks = next(container.demux()).duration
    video, box = bytearray(video), video.rindex(b"elst") - 4
    size, delay = struct.unpack_from(">I16xi", video, box)
    edits = struct.pack(">I4sII", 16 + 12 * len(parts), b"elst", 0, len(parts))
    for part in parts:
        edits += struct.pack(">IiI", len(part) * MILLISECONDS, delay + part.start * ticks, 1 << 16)
    for parent in (b"edts", b"trak", b"moov"):
        place = video.rindex(parent, 0, box) - 4
        struct.pack_into(">I", video, place, int.from_bytes(video[place:][:4]) + len(edits) - size)
    video[box : box + size] = edits
    return bytes(video)


def assert_plays(video, reference):
    """By frame and by time, with neither a frame nor a moment more."""
    for spacing in ({}, {"fps": 1000 / MILLISECONDS}):
        clip = Clip(len(reference) + 1, start="center", short="loop", **spacing)
        assert np.array_equal(clip(video), [*reference, reference[0]])


@pytest.mark.parametrize("kind", ["hevc.mp4", "open-gop.mp4", "h264.mp4", "mpeg4-b.mov"])
@pytest.mark.parametrize(
    "parts",
    [
        (range(10), range(26, 38)),
        (range(15), range(15, 30)),
        (range(26, 36), range(8)),
        (range(30, 40), range(12, 20)),
        (range(30, 40), range(8)),
        (range(12), range(24, 36), range(24, 36)),
    ],
    ids=str,
)
def test_an_edit_list_of_several_parts(kind, parts):
    numbers = [number for part in parts for number in part]
    assert_plays(edited(made(kind), parts), every_frame(made(kind))[numbers])


@pytest.mark.parametrize(
    ("kind", "container"),
    [
        *[
            ("hevc.mp4", "mp4"),
            ("layers.mkv", "matroska"),
            ("vp8.webm", "webm"),
            ("vp9.webm", "webm"),
        ],
        *[("mpeg4-b.mov", "matroska"), ("mpeg4-b.mov", "mp4"), ("mpeg4.avi", "mp4")],
        *[(kind, "avi") for kind in ("mpeg4.avi", *LEGACY_KINDS)],
    ],
)
def test_a_stream_that_was_cut_begins_at_its_first_keyframe(kind, container):
    video = remux(made(kind), container, lambda packets: packets[5:])
    assert_plays(video, every_frame(made(kind))[12:])


def test_a_cut_in_an_avi_loses_the_frames_that_lead_an_open_group():
    video, reference = made("mpeg4-b.avi"), every_frame(made("mpeg4-b.avi"))
    found = Clip(29, start="center", short="loop")(remux(video, "avi", lambda packets: packets[5:]))
    assert np.array_equal(found, [*reference[12:], reference[12]])


def test_an_edit_list_that_hides_the_keyframe_is_no_cut():
    parts = range(3, 9), range(27, 33)
    video = edited(made("mpeg4-b.mov"), parts)
    assert numbers_in(Clip(12, start="center", short="raise")(video)) == [*parts[0], *parts[1]]


@pytest.mark.parametrize("kind", ["h264.mp4", "mpeg4.avi"])
def test_a_cut_without_a_keyframe_has_no_frames(kind):
    with pytest.raises(stoker.BadSampleError, match="no frames"):
        Clip(1, start="center")(remux(made(kind), "mp4", lambda packets: packets[2:9]))


@pytest.mark.parametrize("kind", ["msmpeg4.avi", "h263p.avi"])
def test_a_packet_that_is_wrongly_marked_is_no_keyframe(kind):
    def marked(packets):
        for packet in packets:
            packet.is_keyframe = True
        return packets

    video = remux(made(kind), "avi", marked)
    assert np.array_equal(Clip(2, start="center")(video), every_frame(made(kind))[19:21])


@pytest.mark.parametrize("kind", ["mpeg4.avi", "mpeg4-b.avi"])
@pytest.mark.parametrize("offset", [0, 4])
def test_a_first_keyframe_without_its_start_is_not_taken_for_a_cut(kind, offset):
    video = bytearray(made(kind))
    place = video.index(b"\0\0\1\xb6", video.index(b"movi")) + offset
    video[place : place + 4] = bytes(4)
    with pytest.raises(stoker.BadSampleError, match="damaged"):
        Clip(40, start="center")(video)


@pytest.mark.parametrize("kind", ["h264.mp4", "hevc.mp4", "vp9.webm", "vp8.webm", "mpeg4.avi"])
@pytest.mark.parametrize("kept", [0, 6])
def test_a_damaged_first_keyframe_is_not_taken_for_a_cut(kind, kept):
    with av.open(io.BytesIO(made(kind))) as container:
        packet = bytes(next(container.demux()))
    with pytest.raises(stoker.BadSampleError):
        Clip(40, start="center")(
            made(kind).replace(packet, packet[:kept].ljust(len(packet), b"\0"))
        )


def test_two_frames_at_one_moment_leave_the_rate_variable():
    begins = [0, 33, 67, 67, 100, 900, 933, 967, 1500, 1533]

    def retimed(packets):
        for packet, begin in zip(packets, begins, strict=True):
            packet.pts = packet.dts = begin
        return packets

    video = remux(made("vp8.webm", len(begins)), "webm", retimed)
    on_show = [sum(begin <= round(step * 1000 / 30) for begin in begins) - 1 for step in range(60)]
    assert numbers_in(Clip(60, fps=30, start="center")(video)) == on_show


@pytest.mark.parametrize(
    ("container", "muxing"),
    [("mp4", {}), ("mp4", {"movflags": "frag_keyframe+empty_moov"}), ("matroska", {}), ("avi", {})],
)
@pytest.mark.parametrize(("first_frames", "chosen"), [(1, 100), (3, 0)])
def test_a_default_track_of_one_frame_is_a_cover(container, muxing, first_frames, chosen):
    file = io.BytesIO()
    with av.open(file, "w", container, options=muxing) as output:
        size = {"width": WIDTH, "height": HEIGHT}
        first = output.add_stream("mjpeg", 25, pix_fmt="yuvj420p", **size)
        second = output.add_stream("mpeg4", 25, **size)
        first.disposition = av.stream.Disposition.default
        for stream, numbers in (first, range(first_frames)), (second, range(100, 103)):
            for number in numbers:
                output.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_frame(number))))
            output.mux(stream.encode())
    assert numbers_in(Clip(3, start="center")(file.getvalue())) == list(range(chosen, chosen + 3))


@pytest.mark.parametrize("kind", ["h264.avi", "mpeg4-b.avi"])
def test_an_avi_that_fills_a_high_rate_with_empty_frames(kind):
    """FFmpeg writes one when it copies a stream from an MP4."""

    def prepare(stream):
        stream.time_base = Fraction(1, 200)

    video = encode(kind, milliseconds=range(0, 40 * MILLISECONDS, MILLISECONDS), prepare=prepare)
    assert numbers_in(Clip(90, fps=50, start="center")(video))[:80] == sorted([*range(40)] * 2)
