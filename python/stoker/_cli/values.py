"""Reads stored values that are not files or members, through an engine."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from stoker._blocks import Blocked
from stoker._cli.stored import pick_samples
from stoker._engine import ITEM, Engine, Items
from stoker._fields import Field
from stoker._source import Column, Indices, Source, name_sample

# A look at some samples loads no more blocks than these allow, but at least one.
_MOST_BLOCKS, _MOST_BYTES = 32, 256 << 20
_PICTURES_AT_ONCE, _NUMBERS_AT_ONCE = 64, 1 << 16


def items_of(samples: Indices) -> Items:
    items = np.zeros(len(samples), ITEM)
    items["sample"] = samples
    return items


def pick_cheaply(source: Source, column: Column, most: int) -> Indices:
    """As `pick_samples`, but from few blocks, unless all samples are wanted."""
    storage = column.storage
    if not isinstance(storage, Blocked) or most >= source.size:
        return pick_samples(source.size, most)
    blocks = storage.blocks
    order = np.random.default_rng(0).permutation(np.flatnonzero(blocks.counts))[:_MOST_BLOCKS]
    affordable = np.count_nonzero(np.cumsum(blocks.sizes[storage.name][order]) <= _MOST_BYTES)
    chosen = np.sort(order[: max(int(affordable), 1)])
    ends = np.cumsum(blocks.counts[chosen])
    picked = pick_samples(int(ends[-1]), most)
    which = np.searchsorted(ends, picked, side="right")
    samples: Indices = picked - ends[which] + blocks.ends[chosen][which]
    return samples


def read_values(source: Source, column: Column, samples: Indices) -> Iterator[Any]:
    """A row of numbers, or else bytes; None for a bad sample."""
    name = next(name for name, other in source.columns.items() if other is column)
    raw = column if column.kind == "array" else replace(column, kind="bytes")
    engine = Engine([Field(name, raw)], functools.partial(name_sample, source))
    at_once = _NUMBERS_AT_ONCE if column.kind == "array" else _PICTURES_AT_ONCE
    for first in range(0, len(samples), at_once):
        loaded = engine.collect(engine.submit(items_of(samples[first : first + at_once])))
        yield from (None if slot in loaded.bad else row for slot, row in enumerate(loaded.rows[0]))
