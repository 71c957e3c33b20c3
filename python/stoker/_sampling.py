"""The order that a loader's options ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from stoker._arguments import whole
from stoker._bad_samples import OnError
from stoker._blocks.memory import WINDOW_BYTES
from stoker._blocks.window import Footprint, has_blocks
from stoker._dataset import Dataset
from stoker._labels import read_labels
from stoker._mix import WeightedMix
from stoker._order import Order, Schedule
from stoker._reading import Reading
from stoker._runs import RunShuffle, find_runs, has_remote_shards, has_shards
from stoker._weights import (
    Groups,
    Share,
    checked_weights,
    groups_of_classes,
    groups_of_shares,
    groups_of_weights,
)

Shuffle = bool | Literal["full", "runs"] | RunShuffle | None


def _balanced(data: Dataset, shares: Sequence[Share], reading: Reading) -> Groups:
    # A sample whose label is bad is of no class, so nothing may stand in for it.
    on_error: OnError = "raise" if reading.on_error == "raise" else "skip"
    try:
        labels, readable = read_labels(
            data._source, data._indices, replace(reading, on_error=on_error)
        )
    except Exception as error:
        error.add_note('while reading every label, for weights="balanced"')
        raise
    return groups_of_classes(shares, labels, readable)


def _groups(data: Dataset, weights: Any, reading: Reading) -> Groups | None:
    mixed = data._shares if isinstance(data, WeightedMix) else None
    if weights is None:
        return None if mixed is None else groups_of_shares(mixed)
    shares = mixed or [Share(0, len(data), Fraction(1))]
    if not isinstance(weights, str):
        return groups_of_weights(shares, checked_weights(weights, len(data), "sample"))
    if weights != "balanced":
        raise ValueError(f'weights must be "balanced" or a number for each sample, not {weights!r}')
    return _balanced(data, shares, reading)


def with_runs(data: Dataset, order: Order, shuffle: RunShuffle | None) -> Order:
    """The same order with this shuffle, or with the full one. Only shards and blocks have runs."""
    if shuffle is None or not (order.footprint or has_shards(data._source)):
        return replace(order, runs=None)
    groups = None if order.groups is None else order.groups.table
    runs = order.runs or find_runs(shuffle, data._source, data._indices, groups)
    # The groups are left out, since any number of them must not widen the bound on memory.
    whole = order.footprint if groups is None else _footprint(data, None)
    held = whole.held(shuffle.streams, shuffle.window) if whole else 0
    return replace(order, runs=replace(runs, shuffle=shuffle, window_bytes=max(held, WINDOW_BYTES)))


def _footprint(data: Dataset, groups: Groups | None) -> Footprint | None:
    if not has_blocks(data._source):
        return None
    if groups is None:
        return Footprint(data._source, data._indices)
    table = groups.table
    weights = np.diff(table["weight_end"].astype(np.int64), prepend=0)
    columns = (each.tolist() for each in (table["first"], table["samples"], weights))
    return Footprint(data._source, data._indices, list(zip(*columns, strict=True)))


def names_its_order(shuffle: Shuffle) -> bool:
    return isinstance(shuffle, str | RunShuffle)


def _check_shuffle(shuffle: Shuffle, weighted: bool) -> None:
    if isinstance(shuffle, str) and shuffle not in ("full", "runs"):
        raise ValueError(
            f'shuffle must be True, False, "full", "runs" or a stoker.RunShuffle, not {shuffle!r}'
        )
    if weighted and names_its_order(shuffle) and shuffle != "full":
        raise ValueError(
            "weights= draws each sample by itself, so it cannot keep runs together; use "
            "shuffle=True, or give the weights to whole datasets with stoker.mix"
        )


def _run_shuffle(shuffle: Shuffle, remote: bool, footprint: Footprint | None) -> RunShuffle | None:
    if isinstance(shuffle, RunShuffle):
        return shuffle
    if not shuffle or shuffle == "full":
        return None
    if footprint is not None and not footprint.fits:
        return RunShuffle(*footprint.widest())
    return RunShuffle() if remote or shuffle == "runs" else None


def choose_order(
    data: Dataset,
    shuffle: Shuffle,
    seed: int,
    weights: Any,
    samples_per_epoch: int | None,
    reading: Reading,
) -> Order:
    if len(data) == 0:
        raise ValueError("the dataset has no samples")
    if shuffle is None:
        shuffle = weights is not None
    if weights is not None and not shuffle:
        raise ValueError(
            "weights= draws samples at random, which shuffle=False forbids; leave shuffle out, or "
            "take a subset() to go through some samples in order"
        )
    if samples_per_epoch is not None:
        samples_per_epoch = whole("samples_per_epoch", samples_per_epoch, 1, 2**62)
    remote = has_remote_shards(data._source)
    weighted = weights is not None
    _check_shuffle(shuffle, weighted)
    groups = _groups(data, weights, reading)
    footprint = _footprint(data, None if weighted else groups)
    order = Order(len(data), bool(shuffle), seed, samples_per_epoch, groups)
    order = replace(order, clustered=remote or footprint is not None, footprint=footprint)
    return order if weighted else with_runs(data, order, _run_shuffle(shuffle, remote, footprint))


def check_full_batches(schedule: Schedule, on_error: OnError) -> None:
    if schedule.drop_last and on_error == "skip":
        raise ValueError(
            'drop_last=True promises full batches, which on_error="skip" would break; '
            'use on_error="replace"'
        )
    if schedule.drop_last and len(schedule) == 0:
        raise ValueError(
            f"drop_last=True leaves no step: {schedule.end} samples do not fill "
            f"{schedule.world_size} x {schedule.batch_size}; use a smaller batch_size, or "
            "drop_last=False"
        )
