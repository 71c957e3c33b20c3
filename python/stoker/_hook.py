"""What workers call Python for: users' callables, and the formats that Pillow decodes."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stoker._pixels import WORKING_DTYPES, images_of, interleaved
from stoker._recipe import MODES, PythonStep

if TYPE_CHECKING:
    from stoker._core import Value

# Dense pixels, height, width, channels, dtype and channels first; or the number of a failure.
Reply = tuple[NDArray[Any], int, int, int, int, bool] | int
_ABANDONED = -1


class PythonWork:
    """An engine's callables, and the exceptions that its hook has caught."""

    def __init__(self, callables: Sequence[PythonStep]) -> None:
        self.callables = callables
        self.failures: dict[int, BaseException] = {}
        self._numbers = itertools.count()

    def keep(self, failure: BaseException) -> int:
        number = next(self._numbers) % 2**31
        self.failures[number] = failure
        return number


def _reply(image: NDArray[Any], channels_first: bool) -> Reply:
    height, width, channels = image.shape
    dtype = WORKING_DTYPES.index(image.dtype)
    return np.ascontiguousarray(image), height, width, channels, dtype, channels_first


class Hook:
    """The garbage collector cannot see through an engine, and a callable may refer to its own
    loader. So the engine holds only this, and this holds the work weakly."""

    def __init__(self, work: PythonWork) -> None:
        self._work = weakref.ref(work)

    def decode(self, encoded: bytes, mode: int, exif: int, max_pixels: int) -> Reply:
        if (work := self._work()) is None:
            return _ABANDONED
        try:
            from stoker._pillow import decode_with_pillow

            return _reply(decode_with_pillow(encoded, MODES[mode], bool(exif), max_pixels), False)
        except BaseException as failure:
            return work.keep(failure)

    def transform(self, index: int, key: int, value: Value) -> Reply:
        if (work := self._work()) is None:
            return _ABANDONED
        try:
            channels_first = bool(value[5])
            image = np.ascontiguousarray(images_of(value, 1)[0])
            result = work.callables[index](image, channels_first, key)
            return _reply(*interleaved(result, channels_first))
        except BaseException as failure:
            return work.keep(failure)
