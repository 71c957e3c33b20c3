"""Opens a video's file with PyAV, and refuses what is not a whole one."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
from collections.abc import Iterator
from typing import Any, BinaryIO

import av

from stoker._errors import UndecodableError
from stoker._lookalikes import lookalike

# Other formats of FFmpeg's, such as playlists, would open the files and URLs that they name.
_FORMATS = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"}
_BUFFER_BYTES = 256 << 10
_HEAD_BYTES = 128
_MOST_BOXES, _LARGEST_BOX = 16, 2**38
_MATROSKA, _SEGMENT = b"\x1a\x45\xdf\xa3", b"\x18\x53\x80\x67"
# What a writer that could not seek back leaves in place of an AVI's size.
_UNKNOWN_RIFF_SIZE = 2**32 - 1


class _Nameless:
    """FFmpeg is to go by a file's contents alone."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.tell = file.read, file.tell
        self._file = file

    def seek(self, offset: int, whence: int) -> int:
        # A damaged index may point anywhere, and that is no failure of storage.
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError, OverflowError):
            return -1


def box_at(file: BinaryIO, place: int) -> tuple[int, bytes, bytes]:
    """Of MP4: its length, its name and its head."""
    file.seek(place)
    head = file.read(16)
    length = int.from_bytes(head[:4])
    return int.from_bytes(head[8:]) if length == 1 else length, head[4:8], head


def _mp4_size(file: BinaryIO) -> int:
    """Where its last box of data or tables ends. Some cameras put other things after the boxes."""
    start = end = 0
    for _ in range(_MOST_BOXES):
        size, name, _ = box_at(file, start)
        if not 8 <= size < _LARGEST_BOX:
            break
        start += size
        end = start if name in (b"moov", b"mdat", b"moof") else end
    return end


def _declared_size(file: BinaryIO) -> int:
    """What a file says of itself, or 0."""
    file.seek(0)
    head = file.read(_HEAD_BYTES)
    if head[4:8] == b"ftyp":
        return _mp4_size(file)
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return 0 if size == _UNKNOWN_RIFF_SIZE else size
    if not head.startswith(_MATROSKA) or not (rest := head.partition(_SEGMENT)[2]):
        return 0
    # The first bit that is set tells the number's length. All ones mean that it is unknown.
    length = 9 - rest[0].bit_length()
    ones = 2 ** (7 * length) - 1
    size = int.from_bytes(rest[:length]) & ones
    return 0 if size == ones else len(head) - len(rest) + length + size


def _refuse_truncated(needed: int, size: int) -> None:
    if needed > size:
        raise UndecodableError(f"the video is truncated: it has {size} of at least {needed} bytes")


def _open(file: BinaryIO, limit: dict[str, str], probe: bool) -> Any:
    file.seek(0)
    try:
        return av.open(
            _Nameless(file),
            "r",
            container_options=_FORMATS if probe else {**_FORMATS, "codec_whitelist": "none"},
            options=limit,
            buffer_size=_BUFFER_BYTES,
            metadata_errors="ignore",
        )
    except av.FFmpegError as error:
        file.seek(0)
        if meaning := lookalike(file.read(_HEAD_BYTES)):
            raise UndecodableError(f"the file is not a video: it looks like {meaning}") from None
        cause = f"not a whole MP4, MOV, WebM, MKV or AVI file: {error.strerror}"
        raise UndecodableError(cause) from None


def _moves(file: BinaryIO, stream: Any, limit: dict[str, str]) -> bool:
    """Whether it has several frames. Matroska and fragments do not say, so it is read apart."""
    if stream.frames > 1:
        return True
    position = file.tell()
    with (
        _open(file, limit, False) as container,
        contextlib.closing(container.demux(container.streams[stream.index])) as packets,
    ):
        found = list(itertools.islice((True for packet in packets if packet.size), 2))
    file.seek(position)
    return len(found) > 1


def _choose_stream(file: BinaryIO, container: Any, limit: dict[str, str]) -> Any:
    """FFmpeg's choice, unless that is a cover, which need not be marked as one."""
    cover, best = av.stream.Disposition.attached_pic, container.streams.best("video")
    streams = [each for each in container.streams.video if not each.disposition & cover]
    if not streams:
        raise UndecodableError("the file holds no video")
    if len(streams) == 1:
        return streams[0]
    streams.sort(key=lambda each: each is not best)
    return next((each for each in streams if _moves(file, each, limit)), streams[0])


def _prepare(stream: Any, size: int, max_pixels: int) -> None:
    if (codec := stream.codec_context) is None:
        raise UndecodableError("PyAV has no decoder for the video's codec")
    if codec.width * codec.height > max_pixels:
        raise UndecodableError(
            f"the video has {codec.width}x{codec.height} pixels, and max_pixels={max_pixels}"
        )
    if count := len(stream.index_entries):
        last = stream.index_entries[count - 1]
        _refuse_truncated(last.pos + last.size, size)
    for other in stream.container.streams:
        if other is not stream:
            other.discard = av.stream.Discard.all
    codec.thread_count = 1


@contextlib.contextmanager
def open_stream(file: BinaryIO, max_pixels: int, probe: bool = True) -> Iterator[Any]:
    """The file's main video stream, at its beginning. Without `probe`, no frame is decoded to learn
    about it, and it has only what the container says."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise UndecodableError("the video file is empty")
    _refuse_truncated(_declared_size(file), size)
    limit = {"max_pixels": str(min(max_pixels, 2**31 - 1))}
    with _open(file, limit, probe) as container:
        stream = _choose_stream(file, container, limit)
        _prepare(stream, size, max_pixels)
        # Without this, decoders pass over what they cannot decode. That of H.264 marks the frame,
        # and would take the references that a seek leaves behind for damage.
        codec = stream.codec_context
        codec.options = limit if codec.name == "h264" else {**limit, "err_detect": "explode"}
        yield stream


def open_file(video: str | bytes) -> BinaryIO:
    """Takes a path, or a file's contents."""
    if isinstance(video, bytes):
        return io.BytesIO(video)
    # Without O_NONBLOCK, opening a pipe that has a video's name would hang.
    return open(video, "rb", 0, opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK))
