"""Finds what decides a loader's order, and what of that can be saved and set."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from torch import distributed
from torch.utils import data

from stoker.torch._generators import Generators

_DEEPEST_SAMPLER = 8
_TORCHS_SAMPLERS = (
    data.BatchSampler,
    data.SequentialSampler,
    data.RandomSampler,
    data.SubsetRandomSampler,
    data.WeightedRandomSampler,
    data.DistributedSampler,
)


def _has_state(holder: Any) -> bool:
    try:
        inspect.signature(holder.state_dict).bind()
    except (AttributeError, TypeError, ValueError):
        return False
    return hasattr(holder, "load_state_dict")


def _samplers(loader: Any) -> Iterator[Any]:
    """From the outermost in."""
    sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
    for _ in range(_DEEPEST_SAMPLER):
        if sampler is not None:
            yield sampler
        sampler = getattr(sampler, "sampler", getattr(sampler, "batch_sampler", None))


def _first_number(holders: Iterable[Any], *names: str) -> int | None:
    values = (getattr(holder, name, None) for holder in holders for name in names)
    return next((value for value in values if type(value) is int), None)


class Orderers:
    """What decides a loader's order: its samplers, or an iterable dataset."""

    def __init__(self, loader: Any) -> None:
        self.is_stream = isinstance(loader.dataset, data.IterableDataset)
        self._holders = [loader.dataset] if self.is_stream else list(_samplers(loader))
        self.are_torchs = all(type(holder) in _TORCHS_SAMPLERS for holder in self._holders)
        # Reading the states of the other generators takes as long as a small pass.
        self.generators = Generators([loader, *self._holders], only_torch=self.are_torchs)
        # What a count of batches depends on, besides the length. A stream's workers divide it.
        self.batching = {
            "batch_size": _first_number([loader, *self._holders], "batch_size"),
            "num_workers": loader.num_workers if self.is_stream else None,
        }
        self.rank = _first_number(self._holders, "rank", "process_index") or 0
        self.sampler = None if self.is_stream else next(filter(_has_state, self._holders), None)
        # With workers, the copies that move on are theirs.
        stateful = _has_state(loader.dataset)
        self.dataset = loader.dataset if stateful and not loader.num_workers else None
        self.workers_have_states = stateful and self.is_stream and bool(loader.num_workers)
        in_job = distributed.is_available() and distributed.is_initialized()
        self.process: int = distributed.get_rank() if in_job else 0

    @property
    def epoch(self) -> int | None:
        return _first_number(self._with_epochs(), "epoch")

    def set_epoch(self, epoch: int) -> None:
        for holder in self._with_epochs():
            holder.set_epoch(epoch)

    def saved_here(self, state: Mapping[str, Any]) -> bool:
        """Lightning gives every rank the first one's state."""
        return bool(state["rank"] == self.rank and state.get("process", 0) == self.process)

    def sampler_state(self) -> Any:
        state = None if self.sampler is None else self.sampler.state_dict()
        # This is for each batch, and a deep copy of a whole permutation would take too long.
        if isinstance(state, dict):
            return {name: copy.copy(value) for name, value in state.items()}
        return copy.copy(state)

    def _with_epochs(self) -> list[Any]:
        return [holder for holder in self._holders if hasattr(holder, "set_epoch")]
