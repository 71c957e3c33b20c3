"""Which frames a clip holds, and that they are those of a sequential decode."""

import functools
import io
import itertools
import wave

import av
import numpy as np
import pytest

import stoker
from stoker import Clip
from videos import KINDS, count_decoded, encode, every_frame, numbered_frame, numbers_in, remux

made = functools.cache(encode)
SAMPLERS = (
    Clip(1, start="random"),
    Clip(4, stride=3, start="random"),
    Clip(3, stride="whole", start="random"),
)


def assert_exact(video, seeds=range(6)):
    """Needs frames that show ascending numbers."""
    reference = every_frame(video)
    shown = numbers_in(reference)
    assert np.array_equal(Clip(len(reference), start="center", short="raise")(video), reference)
    for seed in seeds:
        for sampler in SAMPLERS:
            # A plain video of the same length says which frames are meant.
            wanted = numbers_in(sampler(made("mjpeg.avi", len(shown)), seed))
            assert np.array_equal(sampler(video, seed), reference[wanted])
    return shown


@pytest.fixture
def decoded(monkeypatch):
    return count_decoded(monkeypatch)


@pytest.mark.parametrize("kind", KINDS)
def test_frames_are_exact(kind):
    assert assert_exact(made(kind)) == list(range(40))


@pytest.mark.parametrize("kind", ["h264.mp4", "open-gop.mp4", "hevc.mp4", "vp9.webm", "mpeg4.avi"])
def test_only_the_frames_behind_a_keyframe_are_decoded(kind, decoded):
    for seed in range(12):
        Clip(1, start="random")(made(kind), seed)
        assert 1 <= len(decoded) <= 16
        decoded.clear()


def test_frames_that_nothing_refers_to_are_passed_over(decoded):
    assert numbers_in(Clip(10, stride=4, start="even", count=2)(made("h264.mp4")))[0][-1] == 36
    assert len(decoded) < 34


def shifted(packets, by):
    for packet in packets:
        packet.pts, packet.dts = (
            packet.pts - by * packet.duration,
            packet.dts - by * packet.duration,
        )
    return packets


def without_presentation_times(packets):
    for number, packet in enumerate(packets):
        packet.pts = packet.dts = number * packet.duration
    return packets


def from_second_keyframe(packets):
    return packets[[place for place, each in enumerate(packets) if each.is_keyframe][1] :]


@pytest.mark.parametrize(
    ("kind", "container", "change", "muxing", "first"),
    [
        ("h264.mp4", "mp4", lambda packets: shifted(packets, 5), None, 5),
        ("h264.mp4", "matroska", lambda packets: shifted(packets, -500), None, 0),
        ("h264.mp4", "mp4", without_presentation_times, None, 0),
        ("open-gop.mp4", "mp4", without_presentation_times, None, 0),
        ("h264.mp4", "matroska", lambda packets: packets[3:], None, 12),
        ("open-gop.mp4", "matroska", from_second_keyframe, None, 12),
        ("h264.mp4", "mp4", list, {"movflags": "frag_keyframe+empty_moov"}, 0),
        ("vp9.webm", "webm", list, {"live": "1"}, 0),
    ],
)
def test_files_that_were_cut_or_remuxed(kind, container, change, muxing, first):
    video = remux(made(kind), container, change, muxing)
    assert assert_exact(video, range(4)) == list(range(first, 40))


def test_parts_with_different_settings():
    """The MP4 has two sample descriptions, and the second part decodes under the first, wrongly."""
    second = encode("h264.mp4", 24, first=12, x264="chroma-qp-offset=8")
    with av.open(io.BytesIO(second)) as later:
        more = shifted([packet for packet in later.demux() if packet.size], -12)
        settings = later.streams.video[0].codec_context.extradata
        kind = av.packet.packet_sidedata_type_from_literal("new_extradata")
        beside = av.packet.PacketSideData(kind, len(settings))
        beside.update(settings)
        more[0].set_sidedata(beside)
        video = remux(made("h264.mp4", 12), "mp4", lambda packets: packets + more)
    assert video.count(b"avcC") == 2
    assert assert_exact(video, range(3)) == list(range(36))


def test_a_palette():
    rng, file = np.random.default_rng(0), io.BytesIO()
    palette = rng.integers(256, size=(256, 4), dtype=np.uint8)
    indices = rng.integers(256, size=(3, 16, 16), dtype=np.uint8)
    with av.open(file, "w", "avi") as output:
        stream = output.add_stream("rawvideo", 25, width=16, height=16, pix_fmt="pal8")
        for each in indices:
            output.mux(stream.encode(av.VideoFrame.from_ndarray((each, palette), "pal8")))
    found = Clip(1, start="center")(file.getvalue())
    assert np.array_equal(found[0].transpose(1, 2, 0), palette[indices[1], 1:])


def test_colours_that_ffmpeg_cannot_convert_are_not_called_damage():
    with pytest.raises(stoker.BadSampleError, match="cannot convert the video's colours"):
        SAMPLERS[0](encode("h264.mp4", 1, x264="colormatrix=YCgCo"))


@pytest.mark.parametrize(
    ("clip", "numbers"),
    [
        (Clip(4, start="center"), [18, 19, 20, 21]),
        (Clip(4, stride=13, start="random"), [0, 13, 26, 39]),
        (Clip(2, stride=5, start="even", count=3), [[0, 5], [17, 22], [34, 39]]),
        (Clip(2, start="even", count=1), [[19, 20]]),
        (Clip(4, stride="whole", start="center"), [5, 15, 25, 35]),
        (Clip(2, stride="whole", start="even", count=2), [[5, 25], [15, 35]]),
        (Clip(4, fps=10, start="even", count=2), [[0, 2, 5, 7], [32, 34, 37, 39]]),
        (Clip(4, fps=50, start="center"), [19, 19, 20, 20]),
        (Clip(4, stride=15, start="random"), [0, 15, 30, 39]),
        (Clip(4, stride=15, start="random", short="loop"), [0, 15, 30, 5]),
        (Clip(3, fps=1, start="center", short="loop"), [0, 25, 10]),
    ],
)
def test_which_frames(clip, numbers):
    assert numbers_in(clip(made("h264.mp4"))) == numbers


@pytest.mark.parametrize(
    "options", [{"frames": 41}, {"frames": 41, "stride": "whole"}, {"frames": 3, "fps": 1}]
)
def test_a_short_video_can_be_a_bad_sample(options):
    with pytest.raises(stoker.BadSampleError, match=r"its (40 frames|1.6 seconds) are too few"):
        Clip(**options, start="center", short="raise")(made("h264.mp4"))


def test_every_start_is_drawn():
    video = made("mjpeg.avi", 8)
    starts = [numbers_in(Clip(2, stride=4, start="random")(video, seed))[0] for seed in range(60)]
    assert set(starts) == {0, 1, 2, 3}
    spread = numbers_in(Clip(2, stride="whole", start="random", count=60)(video))
    assert [set(part) for part in zip(*spread, strict=True)] == [{0, 1, 2, 3}, {4, 5, 6, 7}]


@pytest.mark.parametrize("kind", ["h264.mp4", "h264.mkv", "vp9.webm"])
def test_a_frame_rate_takes_the_frame_on_show(kind):
    begins = [0, *itertools.accumulate([20, 20, 300, 10, 50, 130, 40] * 4)]
    video = encode(kind, len(begins), milliseconds=begins)
    assert assert_exact(video, range(2)) == list(range(len(begins)))
    for seed in range(8):
        numbers = numbers_in(Clip(10, fps=8, start="random")(video, seed))
        moments = [begins[numbers[0]] + 125 * step for step in range(10)]
        assert numbers == [sum(begin <= moment for begin in begins) - 1 for moment in moments]


def test_rounded_times_do_not_shift_frames():
    clips = Clip(8, fps=15, start="even", count=5)(encode("h264.mkv", rate=30))
    assert (np.diff(numbers_in(clips)) == 2).all()


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_are_turned_upright(degrees, mirrored):
    video = encode("h264.mp4", 3, prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored))
    stored = every_frame(video)
    upright = np.rot90(stored, degrees // 90, (2, 3))
    clip = Clip(3, start="center")
    assert np.array_equal(clip(video), upright[..., ::-1] if mirrored else upright)
    loader = stoker.Loader(stoker.open({"video": [video]}), 1, clip=clip, exif=False)
    assert np.array_equal(next(iter(loader))["video"][0], stored)


@pytest.mark.parametrize(
    ("space", "full", "red", "blue"), [(1, False, 0.2126, 0.0722), (6, True, 0.299, 0.114)]
)
def test_colours_follow_the_matrix_and_the_range(space, full, red, blue):
    luma, cb, cr, file = 120, 100, 170, io.BytesIO()
    planes = np.repeat(np.array([luma] * 4 + [cb, cr], np.uint8), 256).reshape(48, 32)
    with av.open(file, "w", "matroska") as output:
        stream = output.add_stream("ffv1", 25, width=32, height=32, pix_fmt="yuv420p")
        frame = av.VideoFrame.from_ndarray(planes, "yuv420p")
        for tagged in (frame, stream.codec_context):
            tagged.colorspace, tagged.color_range = space, 1 + full
        output.mux([*stream.encode(frame), *stream.encode()])
    y, scale = (luma, 1) if full else ((luma - 16) * 255 / 219, 255 / 224)
    r, b = y + 2 * (1 - red) * (cr - 128) * scale, y + 2 * (1 - blue) * (cb - 128) * scale
    expected = r, (y - red * r - blue * b) / (1 - red - blue), b
    found = Clip(1, start="center")(file.getvalue())[0, :, 8, 8]
    assert np.abs(found - np.array(expected)).max() <= 2.5


def test_frames_of_another_size_are_scaled_to_the_first():
    doubled = [numbered_frame(n).repeat(2, 0).repeat(2, 1) for n in range(4, 8)]
    with av.open(io.BytesIO(encode("vp8.webm", doubled))) as later:
        more = shifted([packet for packet in later.demux() if packet.size], -4)
        video = remux(made("vp8.webm", 4), "webm", lambda packets: packets + more)
    assert numbers_in(Clip(8, start="center")(video)) == list(range(8))
    assert numbers_in(Clip(2, start="even", count=2)(video)) == [[0, 1], [6, 7]]


@pytest.mark.parametrize(
    "video",
    [
        lambda: encode("h264.mp4", muxing={"movflags": "frag_keyframe+empty_moov"}),
        lambda: made("h264.mp4"),
        lambda: made("h264.mkv"),
        lambda: made("vp9.webm"),
        lambda: made("mpeg4.avi"),
    ],
)
def test_a_truncated_video_is_bad_wherever_the_clip_falls(video):
    whole = video()
    with pytest.raises(stoker.BadSampleError, match="truncated"):
        Clip(1, stride="whole", start="center")(whole[: len(whole) * 9 // 10])


@pytest.mark.parametrize("kind", ["h264.mp4", "hevc.mp4", "mpeg4.avi"])
def test_a_frame_that_does_not_decode_is_bad(kind):
    video = bytearray(made(kind))
    with av.open(io.BytesIO(video)) as container:
        packet = [each for each in container.demux() if each.is_keyframe][1]
    place = video.find(bytes(packet))
    video[place + 6 : place + packet.size] = bytes(packet.size - 6)
    with pytest.raises(stoker.BadSampleError, match="damaged"):
        Clip(4, start="center")(video)


def test_random_damage_gives_a_clip_or_a_bad_sample():
    rng, outcomes = np.random.default_rng(0), set()
    for kind in ("h264.mp4", "vp9.webm", "mpeg4.avi"):
        for seed in range(25):
            video = np.frombuffer(made(kind), np.uint8).copy()
            video[rng.integers(len(video), size=12)] = rng.integers(256, size=12)
            try:
                outcomes.add(len(SAMPLERS[1](video.tobytes(), seed)))
            except stoker.BadSampleError:
                outcomes.add("bad")
    assert outcomes == {4, "bad"}


def test_only_videos_are_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(made("h264.mp4"))
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(1600))
    for contents in (b"", b"ffconcat version 1.0\nfile other.mp4\n", sound.getvalue()):
        (tmp_path / "a.mp4").write_bytes(contents)
        with pytest.raises(stoker.BadSampleError, match=r"a\.mp4: (the video file is empty|not a)"):
            SAMPLERS[0](tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frames": 0}, "frames"),
        ({"stride": 2, "fps": 5}, "give one"),
        ({"stride": 0}, "stride"),
        ({"fps": 0}, "fps"),
        ({"start": "even"}, "count="),
        ({"start": "center", "count": 2}, "alike"),
        ({"count": 2**16}, "count"),
        ({"short": "pad"}, "short"),
    ],
)
def test_impossible_clips(options, message):
    with pytest.raises(ValueError, match=message):
        Clip(**{"frames": 4, "start": "random", **options})


@pytest.mark.full
def test_real_videos(shared_data):
    paths = sorted((shared_data / "formats" / "video").iterdir())
    assert len(paths) == 4
    for path in paths:
        reference = np.rot90(every_frame(path.read_bytes()), "rotated" in path.name, (2, 3))
        plain = made("mjpeg.avi", len(reference))
        assert np.array_equal(Clip(len(reference), start="center", short="raise")(path), reference)
        for seed, clip in enumerate([*SAMPLERS, *SAMPLERS, Clip(16, stride=4, start="random")]):
            assert np.array_equal(clip(path, seed), reference[numbers_in(clip(plain, seed))])
