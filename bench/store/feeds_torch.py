"""Batches of torch tensors, from Stoker's Loader and from the DataLoader."""

import functools
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset

from bench.store import sides
from bench.store.data import Pair, Rows
from bench.store.iteration import WORKERS_A_CORE, Feed, Run
from bench.store.shelf import installed
from bench.store.sides import SUBJECT


class Stored(Dataset[Pair]):
    """An item is a whole batch, which is far quicker than a read for each sample."""

    def __init__(self, side: str, url: str) -> None:
        self._side = side
        self._url = url

    @functools.cached_property
    def _read(self) -> sides.Reader:
        return sides.module(self._side).open_reader(self._url)

    def __getitem__(self, rows: Rows) -> Pair:
        return self._read(rows)


@contextmanager
def _loader(dataset: Any, batches: list[Any], run: Run, collated: bool = False) -> Iterator[Any]:
    """Its workers have started and opened the store, as persistent ones have after an epoch."""
    sampler = batches[:1] * max(run.workers, 1)
    options = {"batch_sampler": sampler} if collated else {"sampler": sampler, "batch_size": None}
    if run.workers:
        # Neither tensorstore nor TileDB survives a fork from a process that has used it.
        options |= {"multiprocessing_context": "forkserver", "persistent_workers": True}
        options |= {"num_workers": run.workers, "prefetch_factor": run.depth}
    loader = DataLoader(dataset, **options)
    for _ in loader:
        pass
    sampler[:] = batches
    yield loader
    if run.workers:
        loader._iterator._shutdown_workers()


def _over_store(run: Run) -> Any:
    return _loader(Stored(run.peer, run.peer_url), run.batches(), run)


def _tensors(run: Run) -> TensorDataset:
    return TensorDataset(torch.from_numpy(run.data.images), torch.from_numpy(run.data.labels))


def _by_sample(run: Run) -> Any:
    return _loader(_tensors(run), [rows.tolist() for rows in run.batches()], run, collated=True)


class Gathered(TensorDataset):
    def __getitem__(self, rows: Any) -> Any:
        """index_select copies rows whole, where indexing would go element by element."""
        return [tensor.index_select(0, torch.from_numpy(rows)) for tensor in self.tensors]


def _by_batch(run: Run) -> Any:
    return _loader(Gathered(*_tensors(run).tensors), run.batches(), run)


def feeds(remote: bool) -> dict[str, Feed]:
    preloaded = [__name__, *(sides.module(side).__name__ for side in installed())]
    multiprocessing.set_forkserver_preload(preloaded)
    cores = len(os.sched_getaffinity(0))
    workers = tuple(each * cores for each in WORKERS_A_CORE) if remote else (0, cores)
    own = Feed(functools.partial(sides.module(SUBJECT).loader, output="torch"), (cores,))
    stored = {SUBJECT: own, "DataLoader over the best store": Feed(_over_store, workers)}
    in_memory = {
        "DataLoader over memory, sample by sample": Feed(_by_sample, workers),
        "DataLoader over memory, a batch at once": Feed(_by_batch, workers),
    }
    return stored if remote else stored | in_memory
