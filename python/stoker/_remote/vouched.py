"""What a stored index adds to fetching: the checks of members, and their JPEGs' entry points."""

from __future__ import annotations

import numpy as np

from stoker import _core
from stoker._errors import StorageError
from stoker._source import Indices

# A range's start, size and checksum.
Probe = tuple[int, int, int]

# A probe this near to a piece is fetched by the same request.
_NEAR = 64 << 10


class NoPointsError(Exception):
    """A file of entry points is missing. Reading goes on without it."""


def add_probe(
    ranges: Indices, leads: Indices, probe: Probe | None
) -> list[tuple[Indices, Indices]]:
    """The ranges and leads of each read that is needed. The first begins with the given ones."""
    if probe is None:
        return [(ranges, leads)]
    start, size, checksum = probe
    own_range, own_lead = np.array([[start], [start + size]]), np.array([[size], [checksum]])
    if 0 <= start - ranges[1, -1] <= _NEAR:
        return [(np.hstack([ranges, own_range]), np.hstack([leads, own_lead]))]
    return [(ranges, leads), (own_range, own_lead)]


def check_leads(url: str, data: memoryview, starts: Indices, leads: Indices) -> None:
    """`leads` has a row of lengths and a row of checksums, for the ranges at those starts."""
    if not leads[0].any():
        return
    try:
        _core.check_leads(data, np.stack([starts, *leads], axis=1))
    except ValueError as error:
        raise StorageError(f"{url}: {error}") from None
