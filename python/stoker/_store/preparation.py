"""Runs `stoker.store`'s map and transform on single samples."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stoker._decode import decode
from stoker._parallel import Job
from stoker._pixels import is_pillow, is_tensor
from stoker._store.inference import is_picture
from stoker._store.pictures import file_or_pixels
from stoker._store.samples import Map, Sample, named, own
from stoker._targets import explain_moving, kind_of_array
from stoker.transforms._compose import Compose, compile_views
from stoker.transforms._python import takes_rng


class Preparation:
    """From a dataset's sample to a store's, on any thread."""

    def __init__(
        self,
        job: Job,
        fields: Sequence[str] | None,
        in_schema: Sequence[str],
        map: Map | None,
        transform: Any,
    ) -> None:
        self._job = job
        self._fields = fields
        self._item_names = fields or in_schema
        self._map = map
        self._transform = None if transform is None else Compose([transform])
        self._moves_pixels = compile_views(self._transform)[0].geometric
        self._takes_rng = map is not None and takes_rng(map)

    def __call__(self, place: int, given: Any) -> Sample:
        self._job.advance()
        try:
            if self._map:
                keywords = {"rng": np.random.default_rng(place)} if self._takes_rng else {}
                given = own(self._map(given, **keywords))
            sample = self._chosen(named(given, self._item_names))
            if isinstance(sample.get("image"), Path):
                sample["image"] = sample["image"].read_bytes()
            return self._transformed(self._transform, sample, place) if self._transform else sample
        except Exception as error:
            error.add_note(f"while storing sample {place}")
            raise

    def _chosen(self, sample: Sample) -> Sample:
        fields = self._fields
        if lacking := [name for name in fields or () if name not in sample]:
            raise ValueError(f"there is no field {lacking[0]!r}; the sample has {[*sample]}")
        return {name: sample[name] for name in fields} if fields else sample

    def _transformed(self, transform: Compose, sample: Sample, place: int) -> Sample:
        pictures = [name for name in sample if name == "image" or is_picture(sample[name])]
        if len(pictures) != 1:
            raise ValueError(
                f"transform= is for a sample's one picture, and this has {len(pictures)}; "
                "transform them in map="
            )
        image = sample[pictures[0]]
        if not is_pillow(image) and not hasattr(image, "shape"):
            image = decode(file_or_pixels(image))
        if self._moves_pixels:
            _refuse_to_leave_behind({n: sample[n] for n in sample if n != pictures[0]}, image)
        return sample | {pictures[0]: transform(image, seed=place)}


def _refuse_to_leave_behind(others: Sample, image: Any) -> None:
    shape = (image.height, image.width) if is_pillow(image) else tuple(image.shape)
    sides = shape[-2:] if is_tensor(image) else shape[:2]
    for name, value in others.items():
        axes = _shape_of(value)
        # Its channels may come first or last.
        if kind_of_array(name, axes[:2], sides) or kind_of_array(name, axes[-2:], sides):
            raise ValueError(
                f"{explain_moving(name)}; transform them together in map=, or store the samples as "
                "they are, and give targets= to the Loader or to a second stoker.store"
            )


def _shape_of(value: Any) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return (len(value), *(_shape_of(value[0]) if value else ()))
    return tuple(getattr(value, "shape", ()))
