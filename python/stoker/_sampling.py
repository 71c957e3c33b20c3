"""The order that a loader's options ask for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from stoker._arguments import whole
from stoker._bad_samples import OnError
from stoker._dataset import Dataset
from stoker._mix import WeightedMix
from stoker._order import Order, Schedule
from stoker._weights import (
    Groups,
    Share,
    checked_weights,
    groups_of_classes,
    groups_of_shares,
    groups_of_weights,
)


def _balanced(data: Dataset, shares: Sequence[Share], reading: Mapping[str, Any]) -> Groups:
    from stoker._labels import read_labels

    # A sample whose label is bad is of no class, so nothing may stand in for it.
    on_error = "raise" if reading["on_error"] == "raise" else "skip"
    try:
        labels, readable = read_labels(data, **{**reading, "on_error": on_error})
    except Exception as error:
        error.add_note('while reading every label, for weights="balanced"')
        raise
    return groups_of_classes(shares, labels, readable)


def _groups(data: Dataset, weights: Any, reading: Mapping[str, Any]) -> Groups | None:
    mixed = data._shares if isinstance(data, WeightedMix) else None
    if weights is None:
        return None if mixed is None else groups_of_shares(mixed)
    shares = mixed or [Share(0, len(data), Fraction(1))]
    if not isinstance(weights, str):
        return groups_of_weights(shares, checked_weights(weights, len(data), "sample"))
    if weights != "balanced":
        raise ValueError(f'weights must be "balanced" or a number for each sample, not {weights!r}')
    return _balanced(data, shares, reading)


def choose_order(
    data: Dataset,
    shuffle: bool | None,
    seed: int,
    weights: Any,
    samples_per_epoch: int | None,
    reading: Mapping[str, Any],
) -> Order:
    """`reading` has those options of the loader that decide its labels."""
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
    return Order(len(data), bool(shuffle), seed, samples_per_epoch, _groups(data, weights, reading))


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
