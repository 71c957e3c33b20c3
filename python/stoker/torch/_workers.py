"""A pass under torch's own loader, with or without Stoker inside its workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils.data import IterableDataset

from stoker.torch._reader import Reader, Wanted

_PASSED_ON = (
    "num_workers",
    "pin_memory",
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "prefetch_factor",
    "persistent_workers",
    "pin_memory_device",
    "in_order",
)


class _Relay:
    """Lets one loader, whose workers persist, take the indices of each pass in turn."""

    open: Callable[[], Iterator[Any]]

    def __iter__(self) -> Iterator[Any]:
        return self.open()


class _Batches:
    """Stands in for the dataset in a worker, also in get_worker_info(). Its items are batches."""

    def __init__(self, reader: Reader) -> None:
        self._stoker_reader = reader

    def __getitem__(self, wanted: Wanted) -> Any:
        return self._stoker_reader.collect(self._stoker_reader.submit(wanted))

    def __len__(self) -> int:
        return len(self._stoker_reader.dataset)

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_stoker")):
            raise AttributeError(name)
        return getattr(self._stoker_reader.dataset, name)


def _as_it_is(batch: Any) -> Any:
    return batch


class TorchLoader:
    """With a reader, the indices that it is given must be Wanted. `replaced` overrides options."""

    def __init__(
        self, loader: Any, generator: Any, reader: Reader | None = None, **replaced: Any
    ) -> None:
        self.is_native = reader is not None
        self._relay = _Relay()
        options = {name: getattr(loader, name) for name in _PASSED_ON}
        options.update(dataset=loader.dataset, collate_fn=loader.collate_fn, generator=generator)
        if isinstance(loader.dataset, IterableDataset):
            options.update(batch_size=loader.batch_size, drop_last=loader.drop_last)
        elif reader is None and loader.batch_sampler is not None:
            options.update(batch_sampler=self._relay)
        else:
            options.update(batch_size=None, sampler=self._relay)
        if reader is not None:
            options.update(dataset=_Batches(reader), collate_fn=_as_it_is)
        self.loader = torch.utils.data.DataLoader(**options | replaced)

    def start(self, open_indices: Callable[[], Iterator[Any]]) -> Iterator[Any]:
        self._relay.open = open_indices
        batches: Iterator[Any] = iter(self.loader)
        return batches
