"""The threads that get pieces from the disk cache or the network."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

from stoker._crew import Crew
from stoker._remote.cached import read_ranges
from stoker._remote.needs import Needs, Opening, RemoteColumns
from stoker._remote.pieces import Piece
from stoker._remote.room import Room
from stoker._remote.vouched import NoPointsError, add_probe, check_leads
from stoker._source import Indices

STATS = ("fetched_bytes", "disk_cache_bytes", "fetch_wait_seconds")

# In flight at once. Small objects meet the first limit, and shards the second.
_MOST_REQUESTS = 128
_MOST_BYTES = 64 << 20


@dataclass(slots=True, eq=False)
class Errand:
    opening: Opening
    stop: threading.Event
    span: int = 0
    outcome: bool | BaseException | None = None
    pending: threading.Lock = field(default_factory=threading.Lock)


class Fetcher(Crew[Piece | Errand]):
    def __init__(self, columns: RemoteColumns) -> None:
        super().__init__("stoker-fetch", _MOST_REQUESTS, _MOST_BYTES)
        self.columns = columns
        self._fetched_bytes = self._disk_bytes = 0
        self._room = Room(columns)

    @property
    def stats(self) -> dict[str, float]:
        totals = self._fetched_bytes, self._disk_bytes, self.wait_seconds
        return dict(zip(STATS, totals, strict=True))

    def open_soon(self, sources: Indices, samples: Indices, stop: threading.Event) -> list[Errand]:
        """Has the objects of these samples opened, if they are not yet."""
        errands = [Errand(each, stop) for each in self.columns.openings(sources, samples)]
        if errands:
            self.launch(errands, urgent=True)
        return errands

    def needs(self, sources: Indices, samples: Indices, stop: threading.Event) -> Needs:
        for errand in self.open_soon(sources, samples, stop):
            self.wait(errand)
            if isinstance(errand.outcome, BaseException):
                raise errand.outcome
        return self.columns.needs(sources, samples)

    def _run(self, job: Piece | Errand) -> memoryview | bool:
        if isinstance(job, Piece):
            return self._fetch(job)
        job.opening(job.stop)
        return True

    def _fetch(self, piece: Piece) -> memoryview:
        probe = self.columns.probe(piece.object, int(piece.ranges[1, -1]))
        reads = add_probe(piece.ranges, piece.leads, probe)
        try:
            data, *_ = (self._read(piece, ranges, leads) for ranges, leads in reads)
        except NoPointsError:
            return memoryview(bytes(piece.size))
        return piece.keep(data[: piece.span])

    def _read(self, piece: Piece, ranges: Indices, leads: Indices) -> memoryview:
        source, pages = self.columns.open(piece.object)
        read = read_ranges(source, pages, ranges, self._room, piece.stop)
        with self._changed:
            self._fetched_bytes += read.fetched
            self._disk_bytes += read.from_disk
        check_leads(source.url, read.data, ranges[0] - ranges[0, 0], leads)
        return read.data
