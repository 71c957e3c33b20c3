"""The engines behind a dataset's parts, which are kept for as long as these stay the same."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._collation import Collator
from stoker._feed import Feed
from stoker._program import Program
from stoker._recipe import Recipe
from stoker._selection import Selection
from stoker._source import Source
from stoker._sources.columns import ColumnSource
from stoker._sources.folder import as_files, from_files

Images = list[Any] | NDArray[np.uint8]


def join_images(parts: Sequence[Images]) -> Images:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return [path for paths in parts for path in paths]


def _identity(images: Images) -> object:
    """An engine borrows an array's memory, and so sees what is edited in place."""
    return images.__array_interface__ if isinstance(images, np.ndarray) else (os.getcwd(), images)


def _source_of(images: Images) -> Source:
    if isinstance(images, np.ndarray):
        return ColumnSource({"image": images})
    return from_files(as_files(list(map(os.fsdecode, images))), Counter())


def _make_feed(images: Images, program: Program, batch_size: int, threads: int) -> Feed:
    if program.form.size == "kept":
        # So that files of one size are stacked by the workers.
        program = replace(program, form=replace(program.form, size="unknown"))
    recipe = Recipe(exif=False, as_pillow=True, program=program)
    selection = Selection(_source_of(images), ("image",), [recipe], None)
    return Feed(selection, Collator(selection, "numpy", False), batch_size, threads=threads)


@dataclass(frozen=True)
class _Kept:
    # The feed holds an array, so that no other can come to have its address.
    identity: tuple[Hashable, int, object]
    feed: Feed


class Feeds:
    def __init__(self) -> None:
        self._earlier: list[_Kept] = []
        self._present: list[_Kept] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Feeds, ()

    def renew(self) -> None:
        """Lets go of those that were not asked for since the last time."""
        self._earlier, self._present = self._present, []

    def get(
        self, images: Images, program: Program, signature: Hashable, batch_size: int, threads: int
    ) -> Feed:
        identity = signature, threads, _identity(images)
        kept = next((each for each in self._earlier if each.identity == identity), None)
        kept = kept or _Kept(identity, _make_feed(images, program, batch_size, threads))
        self._present.append(kept)
        return kept.feed
