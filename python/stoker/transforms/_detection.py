"""Transforms for images with boxes."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from stoker._arguments import as_sequence, bounds, number, whole
from stoker._fill import Fill, FillArgument
from stoker._program import Program
from stoker.transforms._base import Sometimes, Transform
from stoker.transforms._counterparts import COUNTERPARTS, stands_for_torchvision
from stoker.transforms._tensor import ToPureTensor

MOST_TRIALS = 10_000  # as in transform/random_iou_crop.c


@stands_for_torchvision(
    "min_scale", "max_scale", "min_aspect_ratio", "max_aspect_ratio", "options", "trials"
)
class RandomIoUCrop(Transform):
    """A random part that overlaps some box by at least one of `sampler_options`, where 1 leaves
    the image whole. Boxes whose centres it leaves out are dropped."""

    def __init__(
        self,
        min_scale: float = 0.3,
        max_scale: float = 1.0,
        min_aspect_ratio: float = 0.5,
        max_aspect_ratio: float = 2.0,
        sampler_options: Sequence[float] | None = None,
        trials: int = 40,
    ) -> None:
        self.min_scale = number("min_scale", min_scale, 0, 1)
        self.max_scale = number("max_scale", max_scale, self.min_scale, 1)
        self.min_aspect_ratio = number("min_aspect_ratio", min_aspect_ratio, sys.float_info.min)
        self.max_aspect_ratio = number("max_aspect_ratio", max_aspect_ratio, self.min_aspect_ratio)
        options = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1) if sampler_options is None else sampler_options
        self.sampler_options = [number("sampler_options", each, 0) for each in as_sequence(options)]
        if not self.sampler_options:
            raise ValueError(f"sampler_options must hold a number, unlike {sampler_options!r}")
        self.trials = whole("trials", trials, 1, MOST_TRIALS)

    def _emit(self, program: Program) -> None:
        limits = self.min_scale, self.max_scale, self.min_aspect_ratio, self.max_aspect_ratio
        program.add_move(
            "random_iou_crop", *limits, self.trials, *self.sampler_options, size="varied"
        )
        program.needs_boxes = True


@stands_for_torchvision("fill", "side_range", "p")
class RandomZoomOut(Sometimes):
    """Puts the image at a random place on a canvas whose sides are `side_range` times its own."""

    def __init__(
        self, fill: FillArgument = 0, side_range: Sequence[float] = (1.0, 4.0), p: float = 0.5
    ) -> None:
        self.fill = Fill(fill)
        self.side_range = bounds("side_range", side_range, 1)
        super().__init__(p)

    def _emit_applied(self, program: Program) -> None:
        program.add_move("zoom_out", *self.side_range, fill=self.fill, size="varied")


class SanitizeBoundingBoxes(Transform):
    """Drops the boxes that are smaller than this here, in pixels. Empty ones always are."""

    def __init__(self, min_size: float = 1.0, min_area: float = 1.0) -> None:
        self.min_size = number("min_size", min_size, 0)
        self.min_area = number("min_area", min_area, 0)
        self._labels: set[str] = set()

    def _emit(self, program: Program) -> None:
        program.add("drop_boxes", self.min_size, self.min_area)
        program.box_labels |= self._labels


class _KeyRecorder:
    """Stands for a sample and all that it holds, to learn which keys a function looks up."""

    def __init__(self) -> None:
        self.seen: set[str] = set()

    def __getitem__(self, key: Any) -> _KeyRecorder:
        if isinstance(key, str):
            self.seen.add(key)
        return self

    def __iter__(self) -> Iterator[_KeyRecorder]:
        """As (image, target). Python would otherwise index it for ever."""
        return iter((self, self))

    def get(self, key: Any, default: Any = None) -> _KeyRecorder:
        return self[key]


def _sanitizer_for(given: Any) -> SanitizeBoundingBoxes:
    native = SanitizeBoundingBoxes(given.min_size, given.min_area)
    if callable(given.labels_getter):
        sample = _KeyRecorder()
        # One that needs real values still leaves the loader's own check of the fields' lengths.
        with contextlib.suppress(Exception):
            given.labels_getter(sample)
        native._labels = sample.seen
    return native


COUNTERPARTS["SanitizeBoundingBoxes"] = _sanitizer_for


class ConvertBoundingBoxFormat(Transform):
    """Stands for torchvision's, where the boxes already have its format."""

    def __init__(self, given: Any) -> None:
        self.format = getattr(given.format, "value", given.format).lower()

    def _emit(self, program: Program) -> None:
        program.box_format = self.format


COUNTERPARTS["ConvertBoundingBoxFormat"] = ConvertBoundingBoxFormat
# Boxes are always clipped to the image.
COUNTERPARTS["ClampBoundingBoxes"] = lambda given: ToPureTensor()
