"""What workers call Python for: users' callables, the formats that Pillow decodes, video,
and targets that are stored as JSON or NumPy files."""

from __future__ import annotations

import contextlib
import itertools
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import UndecodableError
from stoker._forking import fork_gate
from stoker._pixels import CORE_DTYPES, images_of, interleaved
from stoker._program import PythonStep
from stoker._recipe import MODES
from stoker._torch_seed import seed_from_torch

if TYPE_CHECKING:
    from stoker._core import Value

# Dense pixels, height, width, channels, dtype and channels first; or the number of a failure.
Reply = tuple[NDArray[Any], int, int, int, int, bool] | int
# RGB rows, their stride in bytes, height, width, EXIF's orientation and the place in a clip.
Frame = tuple[Any, int, int, int, int, int]
# Takes a path or a file's contents, and a key. It gives None now and then, in case it is to stop.
ClipReader = Callable[[str | bytes, int], Iterator[Frame | None]]
_ABANDONED = -1


class _Step(threading.local):
    """The Python step that this thread is in."""

    keys: Iterator[int] | None = None


_step = _Step()


def _keys_from(key: int) -> Iterator[int]:
    # The second word sets these apart from the draws of the step's own `rng`.
    rng = np.random.default_rng([key, 1])
    while True:
        yield int(rng.integers(2**63))


@contextlib.contextmanager
def seeding_from(key: int) -> Iterator[None]:
    """Surrounds the call of a user's callable."""
    outer, _step.keys = _step.keys, _keys_from(key)
    try:
        yield
    finally:
        _step.keys = outer


def default_seed() -> int | None:
    """For a transform called without one. Inside a callable or a PyTorch dataset there is one,
    new each time."""
    return next(_step.keys) if _step.keys else seed_from_torch()


class PythonWork:
    """An engine's callables, and the exceptions that its hook has caught."""

    def __init__(
        self,
        callables: Sequence[PythonStep],
        parsers: Mapping[int, Callable[[bytes], NDArray[Any]]],
        clips: Mapping[int, ClipReader],
    ) -> None:
        self.callables = callables
        self.parsers = parsers  # by field
        self.clips = clips  # likewise
        self.failures: dict[int, BaseException] = {}
        self._numbers = itertools.count()

    def keep(self, failure: BaseException) -> int:
        number = next(self._numbers) % 2**31
        self.failures[number] = failure
        return number


def _reply(image: NDArray[Any], channels_first: bool) -> Reply:
    height, width, channels = image.shape
    dtype = CORE_DTYPES[image.dtype]
    return np.ascontiguousarray(image), height, width, channels, dtype, channels_first


class Hook:
    """The garbage collector cannot see through an engine, and a callable may refer to its own
    loader. So the engine holds only this, and this holds the work weakly."""

    def __init__(self, work: PythonWork) -> None:
        self._work = weakref.ref(work)

    def decode(
        self, encoded: bytes, mode: int, exif: int, max_pixels: int, as_mask: bool, as_pillow: bool
    ) -> Reply:
        if (work := self._work()) is None:
            return _ABANDONED
        try:
            with fork_gate:
                from stoker._pillow import decode_with_pillow

                pixels = decode_with_pillow(
                    encoded, MODES[mode], bool(exif), max_pixels, as_mask, as_pillow
                )
            return _reply(pixels, False)
        except BaseException as failure:
            return work.keep(failure)

    def parse(self, field: int, raw: bytes) -> Reply:
        if (work := self._work()) is None:
            return _ABANDONED
        try:
            return _reply(work.parsers[field](raw), False)
        except BaseException as failure:
            damaged = isinstance(failure, Exception) and not isinstance(failure, MemoryError)
            return work.keep(UndecodableError(str(failure)) if damaged else failure)

    def clip(self, field: int, key: int, video: str | bytes) -> Iterator[Frame | int | None]:
        if (work := self._work()) is None:
            yield _ABANDONED
            return
        try:
            yield from work.clips[field](video, key)
        except Exception as failure:
            yield work.keep(failure)

    def transform(self, index: int, key: int, value: Value) -> Reply:
        if (work := self._work()) is None:
            return _ABANDONED
        try:
            channels_first = bool(value[5])
            image = np.ascontiguousarray(images_of(value, 1)[0])
            with seeding_from(key):
                result = work.callables[index](image, channels_first, key)
            return _reply(*interleaved(result, channels_first))
        except BaseException as failure:
            return work.keep(failure)
