"""Loads several small batches as one, since a trip to the workers costs more than their work."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from stoker._engine import ITEM, Items, Loaded
from stoker._fields import Field

_MOST_BATCHES = 32
_MOST_SAMPLES = 512
_MOST_STORED_BYTES = 512 << 10


def bundle_size(fields: Sequence[Field], batch_size: int) -> int:
    """How many batches to load together. More than one only if their size is known to be small,
    and none of the user's code could tell."""
    stored = 0
    for field in fields:
        row, program = field.column.row, field.recipe and field.recipe.program
        if row is None or type(field) is not Field or field.packed:
            return 1
        if program and (program.callables or program.form.size != "kept"):
            return 1
        stored += row.nbytes
    samples = min(_MOST_SAMPLES, _MOST_STORED_BYTES // max(stored, 1))
    return max(min(samples // batch_size, _MOST_BATCHES), 1)


def join(parts: Sequence[Items]) -> Items:
    # NumPy is slow to concatenate structured arrays.
    return np.frombuffer(b"".join([part.tobytes() for part in parts]), ITEM)


def split(loaded: Loaded, parts: Sequence[Items]) -> Iterator[Loaded]:
    """Each views its own part of the bundle's buffers."""
    end = 0
    for items in parts:
        start, end = end, end + len(items)
        part = Loaded(loaded.samples[start:end], [rows[start:end] for rows in loaded.rows], {})
        for slot, error in loaded.bad.items():
            if start <= slot < end:
                part.bad[slot - start] = error
        yield part
