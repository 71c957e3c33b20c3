"""Several datasets as one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from stoker._arguments import one_of
from stoker._dataset import Dataset
from stoker._sources.joined import JoinedSource
from stoker._sources.joined_fields import Labels


def mix(
    datasets: Sequence[Dataset], *, labels: Labels = "names", part_field: str | None = "part"
) -> Dataset:
    """The datasets' samples, one dataset after the other, with the fields that all of them have.

    Classes are matched by their names; `labels="numbers"` keeps each dataset's own numbers. The
    field `part_field` holds the place of a sample's dataset in the list.
    """
    if not isinstance(datasets, Sequence) or not all(isinstance(d, Dataset) for d in datasets):
        raise TypeError(f"mix takes a list of datasets from stoker.open(), not {datasets!r:.200}")
    if not datasets:
        raise ValueError("mix needs at least one dataset")
    parts = [(dataset._source, dataset._indices) for dataset in datasets]
    return Dataset(JoinedSource(parts, one_of("labels", labels, get_args(Labels)), part_field))
