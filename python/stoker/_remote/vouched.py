"""What a stored index adds to fetching: the checks of members, and their JPEGs' entry points."""

from __future__ import annotations

import numpy as np

from stoker import _core
from stoker._errors import StorageError
from stoker._source import Indices


class NoPointsError(Exception):
    """A file of entry points is missing. Reading goes on without it."""


def check_leads(url: str, data: memoryview, starts: Indices, leads: Indices) -> None:
    """`leads` has a row of lengths and a row of checksums, for the ranges at those starts."""
    if not leads[0].any():
        return
    try:
        _core.check_leads(data, np.stack([starts, *leads], axis=1))
    except ValueError as error:
        raise StorageError(f"{url}: {error}") from None
