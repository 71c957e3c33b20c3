"""Videos whose frames show their own number, and a sequential decode as the reference."""

import io
from fractions import Fraction

import av
import numpy as np

WIDTH, HEIGHT, BITS = 96, 64, 12
_BAR = WIDTH // BITS
_H264 = {"x264-params": "keyint=12:min-keyint=12:scenecut=0:bframes=3:b-adapt=0:threads=1"}
_X265 = "keyint=12:min-keyint=12:bframes=3:b-adapt=0:log-level=none:pools=none:frame-threads=1"
_VPX = {"g": "12", "cpu-used": "8", "b": "300k"}

# The container, the encoder and its options.
KINDS = {
    "h264.mp4": ("mp4", "libx264", _H264),
    "h264.mkv": ("matroska", "libx264", _H264),
    "h264.avi": ("avi", "libx264", _H264),
    "open-gop.mp4": ("mp4", "libx264", {"x264-params": _H264["x264-params"] + ":open-gop=1"}),
    "refresh.mp4": ("mp4", "libx264", {"x264-params": "keyint=12:intra-refresh=1:threads=1"}),
    "hevc.mp4": ("mp4", "libx265", {"x265-params": _X265}),
    "layers.mkv": ("matroska", "libx265", {"x265-params": _X265 + ":temporal-layers=3"}),
    "vp8.webm": ("webm", "libvpx", _VPX),
    "vp9.webm": ("webm", "libvpx-vp9", _VPX),
    "mpeg4.avi": ("avi", "mpeg4", {"g": "12", "b": "400k"}),
    "mpeg4-b.avi": ("avi", "mpeg4", {"g": "12", "b": "400k", "bf": "2"}),
    "mpeg4-b.mov": ("mov", "mpeg4", {"g": "12", "b": "400k", "bf": "2"}),
    "mjpeg.avi": ("avi", "mjpeg", {"b": "900k", "color_range": "pc"}),
}

# Older codecs, whose decoders do not report a missing reference either.
LEGACY_KINDS = {
    f"{codec}.avi": ("avi", codec, {"g": "12", "b": "400k"})
    for codec in ("msmpeg4", "wmv2", "h263p", "flv")
}


def numbered_frame(number):
    """Its upper half has a bar for each bit, and its lower half a pattern that moves."""
    rows, columns = np.mgrid[:HEIGHT, :WIDTH]
    frame = np.stack([(columns + 3 * number) * 5, rows * 4 + number, rows * columns // 9], axis=2)
    frame[: HEIGHT // 2] = ((number >> columns[: HEIGHT // 2] // _BAR) % 2 * 255)[..., None]
    return frame.astype(np.uint8)


def numbers_in(clip):
    """Of frames whose axes end in CHW."""
    bits = np.asarray(clip)[..., 0, HEIGHT // 4, _BAR // 2 :: _BAR] > 127
    return (bits @ (1 << np.arange(BITS))).tolist()


def encode(
    kind, frames=40, *, first=0, milliseconds=None, rate=25, prepare=None, muxing=None, x264=""
):
    """`frames` is a count or RGB arrays, and `milliseconds` says when each begins."""
    container, codec, options = (KINDS | LEGACY_KINDS)[kind]
    options = {"x264-params": f"{options['x264-params']}:{x264}"} if x264 else options
    if isinstance(frames, int):
        frames = map(numbered_frame, range(first, first + frames))
    frames, file = list(frames), io.BytesIO()
    with av.open(file, "w", container, options=muxing) as output:
        stream = output.add_stream(codec, rate, options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuv420p"
        stream.codec_context.thread_count = 1
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = number if milliseconds is None else milliseconds[number]
            output.mux(stream.encode(frame))
        output.mux(stream.encode())
    return file.getvalue()


def remux(video, container, change, muxing=None):
    """`change` takes the list of packets, and gives those to keep."""
    file = io.BytesIO()
    with av.open(io.BytesIO(video)) as given, av.open(file, "w", container, options=muxing) as made:
        stream = made.add_stream_from_template(given.streams.video[0])
        for packet in change([each for each in given.demux(video=0) if each.size]):
            packet.stream = stream
            made.mux(packet)
    return file.getvalue()


def every_frame(video):
    """As TCHW, as stored, and at the first one's size."""
    with av.open(io.BytesIO(video)) as container:
        container.streams.video[0].thread_count = 1
        frames = list(container.decode(video=0))
    form = {"width": frames[0].width, "height": frames[0].height, "format": "rgb24"}
    return np.stack([each.to_ndarray(**form, threads=1) for each in frames]).transpose(0, 3, 1, 2)


def count_decoded(monkeypatch):
    """A list that grows with each frame that comes out of the decoder."""
    from stoker._video import counting, seeking

    frames = []

    def noting(decode):
        return lambda *arguments: (frames.append(0) or each for each in decode(*arguments))

    for module, name in (seeking, "_decode"), (counting, "every_frame"):
        monkeypatch.setattr(module, name, noting(getattr(module, name)))
    return frames
