"""Starts a loader's passes, drawing from torch's generators just when torch's loader would."""

from __future__ import annotations

import copy
import functools
import itertools
import logging
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch.utils.data._utils.pin_memory import pin_memory

from stoker import _core
from stoker.torch._feeds import Feeds
from stoker.torch._generators import draw_seed, peek_seed, private_generator
from stoker.torch._orderers import Orderers
from stoker.torch._plan import Plan
from stoker.torch._progress import Progress
from stoker.torch._reader import Reader, Wanted
from stoker.torch._streams import Stamper, start_worker
from stoker.torch._threads import Pinned, Prefetched, can_pin
from stoker.torch._workers import TorchLoader

logger = logging.getLogger("stoker")


def _derive(seed: int, purpose: str) -> int:
    return _core.checksum(purpose.encode(), seed) >> 1


def _wanted(progress: Progress, indices: Iterator[Any]) -> Iterator[Wanted]:
    # The sampler's rank, not the process's: those that share a model's layers need equal batches.
    seed = _derive(progress.seed or 0, f"rank {progress.orderers.rank}")
    return map(Wanted, indices, itertools.repeat(seed), itertools.count(progress.batches))


def _later(start: Callable[[], Iterator[Any]]) -> Iterator[Any]:
    # Unlike a generator, a chain goes on after an exception.
    return itertools.chain.from_iterable(each() for each in [start])


def _on_threads(loader: Any, reader: Reader, wanted: Iterator[Wanted]) -> Iterator[Any]:
    batches = Prefetched(lambda: reader, wanted, looks_ahead=True)
    return Pinned(batches) if loader.pin_memory and can_pin() else batches


def _following_edits(loader: Any, plan: Plan, feeds: Feeds) -> Callable[[], Reader]:
    reader, watch = Reader(loader, plan, feeds), plan.watch()

    def present_reader() -> Reader:
        nonlocal reader, watch
        if watch.sees_an_edit():
            edited = Plan(loader)
            reader, watch = Reader(loader, edited, feeds), edited.watch()
        return reader

    return present_reader


class Passes:
    """What a loader keeps from one pass to the next. It does not refer to the loader, so that
    dropping that stops the workers at once."""

    def __init__(self) -> None:
        self.progress: Progress | None = None
        self.restored: dict[str, Any] | None = None  # for the next pass
        self.seed: int | None = None  # of the latest
        self._feeds = Feeds()
        self._persistent: TorchLoader | None = None
        # Stands for persistent workers where none start, and like them keeps the first pass's data.
        self._persistent_reader: Reader | None = None
        self._logged = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "progress": None, "_persistent": None, "_persistent_reader": None}

    def restore(self, loader: Any, state: dict[str, Any]) -> None:
        orderers = Orderers(loader)
        orderers.generators.write(state["generators"])
        if state["epoch"] is not None and not state["finished"]:
            orderers.set_epoch(state["epoch"])
        if orderers.is_stream and not state["finished"] and not orderers.saved_here(state):
            # It would lead into the other rank's part of the stream.
            state["dataset"] = None
        for holder, own in ((orderers.sampler, "sampler"), (orderers.dataset, "dataset")):
            if holder is not None and state[own] is not None:
                holder.load_state_dict(copy.deepcopy(state[own]))
        self.restored, self.seed = state, state["seed"]
        self._persistent = self._persistent_reader = None

    def start(self, loader: Any, saved: Mapping[str, Any]) -> tuple[Progress, Iterator[Any]]:
        """A new pass, or with `saved` the rest of an earlier one."""
        orderers = Orderers(loader)
        if saved:
            self.seed = seed = saved["seed"]
            # A stream's workers need the seeds that they had. Others should not repeat their draws.
            draws_seed = orderers.is_stream and bool(saved["draws"].get("open"))
        elif loader.persistent_workers and self.seed is not None:
            self.seed = seed = _derive(self.seed, "next pass")
            draws_seed = False
        else:
            self.seed = seed = peek_seed(loader.generator)
            draws_seed = True
        self.progress = progress = Progress(orderers, seed, saved)
        generator = loader.generator
        if not draws_seed:
            offset = 0 if orderers.is_stream else progress.batches
            generator = private_generator(_derive(seed, f"workers {offset}"))
        if orderers.is_stream:
            return progress, self._stream(loader, progress, generator)
        sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
        open_indices = functools.partial(progress.open_indices, sampler)
        if loader.num_workers:
            return progress, self._with_workers(loader, progress, open_indices, generator)
        indices = open_indices()
        draw_seed(generator)
        return progress, _later(lambda: self._without_workers(loader, progress, indices))

    def _plan(self, loader: Any) -> Plan:
        plan = Plan(loader)
        if not self._logged and (fallbacks := plan.fallbacks()):
            self._logged = True
            logger.warning("stoker.torch.DataLoader falls back: %s", "; ".join(fallbacks))
        return plan

    def _keep(self, loader: Any, inner: TorchLoader) -> None:
        if loader.persistent_workers:
            # Lightning ends persistent workers through this attribute, and then clears it.
            self._persistent, loader._iterator = inner, inner.loader._iterator

    def _kept(self, loader: Any) -> TorchLoader | None:
        return None if loader._iterator is None else self._persistent

    def _stream(self, loader: Any, progress: Progress, generator: Any) -> Iterator[Any]:
        self._plan(loader)
        progress.in_order = loader.in_order or not loader.num_workers
        replaced, marks = {}, progress.bookmarks
        if marks is not None:
            places = copy.deepcopy(marks.places)
            replaced = {
                "collate_fn": Stamper(loader.collate_fn, loader.batch_size),
                "worker_init_fn": functools.partial(start_worker, loader.worker_init_fn, places),
            }
        inner = self._kept(loader) or TorchLoader(loader, generator, None, **replaced)
        batches = progress.open(inner.loader, iter if marks is None else marks.follow)
        self._keep(loader, inner)
        return batches

    def _without_workers(
        self, loader: Any, progress: Progress, indices: Iterator[Any]
    ) -> Iterator[Any]:
        plan = self._plan(loader)
        if plan.route == "torch":
            return TorchLoader(loader, private_generator(0)).start(lambda: indices)
        # Another sampler may follow the training, which without workers it is entitled to.
        looks_ahead = progress.orderers.are_torchs
        reader = _following_edits(loader, plan, self._feeds)
        batches = Prefetched(reader, _wanted(progress, indices), looks_ahead)
        return map(pin_memory, batches) if loader.pin_memory and can_pin() else batches

    def _with_workers(
        self,
        loader: Any,
        progress: Progress,
        open_indices: Callable[[], Iterator[Any]],
        generator: Any,
    ) -> Iterator[Any]:
        inner = self._kept(loader)
        if self._persistent_reader is not None:
            return _on_threads(loader, self._persistent_reader, _wanted(progress, open_indices()))
        if inner is None:
            plan = self._plan(loader)
            reader = None if plan.route == "torch" else Reader(loader, plan, self._feeds)
            if reader is not None and plan.route == "threads":
                if generator is loader.generator:
                    # As torch starts its workers, it opens the sampler once before the seed's draw.
                    open_indices()
                    draw_seed(generator)
                self._persistent_reader = reader if loader.persistent_workers else None
                return _on_threads(loader, reader, _wanted(progress, open_indices()))
            inner = TorchLoader(loader, generator, reader)
        native, progress.in_order = inner.is_native, loader.in_order
        batches = inner.start(
            lambda: _wanted(progress, open_indices()) if native else open_indices()
        )
        self._keep(loader, inner)
        return batches
