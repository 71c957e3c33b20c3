"""Videos whose settings or size change: a frame is the same from wherever a clip reaches it."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest

from stoker import Clip
from videos import HEIGHT, WIDTH, count_decoded, every_frame, numbered_frame

PART = 12
ENCODERS = {"h264": "libx264", "hevc": "libx265", "vp8": "libvpx", "vp9": "libvpx-vp9"}
X265 = "log-level=none:pools=none:frame-threads=1:bframes=0:info=0:keyint=4"
SMALL, TAGGED = {"width": 64, "height": 48}, {"colorspace": 1, "color_range": 2}


def part(codec, first, once, options=None, **attributes):
    """Its packets. With `once`, only the first has the headers, and otherwise each keyframe."""
    encoder = av.CodecContext.create(ENCODERS.get(codec, codec), "w")
    pixels = {"mjpeg": "yuvj420p", "png": "rgb24"}.get(codec, "yuv420p")
    usual = {"width": WIDTH, "height": HEIGHT, "pix_fmt": pixels, "thread_count": 1}
    for name, value in {**usual, "time_base": Fraction(1, 25), **attributes}.items():
        setattr(encoder, name, value)
    encoder.options = {"g": "4", "bf": "0", "cpu-used": "8", "x265-params": X265, **(options or {})}
    if once:
        encoder.flags |= av.codec.context.Flags.global_header
    packets = []
    for number in range(first, first + PART):
        frame = av.VideoFrame.from_ndarray(numbered_frame(number), "rgb24")
        frame = frame.reformat(encoder.width, encoder.height, pixels)
        frame.pts = number
        packets += encoder.encode(frame)
    packets += encoder.encode()
    if once:
        packets[0] = av.Packet(encoder.extradata + bytes(packets[0]))
        packets[0].pts, packets[0].dts, packets[0].is_keyframe = first, first, True
    return packets


def joined(codec, container, *parts, once=False):
    """The container says that the video has the usual size."""
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_mux_stream(codec, rate=25, width=WIDTH, height=HEIGHT)
        for place, settings in enumerate(parts):
            for packet in part(codec, place * PART, once, **settings):
                packet.stream, packet.time_base, packet.duration = stream, Fraction(1, 25), 1
                output.mux(packet)
    return file.getvalue()


def assert_exact_from_anywhere(video):
    reference = every_frame(video)
    total = len(reference)
    for seed in range(10):
        clip = Clip(1 + seed % 2, stride=13, start="random")
        assert np.array_equal(
            clip(video, seed), reference[clip._choose(np.arange(total + 1), seed)]
        )


@pytest.mark.parametrize("container", ["mp4", "matroska", "avi"])
@pytest.mark.parametrize(
    ("codec", "one", "other"),
    [
        ("h264", {"crf": "18", "coder": "vlc"}, {"crf": "28", "coder": "vlc"}),
        ("h264", {}, {"x264-params": "chroma-qp-offset=8:colormatrix=bt709"}),
        ("hevc", {}, {"x265-params": X265 + ":cbqpoffs=8"}),
        ("hevc", {}, {"x265-params": X265 + ":colormatrix=bt709"}),
        ("mpeg4", {}, {"mpeg_quant": "1"}),
    ],
)
def test_headers_that_come_once(codec, one, other, container):
    if (codec, container) == ("hevc", "avi"):
        container = "mov"
    parts = [{"options": options} for options in (one, other, one)]
    assert_exact_from_anywhere(joined(codec, container, *parts, once=True))


@pytest.mark.parametrize("parts", [(TAGGED, {}), ({}, TAGGED, {})])
@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_colours_that_change(codec, parts):
    assert_exact_from_anywhere(joined(codec, "mp4", *parts))


@pytest.mark.parametrize("parts", [(SMALL, {}), ({}, SMALL), (SMALL, SMALL)])
@pytest.mark.parametrize("codec", ["h264", "hevc", "vp8", "vp9", "mpeg4", "mjpeg", "png"])
def test_the_size_is_the_first_frames_whatever_the_container_says(codec, parts):
    assert_exact_from_anywhere(joined(codec, "mov" if codec == "png" else "matroska", *parts))


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("codec", ["h264", "hevc", "mpeg4", "mpeg2video", "mjpeg"])
def test_headers_that_are_only_repeated_cost_no_frame(codec, container, monkeypatch):
    video, decoded = joined(codec, container, {}, {}), count_decoded(monkeypatch)
    Clip(1, start="center")(video)
    assert len(decoded) <= 4 + 4  # a group, and a look ahead


def test_a_change_of_settings_costs_only_its_keyframe(monkeypatch):
    video = joined("h264", "mp4", {}, TAGGED, {}, {}, {}, once=True)
    decoded = count_decoded(monkeypatch)
    Clip(1, start="center")(video)
    assert len(decoded) < 2 * PART
