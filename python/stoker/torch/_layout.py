"""Where each index of a dataset leads, through any nest of Subset and ConcatDataset."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._arguments import plain
from stoker._source import Indices
from stoker.torch._datasets import NotNativeError, Part, origin, plain_attributes, read_part

# The part of an index that only the dataset itself can answer, if only with an error.
UNKNOWN = -1

# For each index, a part's number and a row of that part.
Places = NDArray[np.int64]

_MODULE = "torch.utils.data.dataset"


def as_integers(indices: Any) -> Indices | None:
    try:
        return np.fromiter(map(operator.index, indices), np.int64)
    except (TypeError, OverflowError):
        return None


def unknown_places(count: int) -> Places:
    return np.full((count, 2), UNKNOWN, np.int64)


def look_up(places: Places, indices: Indices) -> Places:
    inside = (indices >= -len(places)) & (indices < len(places))
    if inside.all():
        return places[indices]
    found = unknown_places(len(indices))
    found[inside] = places[indices[inside]]
    return found


def _is_torchs(dataset: Any, name: str) -> bool:
    if origin(getattr(type(dataset), "__getitem__", None)) != (_MODULE, f"{name}.__getitem__"):
        return False
    batched = getattr(dataset, "__getitems__", None)
    return batched is None or origin(batched) == (_MODULE, f"{name}.__getitems__")


class Layout:
    def __init__(self, dataset: Any) -> None:
        self.parts: list[Part] = []
        # The name of each dataset that is no part, and the reason.
        self.others: list[tuple[str, str]] = []
        self.datasets: list[Any] = []  # all whose attributes were read
        self.places = self._places(dataset, {})

    def _places(self, dataset: Any, seen: dict[int, Places]) -> Places:
        if id(dataset) not in seen:
            try:
                seen[id(dataset)] = self._read(dataset, seen)
                self.datasets.append(dataset)
            except NotNativeError as reason:
                self.others.append((type(dataset).__name__, str(reason)))
                seen[id(dataset)] = unknown_places(0)
        return seen[id(dataset)]

    def _read(self, dataset: Any, seen: dict[int, Places]) -> Places:
        if _is_torchs(dataset, "Subset"):
            return self._subset(dataset, seen)
        if _is_torchs(dataset, "ConcatDataset"):
            return self._concatenation(dataset, seen)
        self.parts.append(read_part(dataset))
        rows = np.arange(len(self.parts[-1].images))
        return np.stack([np.full_like(rows, len(self.parts) - 1), rows], axis=1)

    def _subset(self, subset: Any, seen: dict[int, Places]) -> Places:
        whole, chosen = plain_attributes(subset, "dataset", "indices")
        # A pandas Series is indexed by its labels.
        by_labels = hasattr(chosen, "iloc") and list(chosen.index) != list(range(len(chosen)))
        chosen, known = chosen if by_labels else plain(chosen), len(self.parts)
        places = self._places(whole, seen)
        if not len(places):
            return places
        indices = as_integers(chosen) if type(chosen) in (list, tuple, range) else None
        if indices is None:
            # What was found below it is of no use, and its numbers will be given out again.
            del self.parts[known:]
            for key in [key for key, each in seen.items() if (each[:, 0] >= known).any()]:
                del seen[key]
            raise NotNativeError("its `indices` are not a plain sequence of integers")
        return look_up(places, indices)

    def _concatenation(self, dataset: Any, seen: dict[int, Places]) -> Places:
        members, ends = plain_attributes(dataset, "datasets", "cumulative_sizes")
        pieces = [self._places(member, seen) for member in members]
        if not any(map(len, pieces)):
            return unknown_places(0)
        # Torch goes by the sizes that it noted at first, even if a member has changed since.
        sizes = np.diff(ends, prepend=0)
        return np.concatenate(
            [look_up(piece, np.arange(size)) for piece, size in zip(pieces, sizes, strict=False)]
        )
