"""Takes clips from videos, for the hook. Several workers use one reader at once."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Hashable, Iterator
from typing import Any, BinaryIO

import av
import numpy as np

from stoker import _core
from stoker._errors import UndecodableError, UnreadableError
from stoker._hook import Frame
from stoker._source import Indices
from stoker._video import counting, seeking, timeline
from stoker._video.clip import Check, Clip
from stoker._video.container import open_file, open_stream
from stoker._video.seeking import Numbered
from stoker._video.timeline import Timeline

# Finding a timeline again costs little beside a clip, unless it is long or had to be counted.
_FEWEST_FRAMES_KEPT = 1000
_MOST_BYTES_KEPT = 256 << 20
_ENTRY_BYTES = 512
_LARGEST_ALLOCATION = 2**31 - 1
# Is kept for a video whose packets do not say which frames they are.
_UNPLAIN = Timeline(np.zeros(0))

# EXIF's orientations, by the signs of the upper left 2x2 of a display matrix.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def _orientation(frame: Any) -> int:
    found = frame.side_data.get("DISPLAYMATRIX")
    if found is None:
        return 1
    signs = np.sign(np.frombuffer(found, np.int32)[[0, 1, 3, 4]])
    return _ORIENTATIONS.get(tuple(signs.tolist()), 1)


def _identity(video: str | bytes, file: BinaryIO) -> Hashable:
    if isinstance(video, bytes):
        return len(video), _core.checksum(video)
    status = os.fstat(file.fileno())
    return video, status.st_ino, status.st_size, status.st_mtime_ns


def _has_room() -> bool:
    """FFmpeg also reports an absurd size or count in a file as a lack of memory. That is what it
    means if the most that it ever asks for can be had. The pages are never touched."""
    try:
        np.empty(_LARGEST_ALLOCATION, np.uint8)
    except MemoryError:
        return False
    return True


def _as_declared(stream: Any, found: Iterator[Numbered]) -> Iterator[Numbered]:
    """Frames of another size than the container says need not have the video's first size."""
    declared = stream.codec_context.width, stream.codec_context.height
    for number, frame in found:
        if all(declared) and (frame.width, frame.height) != declared:
            raise seeking.MisledError
        yield number, frame


def _converted(found: Iterator[Numbered], numbers: Indices) -> Iterator[Frame | None]:
    """Frames of another size than the first are scaled to that."""
    converter, orientation = av.video.reformatter.VideoReformatter(), 0
    width = height = 0
    for number, frame in found:
        width, height = width or frame.width, height or frame.height
        if number is None or not (positions := np.flatnonzero(numbers == number).tolist()):
            yield None
            continue
        try:
            rgb = converter.reformat(frame, width, height, "rgb24", threads=1)
        except av.FFmpegError as error:
            if error.errno != errno.ENOTSUP:
                raise
            raise UndecodableError("FFmpeg cannot convert the video's colours to RGB") from None
        orientation = orientation or _orientation(frame)
        plane = rgb.planes[0]
        for position in positions:
            yield plane, plane.line_size, height, width, orientation, position


class Reader:
    def __init__(self, clip: Clip, max_pixels: int) -> None:
        self._clip = clip
        self._max_pixels = max_pixels
        # The first to come stay. Threads that race may each add one too many.
        self._timelines: dict[Hashable, Timeline] = {}
        self._kept_bytes = 0

    def __call__(self, video: str | bytes, key: int) -> Iterator[Frame | None]:
        """Takes a path or a file's contents."""
        try:
            with open_file(video) as file:
                yield from self._read(video, file, key)
        except av.FFmpegError as error:
            if isinstance(error, MemoryError) and not _has_room():
                raise
            cause = "it names an absurd size" if isinstance(error, MemoryError) else error.strerror
            raise UndecodableError(f"the video is damaged: {cause}") from None
        except OSError as error:
            raise UnreadableError(*error.args) from None

    def _read(self, video: str | bytes, file: BinaryIO, key: int) -> Iterator[Frame | None]:
        identity = _identity(video, file)
        try:
            if checking := isinstance(self._clip, Check):
                with open_stream(file, self._max_pixels) as stream:
                    yield from timeline.scan(file, stream)
            # Each way is slower than the one before it, and assumes less.
            for probe in () if checking else (False, True):
                with contextlib.suppress(seeking.MisledError, av.FFmpegError):
                    return (yield from self._seek(file, identity, key, probe))
            yield from self._count(file, identity, key)
        finally:
            # Whatever seems to be wrong with a file that is being written is no fault of its data.
            if isinstance(video, str) and _identity(video, file) != identity:
                raise OSError("the file changed while it was being read")

    def _seek(
        self, file: BinaryIO, identity: Hashable, key: int, probe: bool
    ) -> Iterator[Frame | None]:
        # Each way keeps its own timelines, so that no clip depends on those before it.
        identity = identity, probe
        if (known := self._timelines.get(identity)) is _UNPLAIN:
            raise seeking.MisledError
        with open_stream(file, self._max_pixels, probe) as stream:
            known = known or (yield from timeline.scan(file, stream))
            if known is None:
                self._keep(identity, _UNPLAIN)
                raise seeking.MisledError
            if len(known.times) > _FEWEST_FRAMES_KEPT:
                self._keep(identity, known)
            numbers = self._clip._choose(known.times, key)
            if probe or known.may_resize:
                # The video's first frame sets the size.
                found = seeking.by_seeking(stream, known, np.union1d(numbers, [0]))
            else:
                found = _as_declared(stream, seeking.by_seeking(stream, known, np.unique(numbers)))
            yield from _converted(found, numbers)

    def _count(self, file: BinaryIO, identity: Hashable, key: int) -> Iterator[Frame | None]:
        identity = identity, "counted"
        if (known := self._timelines.get(identity)) is None:
            with open_stream(file, self._max_pixels) as stream:
                known = yield from counting.count(stream)
            self._keep(identity, known)
        numbers = self._clip._choose(known.times, key)
        with open_stream(file, self._max_pixels) as stream:
            yield from _converted(counting.by_counting(stream, np.unique(numbers)), numbers)

    def _keep(self, identity: Hashable, found: Timeline) -> None:
        if identity not in self._timelines and self._kept_bytes < _MOST_BYTES_KEPT:
            self._timelines[identity] = found
            self._kept_bytes += found.nbytes + _ENTRY_BYTES
