"""Several datasets as one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NoReturn, get_args

from numpy.typing import ArrayLike

from stoker._arguments import one_of
from stoker._dataset import Dataset
from stoker._source import Source
from stoker._sources.joined import JoinedSource
from stoker._sources.joined_fields import Labels
from stoker._stream.dataset import Stream, refuse
from stoker._weights import Share, checked_weights


class WeightedMix(Dataset):
    """A loader draws from its parts by their shares."""

    def __init__(self, source: Source, shares: Sequence[Share]) -> None:
        super().__init__(source)
        self._shares = shares

    def subset(self, indices: ArrayLike | slice) -> NoReturn:
        _refuse_to_divide()

    def split(self, fractions: Sequence[float], seed: int = 0, stratify: bool = False) -> NoReturn:
        _refuse_to_divide()


def _refuse_to_divide() -> NoReturn:
    raise ValueError(
        "a piece of a weighted mix needs the weights for training, and must not have them for "
        "validation; take subsets or splits of the parts, and mix those"
    )


def _shares(datasets: Sequence[Dataset], weights: Sequence[Fraction]) -> Iterator[Share]:
    """A part that is itself a weighted mix divides its share further."""
    start, total = 0, sum(weights)
    for part, (dataset, weight) in enumerate(zip(datasets, weights, strict=True)):
        if weight and not len(dataset):
            raise ValueError(
                f"dataset {part} has no samples; leave it out, or give it the weight 0"
            )
        whole = [Share(0, len(dataset), Fraction(1))]
        inner = dataset._shares if isinstance(dataset, WeightedMix) else whole
        for share in inner if weight else ():
            yield Share(start + share.start, start + share.end, share.fraction * weight / total)
        start += len(dataset)


def mix(
    datasets: Sequence[Dataset],
    weights: ArrayLike | None = None,
    *,
    labels: Labels = "names",
    part_field: str | None = "part",
) -> Dataset:
    """Several datasets as one, with the fields that all of them have. See docs/sampling.md.

    A loader draws from each dataset in proportion to its weight, whatever its size. Without
    weights, an epoch holds every sample once.

    Classes are matched by their names; `labels="numbers"` keeps each dataset's own numbers. The
    field `part_field` holds the place of a sample's dataset in the list.
    """
    if not isinstance(datasets, Sequence) or not all(isinstance(d, Dataset) for d in datasets):
        raise TypeError(f"mix takes a list of datasets from stoker.open(), not {datasets!r:.200}")
    if not datasets:
        raise ValueError("mix needs at least one dataset")
    if any(isinstance(dataset, Stream) for dataset in datasets):
        refuse("a mix", "open all the shards as one stream")
    if not isinstance(part_field, str | None):
        raise TypeError(f"part_field must be a field's name or None, not {part_field!r}")
    parts = [(dataset._source, dataset._indices) for dataset in datasets]
    source = JoinedSource(parts, one_of("labels", labels, get_args(Labels)), part_field)
    if weights is None and not any(isinstance(dataset, WeightedMix) for dataset in datasets):
        return Dataset(source)
    given = list(map(len, datasets)) if weights is None else weights
    exact = list(map(Fraction, checked_weights(given, len(datasets), "dataset").tolist()))
    return WeightedMix(source, list(_shares(datasets, exact)))
