"""Runs a loader's `batch_transform`: mixing on the workers, and then callables."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from stoker._batch_steps import BatchCall, choose, leaves, parse, refuse_late_mixers
from stoker._collation import Collator, is_bfloat16
from stoker._engine import Engine, Loaded
from stoker._mixed_fields import Labels, pictures_to_mix
from stoker._mixing import Mix, mix_images, mix_labels, sides_of
from stoker._parcels import sides_of_parcel
from stoker._selection import Selection
from stoker.transforms._policy.mixing import Mixer


@dataclass(frozen=True)
class Draws:
    """What is to be done to one batch."""

    mixes: list[Mix]
    calls: list[BatchCall]
    rng: np.random.Generator

    def call(self, batch: Any) -> Any:
        for call in self.calls:
            batch = call(batch, self.rng)
        return batch


class BatchTransform:
    def __init__(self, given: Any, selection: Selection, collator: Collator) -> None:
        self._selection = selection
        self._collator = collator
        self._tree = parse(given, collator.output == "torch")
        refuse_late_mixers(self._tree)
        mixers = [leaf for leaf in leaves(self._tree) if isinstance(leaf, Mixer)]
        # The engine's fields that are mixed.
        self.pictures = pictures_to_mix(selection, mixers, collator.several_views) if mixers else []
        self._labels = Labels(selection, mixers) if mixers else None

    def notes(self) -> list[str]:
        return [
            f"{leaf!r}: {'native' if isinstance(leaf, Mixer) else 'in Python, inside next()'}"
            for leaf in leaves(self._tree)
        ]

    def draw(self, seed: int, epoch: int, rank: int, position: int) -> Draws:
        # Words of one width, since NumPy would run numbers of several lengths together.
        key = np.array([seed % 2**64, epoch, rank, position], np.uint64).view(np.uint32)
        rng = np.random.default_rng(key)
        chosen = list(choose(self._tree, rng))
        mixes = [leaf._draw(rng) for leaf in chosen if isinstance(leaf, Mixer)]
        return Draws(mixes, [leaf for leaf in chosen if isinstance(leaf, BatchCall)], rng)

    def values(self, loaded: Loaded, draws: Draws, engine: Engine) -> dict[str, Any]:
        """The collator's, of a batch that has no bad samples."""
        if draws.mixes and not loaded.mixed:
            if self._selection.fields[self.pictures[0]].packed:
                loaded.for_gpu_to_mix = self.pictures
            else:
                for place in self.pictures:
                    self._mix_mended(loaded, place, draws.mixes, engine)
        values = self._collator.values(loaded)
        name = self._labels.find(values) if self._labels else None
        if self._labels and name is not None:
            sides = self._sides(loaded, self.pictures[0], engine)
            labels = np.asarray(values[name])
            classes = self._labels.classes(name, labels.ndim == 1)
            values[name] = self._collator.convert(
                mix_labels(labels, classes, draws.mixes, sides), False
            )
        return values

    def _sides(self, loaded: Loaded, place: int, engine: Engine) -> tuple[int, int]:
        if self._selection.fields[place].packed:
            return sides_of_parcel(loaded.rows[place][0])
        return sides_of(loaded.rows[place][0], engine.channels_first[place])

    def _mix_mended(self, loaded: Loaded, place: int, mixes: list[Mix], engine: Engine) -> None:
        field, rows = self._selection.fields[place], loaded.rows[place]
        images = rows if isinstance(rows, np.ndarray) else self._collator.stack(field, rows, loaded)
        dtype = "bfloat16" if is_bfloat16(field) else images.dtype.name
        loaded.rows[place] = mix_images(
            images, engine.channels_first[place], dtype, mixes, engine.mix
        )
