"""The shuffle for remote shards and for blocks, which keeps runs of neighbours on one rank."""

from __future__ import annotations

import functools
import hashlib
import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._arguments import whole
from stoker._blocks.window import blocks_of
from stoker._files import RUN_BYTES
from stoker._source import Indices, Source
from stoker._sources.joined import JoinedSource, opened_sources

# The layout of stoker_run.
RUN = np.dtype([("first", "<i8"), ("samples", "<i8"), ("slot_end", "<i8")])
_MOST_STREAMS = 2**16


@dataclass(frozen=True)
class RunShuffle:
    """For a loader's `shuffle`: deals runs of neighbouring samples to `streams` interleaved
    streams, each of which shuffles the samples of `window` runs at a time. See docs/cloud.md."""

    streams: int = 192
    window: int = 4

    def __post_init__(self) -> None:
        object.__setattr__(self, "streams", whole("streams", self.streams, 1, _MOST_STREAMS))
        object.__setattr__(self, "window", whole("window", self.window, 1, 2**32 - 1))

    @property
    def _window_bytes(self) -> int:
        """About how much a whole job is in the middle of."""
        return self.streams * self.window * RUN_BYTES

    @functools.cached_property
    def seats(self) -> NDArray[np.uint16]:
        """Each stream's place in a row of them all: its number with the digits reversed. Streams
        that follow each other are spread evenly over the row, and those with neighbouring runs sit
        together, since the digits' bases are the factors in the order that the core takes them."""
        seats, rest = np.zeros(1, np.int64), self.streams
        while rest > 1:
            base = next((odd for odd in range(3, rest + 1, 2) if rest % odd == 0), 2)
            rest //= base
            seats = np.add.outer(np.arange(base) * rest, seats).ravel()
        return seats.astype(np.uint16)


@dataclass(frozen=True, eq=False)
class Runs:
    """The table's numbers are places in `members`, or samples if there are none."""

    shuffle: RunShuffle
    table: NDArray[np.void]
    members: Indices | None
    of_mix: bool = False
    window_bytes: int = 0  # as in a Locality

    @functools.cached_property
    def fingerprint(self) -> str:
        return hashlib.blake2b(self.table.tobytes(), digest_size=16).hexdigest()

    @functools.cached_property
    def mix_fingerprint(self) -> str:
        """Parts share runs if they are of one opened dataset, which their data does not tell."""
        digest = hashlib.blake2b(self.fingerprint.encode(), digest_size=16)
        digest.update(b"" if self.members is None else self.members.data)
        return digest.hexdigest()


def has_shards(source: Source) -> bool:
    return any(each.has_runs for each in opened_sources(source))


def has_remote_shards(source: Source) -> bool:
    return any(each.has_remote_runs for each in opened_sources(source))


def _run_ends(source: Source) -> Indices:
    """If its columns are cut into blocks in several ways, the largest of them decide."""
    largest = max(blocks_of(source), key=lambda each: each.total_sizes.sum(), default=None)
    return source.run_ends() if largest is None else largest.ends[largest.counts > 0]


def _run_numbers(source: Source, samples: Indices) -> Indices:
    """Of each sample's run, counted through all the sources of a mix."""
    sources = opened_sources(source)
    firsts = np.cumsum([0, *(each.size for each in sources)])
    ends = [first + _run_ends(each) for first, each in zip(firsts, sources, strict=False)]
    if isinstance(source, JoinedSource):
        which, found = source.layout.find(samples)
        samples = firsts[which] + found
    return np.searchsorted(np.concatenate(ends), samples, side="right")


def _gather(numbers: Indices, edges: Indices) -> tuple[Indices, Indices | None]:
    """Puts the samples of each run side by side, but moves none over an edge. Gives the runs' ends,
    and the samples in their new order unless that is the old one."""
    members = np.arange(len(numbers))
    for start, end in itertools.pairwise(edges.tolist()):
        members[start:end] = start + np.argsort(numbers[start:end], kind="stable")
    ends = np.union1d(np.flatnonzero(np.diff(numbers[members])) + 1, edges[1:])
    return ends, members if (np.diff(members) < 0).any() else None


def find_runs(
    shuffle: RunShuffle, source: Source, indices: Indices | None, groups: NDArray[np.void] | None
) -> Runs:
    """A subset or a mix keeps to its sources' runs, so it fetches each of those once."""
    size = source.size if indices is None else len(indices)
    edges = np.array([0, size])
    if groups is not None:
        cuts = np.concatenate([groups["first"], groups["first"] + groups["samples"]])
        edges = np.union1d(edges, cuts.astype(np.int64))
    if indices is None and groups is None and not isinstance(source, JoinedSource):
        ends, members = _run_ends(source), None
    else:
        samples = np.arange(size) if indices is None else indices
        ends, members = _gather(_run_numbers(source, samples), edges)
    table = np.zeros(len(ends), RUN)
    table["samples"] = np.diff(ends, prepend=0)
    table["first"] = ends - table["samples"]
    for start, end in itertools.pairwise(np.searchsorted(ends, edges, side="right").tolist()):
        _core.arrange_runs(table[start:end])
    return Runs(shuffle, table, members, isinstance(source, JoinedSource))
