"""The loader: joins an order, an engine and a selection of fields."""

from __future__ import annotations

import functools
import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from stoker import _core
from stoker._arguments import number, one_of, whole
from stoker._bad_samples import BadSamples, OnError
from stoker._batch_transform import BatchTransform, Draws
from stoker._cache import parse_size, trim_cache
from stoker._collation import OUTPUTS, Collator, Output
from stoker._cpus import available_cpus
from stoker._dataset import Dataset, name_sample
from stoker._engine import Engine, Items, Loaded, Ticket, stats_before_work
from stoker._errors import StorageError
from stoker._order import Order, Schedule
from stoker._pixels import dtype_name
from stoker._progress import Pass, Progress
from stoker._ranks import ranks_on_machine, resolve_ranks
from stoker._recipe import Mode, Recipe
from stoker._selection import Selection
from stoker._source import Indices
from stoker.transforms._compose import compile_views

MOST_THREADS = 1024
# By default each thread has this many samples waiting for it: one run.
_QUEUED_A_THREAD = 16

_Submitted = tuple[Ticket, Draws | None]


class Loader:
    """Iterates over a dataset in batches, a new epoch with each pass.

    docs/loader.md describes the options, and docs/guarantees.md what may be relied on.
    """

    def __init__(
        self,
        data: Dataset,
        batch_size: int,
        *,
        fields: Sequence[str] | None = None,
        mode: Mode | None = None,
        exif: bool = True,
        transform: Any = None,
        targets: Mapping[str, Any] | None = None,
        batch_transform: Any = None,
        shuffle: bool = False,
        seed: int = 0,
        drop_last: bool = False,
        distributed: bool | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        output: Output = "numpy",
        dtype: Any = None,
        channels_last: bool = False,
        draft: bool = False,
        cache: str | int | None = None,
        on_error: OnError = "raise",
        max_bad_share: float = 0.05,
        max_pixels: int = _core.MAX_PIXELS,
        max_scans: int = _core.MAX_SCANS,
        max_bytes: int = _core.MAX_BYTES,
    ) -> None:
        if not isinstance(data, Dataset):
            raise TypeError(f"data must come from stoker.open(), not be a {type(data).__name__}")
        self.dataset = data
        self.batch_size = whole("batch_size", batch_size, 1)
        self.rank, self.world_size = resolve_ranks(distributed, rank, world_size)
        if threads is None:
            threads = min(available_cpus(ranks_on_machine()), MOST_THREADS)
        self.threads = whole("threads", threads, 1, MOST_THREADS)
        if prefetch is None:
            prefetch = max(2, -(-_QUEUED_A_THREAD * self.threads // self.batch_size))
        self.prefetch = whole("prefetch", prefetch, 1)

        self._on_error = one_of("on_error", on_error, ("raise", "skip", "replace"))
        self._max_bad_share = number("max_bad_share", max_bad_share, 0, 1)
        self._max_bytes = whole("max_bytes", max_bytes, 1)
        self._cache_bytes = 0 if cache is None else parse_size(cache, "cache")
        if draft and self._cache_bytes:
            raise ValueError(
                "with both draft=True and cache=, a sample's pixels would depend on whether it "
                "fitted the cache; choose one"
            )
        if draft and isinstance(transform, list | tuple) and len(transform) > 1:
            raise ValueError("several views share one full-size decode; leave draft=True out")
        self._schedule = self._plan_epoch(bool(drop_last))
        self._progress = Progress(Order(len(data), bool(shuffle), seed), self.world_size > 1)
        recipe = Recipe(
            mode=mode,
            exif=exif,
            max_pixels=max_pixels,
            max_scans=max_scans,
            dtype=None if dtype is None else dtype_name(dtype),
            channels_last=channels_last,
            draft=draft,
        )
        self._programs = compile_views(transform)
        views = [replace(recipe, program=program) for program in self._programs]
        self._selection = Selection(data._source, fields, views, targets)
        self._collator = Collator(
            self._selection, one_of("output", output, OUTPUTS), isinstance(transform, list | tuple)
        )
        self._batch_transform = (
            None
            if batch_transform is None
            else BatchTransform(batch_transform, self._selection, self._collator)
        )
        self._engine: Engine | None = None
        self._closed = False
        self._open_passes = 0
        self._counts: Counter[str] = Counter()
        self._wait_seconds = 0.0

    def __len__(self) -> int:
        """The steps of a whole epoch, the same on every rank."""
        return len(self._schedule)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_engine": None, "_open_passes": 0}

    def __iter__(self) -> Iterator[Any]:
        # A generator does nothing before its first batch is asked for, so set_epoch still counts.
        engine = self._running_engine()
        current = self._progress.begin()
        self._open_passes += 1
        tickets: deque[_Submitted] = deque()
        finished = False
        try:
            yield from self._batches(engine, current, tickets)
            finished = True
        finally:
            self._progress.end(current, finished)
            # A traceback may keep these frames, and with them the prefetched batches, alive.
            tickets.clear()
            self._open_passes -= 1
            if not self._open_passes:
                engine.forget_failures()

    @property
    def epoch(self) -> int:
        """The epoch in progress or, between passes, the next one."""
        return (self._progress.reached if self._open_passes else self._progress.upcoming).epoch

    def set_epoch(self, epoch: int) -> None:
        """Chooses the next pass's epoch. Naming a restored epoch keeps the restored position."""
        self._progress.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """A few numbers and strings that say which batches have been handed over."""
        return self._progress.save(self.dataset._fingerprint)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a state, with its seed. Any rank's state serves all."""
        if state:
            self._progress.restore(state, self.dataset._fingerprint)

    def stats(self) -> dict[str, Any]:
        """Totals so far: how long the consumer waited, and where the workers' time went."""
        engine = self._engine
        return {
            **{name: self._counts[name] for name in ("batches", "samples", "bad_samples")},
            "wait_seconds": self._wait_seconds,
            **(engine.stats() if engine and not engine.forked else stats_before_work()),
        }

    def explain(self) -> str:
        """Says what the loader will do, and which transforms run natively."""
        order = self._progress.order
        lines = [
            f"data: {order.samples:,} samples; fields {', '.join(self._selection.names)}",
            f"order: {order.kind}, seed {order.seed}; rank {self.rank} of {self.world_size}; "
            f"{len(self):,} steps of up to {self.batch_size}",
            f"threads: {self.threads}; kernels: {_core.simd_level()}; prefetch: {self.prefetch}",
        ]
        for program in self._programs:
            title = f"view {program.view}" if len(self._programs) > 1 else "transform"
            lines += (f"{title}: {note}" for note in program.notes)
        for column, target in self._selection.targets.items():
            lines.append(f"target: {self._selection.name_of(column)}, as {target}")
        if self._batch_transform is not None:
            lines += (f"batch: {note}" for note in self._batch_transform.notes())
        return "\n".join(lines)

    def close(self) -> None:
        """Stops the workers for good. Batches that were handed over stay valid."""
        self._closed = True
        if self._engine is not None:
            self._engine.stop()

    def _plan_epoch(self, drop_last: bool) -> Schedule:
        count = len(self.dataset)
        if count == 0:
            raise ValueError("the dataset has no samples")
        if drop_last and self._on_error == "skip":
            raise ValueError(
                'drop_last=True promises full batches, which on_error="skip" would break; '
                'use on_error="replace"'
            )
        if drop_last and count < self.batch_size * self.world_size:
            raise ValueError(
                f"drop_last=True leaves no step: {count} samples do not fill {self.world_size} "
                f"x {self.batch_size}; use a smaller batch_size, or drop_last=False"
            )
        return Schedule(0, count, self.batch_size, self.rank, self.world_size, drop_last)

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("the loader is closed")

    def _running_engine(self) -> Engine:
        self._check_open()
        if self._engine is None or self._engine.forked:
            self._engine = Engine(
                self._selection.fields,
                functools.partial(name_sample, self.dataset._source),
                threads=self.threads,
                # Those in flight, the one being handed over, and the one that it replaces.
                spare_batches=self.prefetch + 2,
                max_bytes=self._max_bytes,
                cache_bytes=self._cache_bytes,
            )
        return self._engine

    def _items(self, current: Pass, positions: Indices, attempt: int) -> Items:
        items = current.order.items(current.start.epoch, positions, attempt)
        items["sample"] = self.dataset._samples(items["sample"])
        return items

    def _submit(self, engine: Engine, current: Pass, schedule: Schedule, step: int) -> _Submitted:
        items = self._items(current, schedule.positions(step), 0)
        if (transform := self._batch_transform) is None:
            return engine.submit(items), None
        epoch, position = current.start.epoch, schedule.boundary(step)
        draws = transform.draw(current.order.seed, epoch, self.rank, position)
        return engine.submit_mixed(items, draws.mixes, transform.pictures), draws

    def _collect(self, engine: Engine, ticket: Ticket) -> Loaded:
        try:
            loaded = engine.collect(ticket)
        except StorageError:
            if not self.dataset._source.repair():
                raise
            loaded = engine.collect(engine.submit(ticket.items, urgent=True))
        loaded = self._collator.check(loaded)
        if loaded.bad and loaded.mixed:
            # Only Python could tell that they are bad, and by now they are in their neighbours.
            return self._collect(engine, engine.submit(ticket.items, urgent=True))
        return loaded

    def _finish(self, engine: Engine, loaded: Loaded, draws: Draws | None) -> Any:
        if self._batch_transform is None or draws is None:
            return self._collator.arrange(self._collator.values(loaded))
        return self._batch_transform.finish(loaded, draws, engine)

    def _batches(self, engine: Engine, current: Pass, tickets: deque[_Submitted]) -> Iterator[Any]:
        schedule = replace(self._schedule, start=current.start.position)
        steps = len(schedule)
        share = (schedule.boundary(steps) - schedule.start) // self.world_size
        bad = BadSamples(self._on_error, self._max_bad_share, share, self.world_size > 1)

        def submit(step: int) -> None:
            if step < steps:
                tickets.append(self._submit(engine, current, schedule, step))

        def substitute(positions: Indices, attempt: int) -> Loaded:
            items = self._items(current, positions, attempt)
            return self._collect(engine, engine.submit(items, urgent=True))

        def load(step: int) -> list[Any]:
            self._check_open()
            started, bad_before = time.perf_counter(), bad.count
            draws = tickets[0][1]
            loaded = self._collect(engine, tickets.popleft()[0])
            submit(step + self.prefetch)
            loaded = bad.mend(loaded, schedule.positions(step), substitute)
            self._counts["bad_samples"] += bad.count - bad_before
            handed = [self._finish(engine, loaded, draws)] if len(loaded.samples) else []
            self._wait_seconds += time.perf_counter() - started
            if handed:
                self._counts.update(batches=1, samples=len(loaded.samples))
                self._progress.hand_over(current, schedule.boundary(step + 1), step == steps - 1)
            return handed

        for step in range(min(self.prefetch, steps)):
            submit(step)
        for step in range(steps):
            # No name holds on to the batch, so its buffer is free as soon as the user drops it.
            if handed := load(step):
                yield handed.pop()
        if engine.stats()["surveyed"]:
            trim_cache()
