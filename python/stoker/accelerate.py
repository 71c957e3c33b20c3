"""Prepares Stoker's loaders for Hugging Face Accelerate, and keeps them native.

Accelerate's own `prepare` ignores a `stoker.Loader`, and rebuilds any DataLoader as torch's.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from accelerate.data_loader import DataLoaderDispatcher, DataLoaderShard
from accelerate.utils import send_to_device

from stoker._loader import Loader
from stoker.torch import DataLoader

__all__ = ["PreparedLoader", "prepare"]

# What Accelerate passes on to the DataLoader that it builds, other than the order.
_OPTIONS = (
    "num_workers",
    "collate_fn",
    "pin_memory",
    "timeout",
    "worker_init_fn",
    "multiprocessing_context",
    "generator",
    "prefetch_factor",
    "persistent_workers",
    "in_order",
)


def prepare(accelerator: Any, loader: Any) -> Any:
    """Use it in the place of `accelerator.prepare(loader)`.

    It takes a `stoker.Loader`, a DataLoader, or what `accelerator.skip_first_batches` returns.
    """
    if isinstance(loader, Loader):
        return PreparedLoader(accelerator, loader)
    if not isinstance(loader, torch.utils.data.DataLoader):
        raise TypeError(
            f"this prepares a stoker.Loader or a DataLoader, not a {type(loader).__name__}; "
            "give models and optimisers to accelerator.prepare()"
        )
    threads = getattr(loader, "threads", None)
    if not isinstance(loader, DataLoaderShard | DataLoaderDispatcher):
        # This keeps the drop-in from logging that it is about to be replaced.
        vars(loader).setdefault("_is_accelerate_prepared", False)
        loader = accelerator.prepare_data_loader(loader)
    # Accelerate's wrapper shards, syncs and counts the padding. Only the loader inside it changes.
    if isinstance(loader, DataLoaderShard):
        loader.base_dataloader = _as_native(loader.base_dataloader, threads)
        loader.dl_state_dict = loader.base_dataloader.state_dict()
    return loader


def _as_native(loader: Any, threads: int | None) -> DataLoader[Any]:
    given_batches = loader.batch_size is None and loader.batch_sampler is not None
    order = ("batch_sampler",) if given_batches else ("sampler", "batch_size", "drop_last")
    arguments = {name: getattr(loader, name) for name in (*order, *_OPTIONS)}
    return DataLoader(loader.dataset, threads=threads, **arguments)


class PreparedLoader:
    """A `stoker.Loader` whose batches go to the accelerator's device, and whose last one syncs
    the gradients. Other attributes are the loader's."""

    # Nothing was padded, so gather_for_metrics has nothing to cut off.
    remainder = 0

    def __init__(self, accelerator: Any, loader: Loader) -> None:
        self.loader = loader
        self.end_of_dataloader = False
        self._accelerator = accelerator

    def __getattr__(self, name: str) -> Any:
        if name == "loader":
            raise AttributeError(name)
        return getattr(self.loader, name)

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        accelerator = self._accelerator
        accelerator.gradient_state._add_dataloader(self)
        try:
            for batch in self.loader:
                self.end_of_dataloader = self.loader.state_dict()["position"] == 0
                if accelerator.device_placement:
                    batch = send_to_device(batch, accelerator.device, accelerator.non_blocking)
                yield batch
        finally:
            accelerator.gradient_state._remove_dataloader(self)
