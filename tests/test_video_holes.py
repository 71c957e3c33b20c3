"""A file that has lost frames is a bad sample, and one that only looks so is not."""

import functools
import io
from fractions import Fraction

import av
import numpy as np
import pytest

import stoker
from command_line import run_json
from stoker import Clip
from videos import HEIGHT, KINDS, WIDTH, encode, every_frame, numbered_frame, numbers_in

FRAMES = 30
ENDS = Clip(2, stride=1000, start="center")
UNEVEN = [number + 7 * (number // 10) for number in range(FRAMES)]


class Pipe:
    def __init__(self, file):
        self.write = file.write


def recorded(kind, moments=range(FRAMES), seconds_of_sound=0, piped=False, **muxing):
    container, codec, options = KINDS[kind]
    file = io.BytesIO()
    with av.open(Pipe(file) if piped else file, "w", container, options=muxing) as output:
        stream = output.add_stream(codec, 25, options, width=WIDTH, height=HEIGHT)
        if seconds_of_sound:
            sound = output.add_stream("pcm_u8", 1000, layout="mono")
        for tenth in range(10 * seconds_of_sound):
            frame = av.AudioFrame.from_ndarray(np.full((1, 101), 9, np.uint8), "u8", "mono")
            frame.sample_rate, frame.pts = 1000, 101 * tenth
            output.mux(sound.encode(frame))
        for number, moment in enumerate(moments):
            frame = av.VideoFrame.from_ndarray(numbered_frame(number), "rgb24")
            frame.pts, frame.time_base = moment, Fraction(1, 25)
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def with_count(video, count):
    place = video.index(b"vids") + 32
    assert int.from_bytes(video[place : place + 4], "little") == FRAMES
    return video[:place] + count.to_bytes(4, "little") + video[place + 4 :]


MAKERS = {
    "webm": lambda: recorded("vp8.webm", cluster_time_limit="200"),
    "browser": lambda: recorded("vp8.webm", UNEVEN, piped=True, live="1"),
    "mkv": lambda: recorded("h264.mkv"),
    "long sound": lambda: recorded("h264.mkv", seconds_of_sound=3),
    "late start": lambda: recorded("h264.mkv", range(20, 20 + FRAMES), seconds_of_sound=1),
    "avi": lambda: recorded("mjpeg.avi"),
    "avi with b-frames": lambda: recorded("mpeg4-b.avi"),
    "dropped frames": lambda: recorded("mpeg4.avi", UNEVEN, seconds_of_sound=3),
    "count too high": lambda: with_count(recorded("mpeg4.avi"), 2 * FRAMES),
    "count too low": lambda: with_count(recorded("mpeg4.avi"), FRAMES // 2),
    "piped avi": lambda: recorded("mpeg4.avi", piped=True),
    "fragments": lambda: recorded("h264.mp4", movflags="frag_keyframe+empty_moov"),
    "later fragments": lambda: recorded("h264.mp4", movflags="frag_keyframe"),
}


@functools.cache
def made(name):
    return MAKERS[name]()


def count_packets(video):
    try:
        with av.open(io.BytesIO(video)) as container:
            return sum(packet.size > 0 for packet in container.demux(video=0))
    except (av.FFmpegError, IndexError):
        return 0


def zeroed(video, start, length):
    return (video[:start] + bytes(length) + video[start + length :])[: len(video)]


@pytest.mark.parametrize("name", MAKERS)
def test_sound_files_have_all_their_frames(name):
    clip = Clip(FRAMES, start="center", short="raise")
    assert numbers_in(clip(made(name))) == list(range(FRAMES))


@pytest.mark.parametrize("name", ["webm", "long sound", "count too high", "fragments"])
@pytest.mark.parametrize("tail", [bytes(999), b"SEFH" + bytes(range(99))], ids=["zeros", "other"])
def test_what_follows_a_whole_file_is_no_hole(name, tail):
    assert numbers_in(ENDS(made(name) + tail)) == [0, FRAMES - 1]


def test_a_recording_without_a_length_ends_where_its_file_does():
    video = made("browser")[:-1000]
    assert numbers_in(ENDS(video)) == [0, count_packets(video) - 1]


@pytest.mark.parametrize("name", MAKERS)
def test_lost_packets_make_a_bad_sample_wherever_the_clip_falls(name, monkeypatch):
    monkeypatch.setattr(Clip, "_choose", lambda *_: np.zeros(2, np.int64))
    video, rng, losses = made(name), np.random.default_rng(0), 0
    for length in [40, 600, 4096, len(video)] * 6:
        damaged = zeroed(video, int(rng.integers(len(video) // 4, len(video))), length)
        if count_packets(damaged) < FRAMES:
            losses += 1
            with pytest.raises(stoker.BadSampleError):
                ENDS(damaged)
    assert losses


def test_an_avi_whose_list_of_frames_has_lost_its_name():
    video = made("piped avi")
    with pytest.raises(stoker.BadSampleError, match="missing"):
        ENDS(zeroed(video, video.index(b"movi") + 1, 2000))


def test_a_hole_in_the_headers_of_an_avi_that_hides_its_first_frames():
    """What is left of the sound's format reads as a chunk of 64 KiB."""
    video = recorded("mpeg4.avi", range(120), seconds_of_sound=1, piped=True)
    damaged = zeroed(video, video.rindex(b"strf") - 94, 100)
    assert 0 < count_packets(damaged) < 120
    with pytest.raises(stoker.BadSampleError, match="missing"):
        ENDS(damaged)


def test_an_avi_without_an_index_does_not_say_which_frames_are_keyframes():
    file = io.BytesIO()
    with av.open(Pipe(file), "w", "avi") as output:
        stream = output.add_stream("zmbv", 25, width=WIDTH, height=HEIGHT, pix_fmt="bgr0")
        for number in range(FRAMES):
            output.mux(stream.encode(av.VideoFrame.from_ndarray(numbered_frame(number))))
    assert np.array_equal(ENDS(file.getvalue()), every_frame(file.getvalue())[[0, -1]])


@pytest.mark.parametrize("name", ["fragments", "later fragments"])
@pytest.mark.parametrize("find", [bytes.index, bytes.rindex])
@pytest.mark.parametrize(
    ("box", "offset"), [(b"moof", 0), (b"traf", 0), (b"tfhd", 8), (b"trun", 0), (b"trun", 8)]
)
def test_a_small_hole_in_a_fragment(name, find, box, offset):
    video = made(name)
    with pytest.raises(stoker.BadSampleError):
        ENDS(zeroed(video, find(video, box) + offset, 4))


def with_absurd_size():
    video = made("fragments")
    with av.open(io.BytesIO(video)) as container:
        size = list(container.demux())[3].size
    place = video.index(size.to_bytes(4), video.index(b"trun"))
    return video[:place] + b"\x3f" + video[place + 1 :]


def test_an_absurd_size_is_no_lack_of_memory():
    data = stoker.open({"video": [with_absurd_size(), made("fragments")]})
    with pytest.raises(stoker.BadSampleError, match="absurd size"):
        ENDS(with_absurd_size())
    with stoker.Loader(data, 1, clip=ENDS, on_error="skip") as loader:
        assert [numbers_in(batch["video"]) for batch in loader] == [[[0, FRAMES - 1]]]


def test_a_lack_of_memory_is_no_bad_sample(monkeypatch):
    monkeypatch.setattr("stoker._video.reader._LARGEST_ALLOCATION", 2**62)
    with pytest.raises(MemoryError):
        ENDS(with_absurd_size())


def test_check_finds_a_tail_that_begins_between_two_frames(tmp_path):
    video = encode("vp9.webm", FRAMES)
    with av.open(io.BytesIO(video)) as container:
        packet = bytes(list(container.demux())[FRAMES // 2])
    (tmp_path / "a.webm").write_bytes(zeroed(video, video.index(packet) + len(packet), len(video)))
    (bad,) = run_json("check", tmp_path / "a.webm", status=1)["bad"]
    assert "a part of it is missing" in bad["cause"]


@pytest.mark.parametrize(
    ("contents", "meaning"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:abc\nsize 12\n", "a Git LFS"),
        (b"\n<!DOCTYPE html><title>404</title>", "an HTML page"),
    ],
)
def test_what_stands_in_for_a_video_is_named(contents, meaning):
    with pytest.raises(stoker.BadSampleError, match=f"not a video: it looks like {meaning}"):
        ENDS(contents)
