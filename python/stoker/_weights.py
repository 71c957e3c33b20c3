"""Turns users' weights into the groups that the core draws from.

Saved states rely on the result, so floats are only multiplied, divided and summed exactly: IEEE 754
leaves no platform a choice there.
"""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._source import Indices

# The layout of stoker_group.
GROUP = np.dtype([("first", "<u8"), ("samples", "<u8"), ("weight_end", "<u8")])
_TOTAL_BITS = 56  # of STOKER_MAX_TOTAL_WEIGHT
# Weights are taken for whole numbers if they are this near to them, relative to their size.
_ROUNDING_ERROR = 2.0**-46
_MOST_WHOLE_WEIGHT = 2**24

Weights = NDArray[np.float64]


@dataclass(frozen=True)
class Share:
    """A stretch of a dataset's samples, and how much of all draws it gets."""

    start: int
    end: int
    fraction: Fraction


@dataclass(frozen=True, eq=False)
class Groups:
    """The table's numbers are places in `members`, or samples if there are none."""

    table: NDArray[np.void]
    members: Indices | None

    @functools.cached_property
    def fingerprint(self) -> str:
        digest = hashlib.blake2b(self.table.view(np.uint8).data, digest_size=16)
        if self.members is not None:
            digest.update(self.members.data)
        return digest.hexdigest()


def checked_weights(given: Any, count: int, each: str) -> Weights:
    """`each` says what there is a weight for."""
    weights = np.asarray(given)
    if weights.dtype.kind not in "biuf":
        raise TypeError(f"weights must be a number for each {each}, not {given!r:.100}")
    if weights.shape != (count,):
        raise ValueError(
            f"weights must be a number for each {each}, {count} in all, and these have the shape "
            f"{weights.shape}"
        )
    weights = weights.astype(np.float64, copy=False)
    if (wrong := np.flatnonzero(~np.isfinite(weights) | (weights < 0))).size:
        raise ValueError(
            f"weights must be finite and not negative, but that of {each} {wrong[0]} is "
            f"{weights[wrong[0]]}"
        )
    if not weights.any():
        raise ValueError(f"all weights are 0; give some {each} a positive one")
    return weights


def _common_denominator(ratios: Weights) -> int | None:
    """The least that makes whole numbers of them all, as 7 does for 0.3 / 0.7. With such weights
    the proportions are exact again and again, and not only within a few draws."""
    denominator = 1
    while denominator <= _MOST_WHOLE_WEIGHT:
        scaled = ratios * denominator
        broken = scaled[np.abs(scaled - np.rint(scaled)) > scaled * _ROUNDING_ERROR]
        if not broken.size:
            return denominator
        factor = Fraction(float(broken[0])).limit_denominator(_MOST_WHOLE_WEIGHT).denominator
        if factor == 1:
            break
        denominator *= factor
    return None


def _table(firsts: Indices, sizes: Indices, masses: Weights) -> NDArray[np.void]:
    finest = 1 << (_TOTAL_BITS - len(masses).bit_length())
    ratios = masses / masses.max()
    # A ratio may have underflowed, and must not pass for the whole number 0.
    scale = (_common_denominator(ratios) if ratios.all() else None) or finest
    weights = np.maximum(np.rint(ratios * float(min(scale, finest))), 1)
    table = np.empty(len(masses), GROUP)
    table["first"], table["samples"] = firsts, sizes
    table["weight_end"] = np.cumsum(weights.astype(np.uint64))
    return table


def groups_of_shares(shares: Sequence[Share]) -> Groups:
    starts, ends = np.array([(share.start, share.end) for share in shares], np.int64).T
    masses = np.array([float(share.fraction) for share in shares])
    return Groups(_table(starts, ends - starts, masses), None)


def _runs(values: NDArray[Any], places: Indices) -> tuple[Indices, Indices, NDArray[Any]]:
    """The places, ordered by their values; and each run of equal values' size and value."""
    places = places[np.argsort(values[places], kind="stable")]
    ordered = values[places]
    starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1]]))
    return places, np.diff(starts, append=len(places)), ordered[starts]


def _within(
    shares: Sequence[Share], values: NDArray[Any], wanted: NDArray[np.bool_], are_labels: bool
) -> Groups:
    """A group for each value in each share, which keeps its fraction whatever its values are."""
    groups = []
    for share in shares:
        places = share.start + np.flatnonzero(wanted[share.start : share.end]).astype(np.int64)
        if not places.size and are_labels:
            raise ValueError(f"samples {share.start} to {share.end - 1} all have bad labels")
        if not places.size:
            raise ValueError(
                f"samples {share.start} to {share.end - 1} are a part of the mix, and all their "
                "weights are 0; give that part the weight 0 in stoker.mix instead"
            )
        places, sizes, distinct = _runs(values, places)
        masses = np.ones(len(sizes)) if are_labels else distinct / distinct[-1] * sizes
        groups.append((places, sizes, masses / math.fsum(masses) * float(share.fraction)))
    members, sizes, masses = map(np.concatenate, zip(*groups, strict=True))
    return Groups(_table(np.cumsum(sizes) - sizes, sizes, masses), members)


def groups_of_weights(shares: Sequence[Share], weights: Weights) -> Groups:
    return _within(shares, weights, weights > 0, are_labels=False)


def groups_of_classes(
    shares: Sequence[Share], labels: NDArray[Any], readable: NDArray[np.bool_]
) -> Groups:
    kind = labels.dtype.kind
    if labels.ndim != 1 or kind not in "biufU" or (kind == "f" and (labels != labels // 1).any()):
        raise ValueError(
            'weights="balanced" needs one class number or name a sample, and these labels are '
            f"{labels.dtype} of the shape {labels.shape}; give each sample a weight instead"
        )
    return _within(shares, labels, readable, are_labels=True)
