"""Operations on many packed names at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from stoker._files import Strings
from stoker._source import Indices


def pack(names: Iterable[str]) -> Strings:
    return Strings.pack(list(map(os.fsencode, names)))


def unpack(strings: Strings) -> list[str]:
    text = strings.text.tobytes()
    ends = strings.ends.tolist()
    return [os.fsdecode(text[start:end]) for start, end in zip([0, *ends], ends, strict=False)]


def _lengths(strings: Strings) -> Indices:
    lengths = strings.ends.astype(np.int64)
    lengths[1:] -= strings.ends[:-1].view(np.int64)
    return lengths


def select(strings: Strings, chosen: NDArray[np.bool_]) -> Strings:
    if chosen.all():
        return strings
    lengths = _lengths(strings)
    text = strings.text[np.repeat(chosen, lengths)]
    return Strings(text, np.cumsum(lengths[chosen], dtype=np.uint64))


def take(strings: Strings, indices: Indices) -> Strings:
    """Unlike `select` this can repeat names, but it needs 16 bytes for each byte of the result."""
    lengths = _lengths(strings)[indices]
    ends = np.cumsum(lengths)
    places = np.repeat(strings.ends.view(np.int64)[indices] - ends, lengths)
    return Strings(strings.text[places + np.arange(len(places))], ends.astype(np.uint64))


def join_ends(parts: Sequence[NDArray[np.uint64]]) -> NDArray[np.uint64]:
    """Joins running totals, each of which counts from zero, into one."""
    joined = np.empty(sum(map(len, parts)), np.uint64)
    start = 0
    for ends in parts:
        before = joined[start - 1] if start else np.uint64(0)
        np.add(ends, before, out=joined[start : start + len(ends)])
        start += len(ends)
    return joined


def join(parts: Sequence[Strings]) -> Strings:
    if len(parts) == 1:
        return parts[0]
    text = np.concatenate([part.text for part in parts] or [np.empty(0, np.uint8)])
    return Strings(text, join_ends([part.ends for part in parts]))
