"""What `on_error` does with the bad samples of a batch."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Literal

import numpy as np

from stoker._engine import Loaded
from stoker._errors import BadSampleError
from stoker._fields import Rows
from stoker._source import Indices

OnError = Literal["raise", "skip", "replace"]

# A handful of bad samples never ends a pass, however short it is.
ALWAYS_TOLERATED = 10
# The share is of at least this many samples, so that an early cluster does not end a long pass.
LEAST_JUDGED = 1000
MOST_ATTEMPTS = 100
REMEDY = 'With on_error="skip" a loader leaves bad samples out, and `stoker check` lists them all.'

logger = logging.getLogger("stoker")

# Loads the substitutes for some positions, at an attempt that counts from 1.
Substitute = Callable[[Indices, int], Loaded]


def _put(rows: Rows, slot: int, value: object) -> Rows:
    if isinstance(rows, np.ndarray):
        given = np.asarray(value)
        if given.shape != rows.shape[1:] or given.dtype != rows.dtype:
            rows = list(rows)
    rows[slot] = value
    return rows


class BadSamples:
    """Deals with the bad samples of one pass."""

    def __init__(
        self, on_error: OnError, max_share: float, pass_size: int, several_ranks: bool
    ) -> None:
        self.count = 0
        self._read = 0
        self._on_error = on_error
        self._max_share = max_share
        self._pass_size = pass_size
        self._several_ranks = several_ranks

    def mend(self, loaded: Loaded, positions: Indices, substitute: Substitute) -> Loaded:
        """The batch without bad samples. Only a lone rank's can be left empty."""
        self.judge(loaded, len(positions))
        if not loaded.bad:
            return loaded
        if self._on_error == "replace":
            self._replace(loaded, sorted(loaded.bad), positions, substitute)
            return loaded
        if self._several_ranks and len(loaded.bad) == len(positions):
            logger.warning("a whole batch is bad; one other sample keeps the ranks in step")
            self._replace(loaded, [0], positions, substitute)
        return loaded.without_bad()

    def judge(self, loaded: Loaded, count: int) -> None:
        """Raises or logs the failures among so many samples."""
        self._read += count
        if loaded.bad and self._on_error == "raise":
            failure = loaded.bad[min(loaded.bad)]
            failure.add_note(REMEDY)
            raise failure
        if loaded.bad:
            self._report(loaded)

    def _report(self, loaded: Loaded) -> None:
        verb = "skipped" if self._on_error == "skip" else "replaced"
        judged = max(self._read, min(self._pass_size, LEAST_JUDGED))
        for _, failure in sorted(loaded.bad.items()):
            logger.warning("%s %s", verb, failure)
            self.count += 1
            over = self.count > max(ALWAYS_TOLERATED, self._max_share * judged)
            if self._max_share < 1 and (over or self.count == self._read == self._pass_size):
                raise BadSampleError(
                    f"giving up: {self.count} of the {self._read} samples read in this pass are "
                    f"bad, past max_bad_share={self._max_share:g}. The last was {failure}"
                )

    def _replace(
        self, loaded: Loaded, slots: list[int], positions: Indices, substitute: Substitute
    ) -> None:
        for attempt in range(1, MOST_ATTEMPTS + 1):
            others = substitute(positions[slots], attempt)
            for index, slot in enumerate(slots):
                if index not in others.bad:
                    del loaded.bad[slot]
                    loaded.samples[slot] = others.samples[index]
                    for field, rows in enumerate(others.rows):
                        loaded.rows[field] = _put(loaded.rows[field], slot, rows[index])
            slots = [slot for slot in slots if slot in loaded.bad]
            if not slots:
                return
        raise BadSampleError(
            f"giving up: {MOST_ATTEMPTS} substitutes in a row are bad too, for "
            f"{loaded.bad[slots[0]]}"
        )
