"""Reads every label of a dataset, to stratify or to balance by them."""

from __future__ import annotations

import functools
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks.window import Footprint, has_blocks
from stoker._engine import Loaded
from stoker._feed import Feed, Load, Request
from stoker._order import Order
from stoker._reading import Reading
from stoker._recipe import Recipe
from stoker._source import Indices, Source

_BATCH_SIZE = 2**16


def read_labels(
    source: Source, indices: Indices | None, reading: Reading
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """As a loader's first epoch gives them, and which were not bad. Nothing replaces those."""
    count = source.size if indices is None else len(indices)
    footprint = Footprint(source, indices) if has_blocks(source) else None
    order = Order(count, shuffle=False, seed=0, footprint=footprint)
    bad = reading.bad_samples(count, several_ranks=False)
    readable = np.ones(count, bool)

    def mend(positions: Indices, loaded: Loaded, load: Load) -> Loaded:
        bad.judge(loaded, len(positions))
        readable[positions[list(loaded.bad)]] = False
        return loaded.without_bad()

    def request(start: int) -> Request:
        positions = np.arange(start, min(start + _BATCH_SIZE, count))
        items = order.items(0, positions)
        items["sample"] = positions if indices is None else indices[positions]
        return Request(items, mend=functools.partial(mend, positions))

    selection = reading.select(source, ("label",), [Recipe()], None)
    collator = reading.collator(selection, "numpy", several_views=False)
    feed = Feed(
        selection, collator, _BATCH_SIZE, threads=reading.threads, max_bytes=reading.max_bytes
    )
    with closing(feed):
        batches = feed.batches(map(request, range(0, count, _BATCH_SIZE)), order.locality(1))
        read = np.concatenate([batch for (batch,) in batches] or [np.empty(0)])
    labels: NDArray[Any] = np.zeros((count, *read.shape[1:]), read.dtype)
    labels[readable] = read
    return labels, readable
