"""How well each shuffle mixes a dataset that is sorted by class, and what its ranks must fetch.

    python -m bench.mixing

The dataset has ImageNet's counts and about its sizes, and exists only as an index. Stoker's rows
come from real loaders over it. WebDataset's are a simulation of its usual pipeline.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

import numpy as np

import stoker
from stoker._files import MEMBER, STAMP, Members, Strings
from stoker._sampling import Shuffle
from stoker._source import Column, Indices, Source

SAMPLES, CLASSES, SHARDS = 1_281_167, 1000, 1024
MEDIAN_BYTES, SPREAD = 95_000, 0.6
BATCH_SIZE, STRETCH, STEPS, WARM_UP = 256, 20, 40, 30
WORKERS = 8
SHARD_ENDS = np.linspace(0, SAMPLES, SHARDS + 1).astype(np.int64)[1:]


class Imagined(Source):
    def __init__(self) -> None:
        sizes = np.random.default_rng(0).lognormal(np.log(MEDIAN_BYTES), SPREAD, SAMPLES)
        members = np.zeros(SAMPLES, MEMBER)
        members["offset"] = np.concatenate(
            [np.cumsum(shard) - shard for shard in np.split(sizes, SHARD_ENDS[:-1])]
        )
        paths, stamps = Strings.pack([b""] * SHARDS), np.zeros(SHARDS, STAMP)
        ends = SHARD_ENDS.astype(np.uint64), np.arange(1, SAMPLES + 1, dtype=np.uint64)
        self.columns = {"bin": Column("bytes", Members(paths, stamps, *ends, members, (0,), False))}
        self.size, self.absent, self.classes, self.fingerprint = SAMPLES, {}, None, ""

    def keys(self, samples: Indices) -> list[str]:
        return list(map(str, samples))

    def locate(self, sample: int) -> str:
        return "nowhere"


def stoker_batches(
    data: stoker.Dataset, shuffle: Shuffle, rank: int, ranks: int
) -> Iterator[Indices]:
    with stoker.Loader(
        data, BATCH_SIZE, fields=["index"], shuffle=shuffle, rank=rank, world_size=ranks, threads=1
    ) as loader:
        yield from (batch for (batch,) in loader)


def through_buffer(samples: Iterable[int], size: int, seed: int) -> Iterator[int]:
    rng, buffer = np.random.default_rng(seed), []
    for sample in samples:
        buffer.append(sample)
        if len(buffer) == size:
            yield buffer.pop(rng.integers(size))


def webdataset_batches(buffer: int, rank: int, ranks: int) -> Iterator[Indices]:
    """Shuffled shards are split by rank and worker, and the workers take turns to give a batch."""
    shards = np.split(np.arange(SAMPLES), SHARD_ENDS[:-1])
    order = np.random.default_rng(0).permutation(SHARDS)[rank::ranks]
    workers = []
    for worker in range(WORKERS):
        own = itertools.cycle(order[worker::WORKERS])
        samples = itertools.chain.from_iterable(shards[number] for number in own)
        workers.append(through_buffer(samples, buffer, rank * WORKERS + worker))
    return (np.fromiter(worker, np.int64, BATCH_SIZE) for worker in itertools.cycle(workers))


def mixing(of_ranks: list[Iterator[Indices]]) -> list[str]:
    """The mean count of classes in a rank's batch, in a step, and in a stretch of steps."""
    batches = [list(itertools.islice(each, WARM_UP, WARM_UP + STEPS)) for each in of_ranks]
    labels = np.swapaxes(batches, 0, 1) * CLASSES // SAMPLES
    sizes = BATCH_SIZE, BATCH_SIZE * len(of_ranks), BATCH_SIZE * len(of_ranks) * STRETCH
    counts = ([len(np.unique(row)) for row in labels.reshape(-1, size)] for size in sizes)
    return [f"{np.mean(each):.0f}" for each in counts]


def fetched(data: stoker.Dataset, shuffle: Shuffle, ranks: int) -> str:
    """The runs that the worst of a few ranks touches in an epoch, over an even share of all."""
    ends, touched = data._source.run_ends(), []
    for rank in {0, ranks // 3, ranks // 2}:
        samples = np.concatenate(list(stoker_batches(data, shuffle, rank, ranks)))
        touched.append(len(np.unique(np.searchsorted(ends, samples, side="right"))))
    return f"{max(touched) * ranks / len(ends):.2f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    data = stoker.Dataset(Imagined())
    print_row("ranks", "shuffle", "classes in a batch", "in a step", f"in {STRETCH} steps")
    print_row(*["---"] * 5)
    shuffles: list[Shuffle] = ["full", "runs", stoker.RunShuffle(window=32)]
    for ranks in (1, 8, 64):
        for shuffle in shuffles:
            batches = [stoker_batches(data, shuffle, rank, ranks) for rank in range(ranks)]
            print_row(ranks, f"`{shuffle!r}`", *mixing(batches))
        for buffer in (1000, 5000):
            batches = [webdataset_batches(buffer, rank, ranks) for rank in range(ranks)]
            print_row(ranks, f"WebDataset, buffer {buffer:,}", *mixing(batches))
    world_sizes = (4, 5, 7, 8, 10, 20, 24, 40, 64, 128, 256)
    print()
    print_row("ranks", *world_sizes)
    print_row(*["---"] * (1 + len(world_sizes)))
    print_row("fetched, over the share", *(fetched(data, "runs", ranks) for ranks in world_sizes))


if __name__ == "__main__":
    main()
