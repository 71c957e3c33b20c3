"""Writes a whole pack."""

from __future__ import annotations

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from stoker._cpus import available_cpus
from stoker._packing.archiving import divide, measure, write_shard
from stoker._packing.destination import Destination
from stoker._packing.gathering import Gathered
from stoker._parallel import Job
from stoker._stored_index import format
from stoker._stored_index.describing import Describer
from stoker._stored_index.format import Described
from stoker._stored_index.places import write_durably

_MEASURED_AT_ONCE = 1024


@dataclass(frozen=True)
class Plan:
    seed: int | None  # None keeps the folder's order
    most_bytes: float = math.inf
    most_samples: float = math.inf
    index: bool = True


@dataclass(frozen=True)
class Packed:
    name: str
    samples: int
    size: int


def write_pack(found: Gathered, destination: Destination, plan: Plan) -> list[Packed]:
    if plan.seed is not None:
        # This generator's results are fixed for all versions of NumPy.
        order = np.random.RandomState(plan.seed).permutation(len(found.samples))
        found.samples = [found.samples[number] for number in order.tolist()]
    sizes = _measure_all(found)
    parts = divide(found, sizes, plan.most_bytes, plan.most_samples)
    with destination.staging():
        writer = _Writer(found, sizes, destination, plan.index)
        packed = writer.write(parts)
        destination.commit([shard.name for shard in packed], writer.finish_index())
    return packed


def _measure_all(found: Gathered) -> list[int]:
    def measure_some(first: int) -> list[int]:
        samples = found.samples[first : first + _MEASURED_AT_ONCE]
        job.advance(len(samples))
        return [measure(found.base, sample) for sample in samples]

    with Job("Measuring", len(found.samples), " samples") as job:
        parts = job.map(measure_some, range(0, len(found.samples), _MEASURED_AT_ONCE))
    return [size for part in parts for size in part]


class _Writer:
    def __init__(
        self, found: Gathered, sizes: Sequence[int], destination: Destination, index: bool
    ) -> None:
        self._found = found
        self._sizes = sizes
        self._destination = destination
        self._described: dict[str, Described] | None = {} if index else None
        self._index_files: list[str] = []

    def write(self, parts: Sequence[range]) -> list[Packed]:
        with (
            ThreadPoolExecutor(available_cpus()) as cores,
            Job("Packing", sum(self._sizes), "B") as job,
        ):
            return job.map(lambda pair: self._write_one(*pair, job, cores), enumerate(parts))

    def finish_index(self) -> list[str]:
        """The names of its files."""
        if self._described:
            self._stage(format.INDEX_NAME, format.pack_index(self._described))
        return self._index_files

    def _write_one(self, number: int, part: range, job: Job, cores: ThreadPoolExecutor) -> Packed:
        name = self._destination.shard_name(number)
        with self._destination.create(name) as file:
            write_shard(file, self._found, part, lambda sample: job.advance(self._sizes[sample]))
            write_durably(file)
            if self._described is not None:
                made = Describer(name, file.fileno(), lambda amount: job.advance()).describe(cores)
                self._described[name] = made.entry, made.table
                if made.points:
                    self._stage(name + format.POINTS_ENDING, [made.points])
            return Packed(name, len(part), file.tell())

    def _stage(self, name: str, pieces: list[bytes]) -> None:
        with self._destination.create(name) as file:
            write_durably(file, pieces)
        self._index_files.append(name)
