"""Keeps an engine at work ahead of the consumer, whatever order the samples come in."""

from __future__ import annotations

import functools
import itertools
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from stoker import _bundles, _core
from stoker._arguments import whole
from stoker._batch_transform import BatchTransform, Draws
from stoker._cache import trim_cache
from stoker._collation import Collator
from stoker._cpus import MOST_THREADS, default_threads
from stoker._cuda.placement import Placement
from stoker._cuda.transport import STATS, Transport
from stoker._engine import Engine, Items, Loaded, Ticket, stats_before_work
from stoker._errors import StorageError
from stoker._forking import FORKED
from stoker._pinned import ANY_ORDER, Locality, Pinned
from stoker._selection import Selection
from stoker._source import name_sample
from stoker._supply import stats_before_supply

# By default each thread has this many samples waiting for it: one run.
_QUEUED_A_THREAD = 16
_CLIPS_A_THREAD = 3

# Loads other items at once.
Load = Callable[[Items], Loaded]
# Gives a list of the batch, or an empty one if nothing is left of that.
Finish = Callable[[], list[Any]]


def _failing_later(start: Callable[[], Finish]) -> Finish:
    """A batch that is started early fails only when its turn has come."""
    try:
        return start()
    except Exception as error:
        failures = [error]

    def fail() -> list[Any]:
        raise failures.pop()

    return fail


def _raise_first(loaded: Loaded, load: Load) -> Loaded:
    if loaded.bad:
        raise loaded.bad[min(loaded.bad)]
    return loaded


@dataclass(slots=True)
class Request:
    """One batch that is wanted."""

    items: Items
    draws: Draws | None = None
    # Gives the batch without its bad samples. One that is left empty is not handed over.
    mend: Callable[[Loaded, Load], Loaded] = _raise_first
    on_hand_over: Callable[[], None] = lambda: None
    parts: Sequence[Request] = ()  # if it is a bundle of batches, which are handed over instead


def _in_bundles(requests: Iterator[Request], size: int) -> Iterator[Request]:
    while parts := list(itertools.islice(requests, size)):
        yield Request(_bundles.join([part.items for part in parts]), parts=parts)


class Feed:
    def __init__(
        self,
        selection: Selection,
        collator: Collator,
        batch_size: int,
        *,
        batch_transform: BatchTransform | None = None,
        threads: int | None = None,
        prefetch: int | None = None,
        max_bytes: int = _core.MAX_BYTES,
        cache_bytes: int = 0,
        placement: Placement | None = None,
        bundle_size: int = 1,
    ) -> None:
        threads = default_threads() if threads is None else threads
        self.threads = whole("threads", threads, 1, MOST_THREADS)
        if prefetch is None:
            clips = any(field.recipe and field.recipe.clip for field in selection.fields)
            queued = _CLIPS_A_THREAD if clips else _QUEUED_A_THREAD
            prefetch = max(2 * bundle_size, -(-queued * self.threads // batch_size))
        self.prefetch = whole("prefetch", prefetch, 1)
        self.open_passes = 0
        self.counts: Counter[str] = Counter()
        self._selection = selection
        self._collator = collator
        self._batch_transform = batch_transform
        self._max_bytes = whole("max_bytes", max_bytes, 1)
        self._cache_bytes = cache_bytes
        self._placement = placement
        assert bundle_size == 1 or placement is None, "a GPU's batches are started early one by one"
        self._bundle_size = bundle_size
        self._engine: Engine | None = None
        self._transport: Transport | None = None
        self._closed = False
        self._wait_seconds = 0.0

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_engine": None, "_transport": None, "open_passes": 0}

    def batches(self, requests: Iterator[Request], locality: Locality = ANY_ORDER) -> Iterator[Any]:
        """Submits requests `prefetch` ahead of the batch that it hands over. For remote data and
        for blocks it takes them much further ahead, and submits each once its bytes are there."""
        engine = self.running_engine()
        depth = self.prefetch // self._bundled
        if self._bundled > 1:
            requests = _in_bundles(requests, self._bundled)
            locality = locality._replace(bundled=self._bundled)
        ahead = engine.supply.read_ahead(requests, lambda each: each.items["sample"], locality)
        submitted: deque[tuple[Request, Ticket]] = deque()
        started: deque[Finish] = deque()

        def take(wait: bool) -> tuple[Request, Pinned | None] | None:
            if ahead is not None:
                return ahead.take(wait)
            return (request, None) if (request := next(requests, None)) else None

        def submit(needed: bool = False) -> None:
            while len(submitted) < depth and (taken := take(needed and not submitted)):
                submitted.append((taken[0], self._submit(engine, *taken)))

        def start() -> Finish:
            request = submitted[0][0]
            loaded = self._collect(engine, submitted.popleft()[1])
            submit()
            if not request.parts:
                return self._start(engine, request, loaded)
            pieces = _bundles.split(loaded, [part.items for part in request.parts])
            for part, piece in zip(request.parts, pieces, strict=True):
                started.append(functools.partial(self._start_and_finish, engine, part, piece))
            return started.popleft()

        def load() -> list[Any] | None:
            since = time.perf_counter()
            submit(needed=not started)
            if not (submitted or started):
                return None
            self._check_open()
            finish = started.popleft() if started else start()
            # The next batch goes to the GPU while the consumer works on this one.
            if self._transport and submitted and submitted[0][1].batch.done():
                started.append(_failing_later(start))
            handed = finish()
            self._wait_seconds += time.perf_counter() - since
            return handed

        self.open_passes += 1
        try:
            while (handed := load()) is not None:
                # No name holds on to the batch, so its buffer is free as soon as the user drops it.
                if handed:
                    yield handed.pop()
            if ahead is not None or engine.stats()["surveyed"]:
                trim_cache()
        finally:
            if ahead is not None:
                ahead.cancel()
                _core.release_free_memory()
            # A traceback may keep these frames, and with them the prefetched batches, alive.
            submitted.clear()
            started.clear()
            self.open_passes -= 1
            if not self.open_passes:
                engine.forget_failures()

    def stats(self) -> dict[str, Any]:
        engine = self._engine if self._engine and not self._engine.forked else None
        on_device = dict.fromkeys(STATS, 0) if self._placement else {}
        idle = stats_before_supply(self._selection.fields, self._selection.beside)
        return {
            **{name: self.counts[name] for name in ("batches", "samples", "bad_samples")},
            "wait_seconds": self._wait_seconds,
            **(engine.stats() if engine else stats_before_work()),
            **(self._transport.stats() if engine and self._transport else on_device),
            **(engine.supply.stats() if engine else idle),
        }

    def close(self) -> None:
        self._closed = True
        if self._engine is not None:
            self._engine.stop()
        if self._transport is not None:
            self._transport.stop()

    def running_engine(self) -> Engine:
        self._check_open()
        if self._engine is None or self._engine.forked:
            self._transport = Transport(self._placement) if self._placement else None
            self._engine = self._selection.make_engine(
                self._selection.fields,
                functools.partial(name_sample, self._selection.source),
                threads=self.threads,
                # Those in flight, the one being handed over, and the one that it replaces.
                spare_batches=self.prefetch // self._bundled + 2,
                max_bytes=self._max_bytes,
                cache_bytes=self._cache_bytes,
                courier=self._transport.courier if self._transport else None,
            )
        return self._engine

    @property
    def _bundled(self) -> int:
        """Two bundles are in flight, so the workers have one while the other is handed over."""
        return max(min(self._bundle_size, self.prefetch // 2), 1)

    def _check_open(self) -> None:
        if self._closed:
            raise RuntimeError("the loader is closed")

    def _submit(self, engine: Engine, request: Request, pinned: Pinned | None) -> Ticket:
        if self._batch_transform is None or request.draws is None or self._transport:
            return engine.submit(request.items, pinned=pinned)
        pictures = self._batch_transform.pictures
        return engine.submit_mixed(request.items, request.draws.mixes, pictures, pinned)

    def _load_now(self, engine: Engine, items: Items) -> Loaded:
        return self._collect(engine, engine.submit(items, urgent=True))

    def _collect(self, engine: Engine, ticket: Ticket) -> Loaded:
        try:
            loaded = engine.collect(ticket)
        except StorageError:
            if not self._selection.source.repair():
                raise
            loaded = engine.collect(engine.submit(ticket.items, urgent=True))
        loaded = self._collator.check(loaded)
        if loaded.bad and loaded.mixed:
            # Only Python could tell that they are bad, and by now they are in their neighbours.
            return self._load_now(engine, ticket.items)
        return loaded

    def _start_and_finish(self, engine: Engine, request: Request, loaded: Loaded) -> list[Any]:
        if engine.forked:
            raise RuntimeError(FORKED)
        return self._start(engine, request, loaded)()

    def _start(self, engine: Engine, request: Request, loaded: Loaded) -> Finish:
        # A parcel lasts only as long as the rows that first listed it.
        owners = list(loaded.rows)

        def load(items: Items) -> Loaded:
            others = self._load_now(engine, items)
            owners.extend(others.rows)
            return others

        loaded, draws = request.mend(loaded, load), request.draws
        if not (count := len(loaded.samples)):
            return list
        if self._batch_transform is None or draws is None:
            values = self._collator.values(loaded)
        else:
            values = self._batch_transform.values(loaded, draws, engine)
        transport = self._transport
        receive = transport and transport.send(values, count, draws.mixes if draws else (), owners)

        def finish() -> list[Any]:
            batch = self._collator.arrange(receive() if receive else values)
            handed = [draws.call(batch) if draws else batch]
            self.counts["batches"] += 1
            self.counts["samples"] += count
            request.on_hand_over()
            return handed

        return finish
