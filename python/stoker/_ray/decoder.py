"""The engine of one task or actor."""

from __future__ import annotations

import os
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._engine import ITEM, Engine, Loaded
from stoker._errors import BadSampleError
from stoker._fields import Field
from stoker._followers import ViewField
from stoker._ray.images import Images
from stoker._recipe import Recipe
from stoker._source import Column

# The batch being made, and the one that Ray is still writing to its store.
_SPARE_BATCHES = 2

# Ray may call from several threads, and an engine names a failure on the thread that waits for it.
_current = threading.local()


class Seeding(NamedTuple):
    seed: int
    epoch: int


def _name_sample(sample: int, field: str) -> str:
    images: Images = _current.images
    return images.name(images.rows[sample])


def _keys(images: Images, seeding: Seeding | None) -> Sequence[int] | NDArray[np.uint64]:
    """Ray's rows have no position that lasts, so a row's seeded draws follow from what it holds.
    Seeded results rely on this arithmetic."""
    if seeding is None:
        return np.frombuffer(os.urandom(8 * len(images.values)), np.uint64)
    of_epoch = _core.checksum(seeding.epoch.to_bytes(8, "little"), seeding.seed)
    return [
        _core.checksum(value, _core.checksum(key, of_epoch))
        for value, key in zip(images.values, images.keys(), strict=True)
    ]


def _items(images: Images, seeding: Seeding | None) -> NDArray[np.void]:
    items = np.zeros(len(images.values), ITEM)
    items["sample"] = np.arange(len(items))
    items["key"] = _keys(images, seeding)
    return items


class Decoder:
    def __init__(self, views: Sequence[Recipe], threads: int, max_bytes: int) -> None:
        self._views = views
        self._threads = threads
        self._max_bytes = max_bytes
        self._engine: Engine | None = None

    def run(self, images: Images, count: int, seeding: Seeding | None) -> Loaded:
        """Each view of the good rows among `count`, and the failures by their row."""
        absent = np.setdiff1d(np.arange(count), images.rows).tolist()
        reason = "it holds no image; a path without the file's bytes is not opened"
        bad = {row: BadSampleError(f"{images.name(row)}: {reason}") for row in absent}
        if not images.values:
            return Loaded(images.rows, [[] for _ in self._views], bad)
        loaded = self._load(images, _items(images, seeding))
        bad |= {int(images.rows[slot]): failure for slot, failure in loaded.bad.items()}
        good = loaded.without_bad()
        return Loaded(images.rows[good.samples], good.rows, bad)

    def _load(self, images: Images, items: NDArray[np.void]) -> Loaded:
        engine = self._engine
        # An engine reads one form of value, and a column of pixels may change its form.
        if engine is None or engine.forked or engine.fields[0].column.storage != images.storage:
            engine = self._engine = self._start(Column("image", images.storage))
        _current.images = images
        try:
            return engine.collect(engine.submit(items, pinned=images.pin(len(self._views))))
        finally:
            del _current.images

    def _start(self, column: Column) -> Engine:
        first, *others = self._views
        views = (ViewField("image", column, view, leader=0) for view in others)
        return Engine(
            [Field("image", column, first), *views],
            _name_sample,
            threads=self._threads,
            spare_batches=_SPARE_BATCHES,
            max_bytes=self._max_bytes,
        )
