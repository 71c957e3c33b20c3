"""A hole in an MP4's sample tables is a bad sample, and a zero that belongs there is not."""

import contextlib
import functools
import struct

import numpy as np
import pytest

import stoker
from stoker import Clip
from videos import encode, numbers_in

FRAMES = 30
SPREAD = Clip(3, stride="whole", start="center")
UNEVEN = [40 * number + 7 * (number % 3) for number in range(FRAMES)]
PARENTS = (b"moov", b"trak", b"mdia", b"minf", b"stbl")


@functools.cache
def made(kind="h264.mp4"):
    """Its tables come last."""
    return encode(kind, FRAMES, milliseconds=UNEVEN)


def replaced(video, box, offset, length, new):
    """`offset` counts from the end of the name of a box in `stbl`."""
    video, place = bytearray(video), video.rindex(box) + 4 + offset
    for name in {*PARENTS, box}:
        at = video.rindex(name) - 4
        struct.pack_into(">I", video, at, int.from_bytes(video[at : at + 4]) + len(new) - length)
    video[place : place + length] = new
    return bytes(video)


def word(video, box, offset):
    return struct.unpack_from(">I", video, video.rindex(box) + 4 + offset)[0]


def with_first_row(video, box, count_offset, *row):
    count = word(video, box, count_offset) + 1
    return replaced(video, box, count_offset, 4, struct.pack(f">{1 + len(row)}I", count, *row))


@pytest.mark.parametrize(
    ("box", "offset", "length"),
    [
        (b"stsz", 12 + 4 * (FRAMES - 1), 4),
        (b"stsz", 12 + 4 * 20, 16),
        (b"stts", 16, 16),
        (b"ctts", 8, 16),
        (b"ctts", 4, 4),
        (b"ctts", -4, 4),
        (b"stsc", 12, 4),
        (b"stco", 8, 4),
        (b"elst", 4, 4),
        (b"mdhd", -4, 4),
        (b"mdhd", 12, 4),
    ],
)
def test_a_hole_in_a_table_is_bad_wherever_the_clip_falls(box, offset, length, monkeypatch):
    monkeypatch.setattr(Clip, "_choose", lambda *_: np.zeros(3, np.int64))
    with pytest.raises(stoker.BadSampleError):
        SPREAD(replaced(made(), box, offset, length, bytes(length)))


@pytest.mark.parametrize("kind", ["h264.mp4", "mpeg4-b.mov"])
def test_no_hole_moves_a_clip(kind):
    video, rng = made(kind), np.random.default_rng(0)
    for length in [16, 40, 100] * 25:
        start = int(rng.integers(video.rindex(b"moov"), len(video) - length))
        with contextlib.suppress(stoker.BadSampleError):
            damaged = video[:start] + bytes(length) + video[start + length :]
            assert numbers_in(SPREAD(damaged)) == [5, 15, 25]


def with_empty_sample(video):
    video = with_first_row(with_first_row(video, b"stsz", 8, 0), b"stts", 4, 1, 0)
    video = with_first_row(video, b"ctts", 4, 1, word(video, b"ctts", 12))
    video = replaced(video, b"stsc", 12, 4, (FRAMES + 1).to_bytes(4))
    keys = [word(video, b"stss", 8 + 4 * row) + 1 for row in range(word(video, b"stss", 4))]
    return replaced(video, b"stss", 8, 4 * len(keys), struct.pack(f">{len(keys)}I", *keys))


def with_ending(video, ending):
    return replaced(video, b"stbl", word(video, b"stbl", -8) - 8, 0, ending)


ODDITIES = {
    "an empty sample": with_empty_sample,
    "an empty run": lambda video: with_first_row(video, b"ctts", 4, 0, 0),
    "chunks counted from 0": lambda video: replaced(video, b"stsc", 8, 4, bytes(4)),
    "padding": lambda video: with_ending(video, bytes(12)),
    "QuickTime's terminator": lambda video: with_ending(video, (8).to_bytes(4) + bytes(4)),
}


@pytest.mark.parametrize("oddity", ODDITIES)
def test_zeros_that_stand_for_nothing_are_no_hole(oddity):
    assert numbers_in(SPREAD(ODDITIES[oddity](made()))) == [5, 15, 25]
