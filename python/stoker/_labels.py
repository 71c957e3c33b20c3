"""Reads every label of a dataset, to stratify or to balance by them."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._dataset import Dataset
from stoker._engine import Loaded
from stoker._feed import Load, Request
from stoker._loader import Loader
from stoker._progress import Pass

_BATCH_SIZE = 2**16


class _LabelLoader(Loader):
    """Notes the samples that it skips."""

    def __init__(self, data: Dataset, **options: Any) -> None:
        super().__init__(data, _BATCH_SIZE, fields=("label",), distributed=False, **options)
        self.readable = np.ones(len(data), bool)

    def _requests(self, current: Pass) -> Iterator[Request]:
        for step, request in enumerate(super()._requests(current)):
            yield replace(request, mend=functools.partial(self._mend, step, request))

    def _mend(self, step: int, request: Request, loaded: Loaded, load: Load) -> Loaded:
        self.readable[[step * _BATCH_SIZE + slot for slot in loaded.bad]] = False
        return request.mend(loaded, load)


def read_labels(data: Dataset, **options: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """As a Loader with these options gives them. Also says which it did not skip."""
    each_once = Dataset(data._source, data._indices)
    with _LabelLoader(each_once, **options) as loader:
        read = np.concatenate([batch for (batch,) in loader] or [np.empty(0)])
    labels: NDArray[Any] = np.zeros((len(data), *read.shape[1:]), read.dtype)
    labels[loader.readable] = read
    return labels, loader.readable
