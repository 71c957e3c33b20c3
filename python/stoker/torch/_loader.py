"""The drop-in for torch's DataLoader, and its iterator."""

from __future__ import annotations

import copy
import functools
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar

import torch

from stoker._arguments import whole
from stoker._cpus import MOST_THREADS
from stoker._mix import WeightedMix
from stoker.torch._orderers import Orderers
from stoker.torch._passes import Passes
from stoker.torch._plan import Plan
from stoker.torch._progress import Progress, check_state

Sample_co = TypeVar("Sample_co", covariant=True)


class DataLoader(torch.utils.data.DataLoader[Sample_co]):  # type: ignore[misc]
    """Torch's DataLoader, which runs torchvision's datasets and transforms natively.

    The arguments are torch's, but for `threads`, which is by default the usable CPUs.
    docs/from-dataloader.md says what runs where, and so does `explain()`.
    """

    # Lightning rebuilds a loader from the names in this signature, so each must be spelt out.
    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: torch.Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
        threads: int | None = None,
    ) -> None:
        if isinstance(dataset, WeightedMix):
            raise TypeError("a DataLoader would ignore the mix's weights; use stoker.Loader")
        super().__init__(
            dataset,
            batch_size,
            shuffle,
            sampler,
            batch_sampler,
            num_workers,
            collate_fn,
            pin_memory,
            drop_last,
            timeout,
            worker_init_fn,
            multiprocessing_context,
            generator,
            prefetch_factor=prefetch_factor,
            persistent_workers=persistent_workers,
            pin_memory_device=pin_memory_device,
            in_order=in_order,
        )
        self.threads = None if threads is None else whole("threads", threads, 1, MOST_THREADS)
        self._passes = Passes()

    def __iter__(self) -> Iterator[Any]:
        return _Iterator(self)

    def __getstate__(self) -> dict[str, Any]:
        """A copy has no workers and no pass in progress, but keeps a state that was loaded."""
        return {**vars(self), "_iterator": None, "_passes": copy.copy(self._passes)}

    def explain(self) -> str:
        """Says what a pass begun now would run natively, and why the rest would not."""
        return Plan(self).explain()

    def state_dict(self) -> dict[str, Any]:
        """Plain data that says which batches the latest iterator has handed over."""
        if self._passes.restored is not None:
            return copy.deepcopy(self._passes.restored)
        progress = self._passes.progress or Progress(Orderers(self), None, {})
        state = progress.save(self._length())
        if not (state["in_order"] or state["finished"] or state["workers"]):
            warnings.warn(
                "with in_order=False, a state from the middle of a pass cannot be resumed",
                stacklevel=2,
            )
        return state

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next iterator go on from a state. After a finished pass it begins a new one."""
        if state:
            check_state(state, self._length(), Orderers(self))
            self._passes.restore(self, copy.deepcopy(dict(state)))
        else:
            self._passes.restored = None

    @functools.cached_property
    def _is_accelerate_prepared(self) -> bool:
        """Accelerate asks this just before it replaces a loader with torch's."""
        logging.getLogger("stoker").warning(
            "stoker.torch.DataLoader falls back: accelerator.prepare() rebuilds it as torch's; "
            "stoker.accelerate.prepare(accelerator, loader) keeps it native"
        )
        return False

    def _length(self) -> int | None:
        try:
            return len(self)
        except (TypeError, NotImplementedError):
            return None


class _Iterator:
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader = loader
        self._passes = loader._passes
        self._failures = 0
        # A restored pass waits for its first batch, since Lightning calls set_epoch after iter().
        self._restored = self._passes.restored
        if self._restored is None:
            self._start({})

    def __iter__(self) -> Iterator[Any]:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if self._restored is not None:
            return self._resume(self._restored)
        progress = self._progress
        try:
            batch = next(self._batches)
        except StopIteration:
            progress.finished = True
            raise
        except Exception:
            self._failures += 1
            raise
        if self._failures:
            # Only by going on does a program leave the batches that raised behind.
            progress.pass_over(self._failures)
            self._failures = 0
        progress.batches += 1
        if progress.drawn:
            progress.latest = progress.drawn.popleft()
        return batch

    def _start(self, saved: Mapping[str, Any]) -> None:
        self._progress, self._batches = self._passes.start(self._loader, saved)

    def _resume(self, state: dict[str, Any]) -> Any:
        self._restored = self._passes.restored = None
        orderers = Orderers(self._loader)
        goes_on = not state["finished"] and state["epoch"] == orderers.epoch
        with orderers.generators.replaying(state["draws"].get("upcoming", {})):
            self._start(state if goes_on else {})
            try:
                return next(self)
            except StopIteration:
                # Only now has the sampler or the stream shown that the saved pass was at its end.
                self._start({})
                return next(self)
