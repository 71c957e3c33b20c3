"""Gets an engine the values that its workers cannot read: remote, in blocks, or streamed."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from stoker._blocks import reader
from stoker._blocks.ahead import BlocksAhead
from stoker._blocks.lanes import Lanes
from stoker._fields import Field
from stoker._files import Streamed
from stoker._followers import ViewField
from stoker._pinned import ANY_ORDER, Ahead, Both, Locality, Pinned, merge
from stoker._remote import fetcher
from stoker._remote.ahead import ReadAhead
from stoker._remote.needs import RemoteColumns, is_fetched
from stoker._source import Column, Indices, Joined
from stoker._stream import shelf

Wanted = TypeVar("Wanted")


def _columns_read(fields: Sequence[Field]) -> list[Column | None]:
    return [None if isinstance(field, ViewField) else field.column for field in fields]


def _fetched_columns(fields: Sequence[Field]) -> dict[int, Column]:
    """By their field's place."""
    columns = enumerate(_columns_read(fields))
    return {place: each for place, each in columns if each and any(map(is_fetched, each.storages))}


def stats_before_supply(fields: Sequence[Field], beside: Sequence[Field]) -> dict[str, float]:
    remote = fetcher.STATS if _fetched_columns(fields) else ()
    blocks = reader.STATS if Lanes(_columns_read([*fields, *beside]), len(fields)) else ()
    return dict.fromkeys((*remote, *blocks), 0)


class Supply:
    def __init__(
        self, fields: Sequence[Field], beside: Sequence[Field], threads: int, max_bytes: int
    ) -> None:
        storages = (field.column.storage for field in fields)
        self.joined = next((each for each in storages if isinstance(each, Joined)), None)
        firsts = [field.column.storages[0] for field in fields]
        self._streamed = firsts if any(isinstance(each, Streamed) for each in firsts) else None
        self._fetcher: fetcher.Fetcher | None = None
        if remote := _fetched_columns(fields):
            self._fetcher = fetcher.Fetcher(RemoteColumns(remote, len(fields), max_bytes))
        self._blocks: reader.Reader | None = None
        if lanes := Lanes(_columns_read([*fields, *beside]), len(fields)):
            self._blocks = reader.Reader(lanes, threads)
        self.crews = [each for each in (self._fetcher, self._blocks) if each is not None]

    def stats(self) -> dict[str, float]:
        return {name: value for crew in self.crews for name, value in crew.stats.items()}

    def stop(self) -> None:
        for crew in self.crews:
            crew.stop()

    def read_ahead(
        self, batches: Iterator[Wanted], samples_of: Callable[[Wanted], Indices], locality: Locality
    ) -> Ahead[Wanted] | None:
        """None if there is nothing to read."""
        if self._blocks is None:
            return self._fetch_ahead(batches, samples_of, locality)
        batches, same = itertools.tee(batches) if self._fetcher else (batches, batches)
        blocks = BlocksAhead(self._blocks, batches, samples_of, locality)
        ranges = self._fetch_ahead(same, samples_of, locality)
        return blocks if ranges is None else Both(ranges, blocks)

    def pin(self, samples: Indices) -> Pinned | None:
        """Reads one batch's values now."""
        if self._streamed:
            return shelf.pin(self._streamed, samples)
        blocks = self._blocks.pin_now(samples) if self._blocks else None
        ahead = self._fetcher and self._fetch_ahead(iter([samples]), np.asarray, urgent=True)
        if not ahead:
            return blocks
        try:
            taken = ahead.take(wait=True)
        finally:
            ahead.cancel()
        return taken and (merge(taken[1], blocks) if blocks else taken[1])

    def _fetch_ahead(
        self,
        batches: Iterator[Wanted],
        samples_of: Callable[[Wanted], Indices],
        locality: Locality = ANY_ORDER,
        urgent: bool = False,
    ) -> ReadAhead[Wanted] | None:
        if (crew := self._fetcher) is None:
            return None

        def locate(some: list[Wanted]) -> tuple[Indices, Indices, list[int]]:
            parts = list(map(samples_of, some))
            samples = np.concatenate(parts)
            found = self.joined.find(samples) if self.joined else (np.zeros_like(samples), samples)
            return *found, list(map(len, parts))

        return ReadAhead(crew, batches, locate, locality, urgent)
