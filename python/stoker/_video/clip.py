"""Which frames of a video make a clip."""

from __future__ import annotations

import os
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from stoker._arguments import number, one_of, whole
from stoker._errors import UndecodableError
from stoker._source import Indices

MOST_FRAMES = 2**16
# Matroska rounds times to milliseconds, so a frame may seem to begin this much too late.
_ROUNDING_SECONDS = 0.001 + 1e-9
# Sets a clip's draws apart from those of a callable's `rng`.
_DRAWS = 2

File = bytes | bytearray | memoryview | str | os.PathLike[str]
Times = NDArray[np.float64]


@dataclass(frozen=True)
class Clip:
    """For a loader's `clip`: so many `frames`, `stride` frames apart or at `fps` a second.
    `stride="whole"` spreads them over the whole video. See docs/video.md."""

    frames: int
    _: KW_ONLY
    start: Literal["random", "center", "even"]
    stride: int | Literal["whole"] | None = None
    fps: float | None = None
    count: int | None = None
    short: Literal["hold", "loop", "raise"] = "hold"

    def __post_init__(self) -> None:
        object.__setattr__(self, "frames", whole("frames", self.frames, 1, MOST_FRAMES))
        one_of("start", self.start, ("random", "center", "even"))
        one_of("short", self.short, ("hold", "loop", "raise"))
        if self.stride is not None and self.fps is not None:
            raise ValueError("stride= and fps= both say how far apart the frames are; give one")
        if isinstance(self.stride, str):
            one_of("stride", self.stride, ("whole",))
        elif self.stride is not None:
            object.__setattr__(self, "stride", whole("stride", self.stride, 1, 2**31))
        if self.fps is not None:
            object.__setattr__(self, "fps", number("fps", self.fps, 1e-6, 1e6))
        if self.count is not None:
            most = MOST_FRAMES // self.frames
            object.__setattr__(self, "count", whole("count", self.count, 1, most))
        if self.start == "even" and self.count is None:
            raise ValueError('start="even" spaces several clips evenly; say how many with count=')
        if self.start == "center" and (self.count or 1) > 1:
            raise ValueError('clips that all start at the centre would be alike; use start="even"')

    def __call__(self, video: File, seed: int | None = None) -> NDArray[Any]:
        """The clip of one file, given as its bytes or its path, as TCHW. Without a seed, it is
        drawn afresh inside a loader's callable or a PyTorch dataset, and elsewhere as with 0."""
        # The decoder is built on recipes, which hold clips.
        from stoker._decode import decode_clip

        return decode_clip(video, self, seed)

    @property
    def _axes(self) -> tuple[int, ...]:
        """Those before a frame's."""
        return (self.frames,) if self.count is None else (self.count, self.frames)

    def _choose(self, times: Times, key: int) -> Indices:
        """The frames' numbers, given when each frame of the video begins and the last one ends."""
        rng = np.random.default_rng([key, _DRAWS])
        total = len(times) - 1
        if self.stride == "whole":
            return self._spread(total, rng)
        if self.fps is None:
            step, times, slack = float(self.stride or 1), np.arange(total + 1.0), 0.0
        else:
            lengths = np.diff(times)
            shortest = float(lengths.min(where=lengths > 0, initial=np.inf))
            step, slack = 1 / self.fps, min(_ROUNDING_SECONDS, shortest / 2)
        offsets = np.arange(self.frames) * step + slack
        starts = int(np.searchsorted(times[:-1] + offsets[-1], times[-1]))
        if not starts:
            self._accept_short(times)
        moments = times[self._starts(max(starts, 1), rng), None] + offsets
        if self.short == "loop":
            moments = times[0] + (moments - times[0]) % (times[-1] - times[0])
        chosen: Indices = np.searchsorted(times[:-1], moments.ravel(), side="right") - 1
        return chosen

    def _starts(self, choices: int, rng: np.random.Generator) -> Indices:
        count = self.count or 1
        if self.start == "random":
            return rng.integers(choices, size=count)
        if count == 1:
            return np.array([(choices - 1) // 2])
        return np.arange(count) * (choices - 1) // (count - 1)

    def _spread(self, total: int, rng: np.random.Generator) -> Indices:
        """A frame from each of `frames` equal parts of the video."""
        if total < self.frames:
            self._accept_short(np.arange(total + 1.0))
        count = self.count or 1
        if self.start == "random":
            within = rng.integers(total, size=(count, self.frames))
        else:
            within = (2 * np.arange(count)[:, None] + 1) * total // (2 * count)
        chosen: Indices = (np.arange(self.frames) * total + within).ravel() // self.frames
        return chosen

    def _accept_short(self, times: Times) -> None:
        if self.short == "raise":
            unit = "frames" if self.fps is None else "seconds"
            raise UndecodableError(f"its {times[-1] - times[0]:g} {unit} are too few for {self!r}")


class Check(Clip):
    """The first frame, which is given only once all of them have been decoded."""

    def __init__(self) -> None:
        super().__init__(1, start="center")

    def _choose(self, times: Times, key: int) -> Indices:
        return np.zeros(1, np.int64)
