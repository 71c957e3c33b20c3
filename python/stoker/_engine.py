"""The core's engine, with its results as arrays and its failures as exceptions."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._blocks.table import Brought
from stoker._errors import (
    BadSampleError,
    StorageError,
    UndecodableError,
    UnreadableError,
    raise_if_out_of_memory,
)
from stoker._fields import Field, Rows
from stoker._followers import TargetField, ViewField
from stoker._hook import ClipReader, Hook, PythonWork
from stoker._mixing import Mix, pack
from stoker._pinned import Pinned
from stoker._supply import Supply

# The layout of stoker_item.
ITEM = np.dtype([("source", "<i8"), ("sample", "<i8"), ("key", "<u8")])
Items = NDArray[np.void]

# In the order of stoker_stage, of the rest of stoker_stats, and of stoker_status.
STAGES = ("read", "survey", "decode", "transform", "python", "write", "mix", "map")
_TOTALS = ("pool_bytes", "cache_bytes", "surveyed")
_BAD_SAMPLE, _STORAGE, _INVALID, _UNSUPPORTED, _NO_MEMORY, _HOOK_FAILED, _CANCELLED = range(1, 8)

# Names a sample's field for a message.
Namer = Callable[[int, str], str]


def one_item(sample: int = 0, key: int = 0) -> Items:
    return np.array([(0, sample, key)], ITEM)


@dataclass
class Loaded:
    """A batch in which some slots may hold bad samples."""

    samples: NDArray[np.int64]
    rows: list[Rows]
    bad: dict[int, BadSampleError]
    mixed: bool = False  # by the workers
    for_gpu_to_mix: Sequence[int] = ()  # fields of parcels

    def without_bad(self) -> Loaded:
        if not self.bad:
            return self
        kept = [slot for slot in range(len(self.samples)) if slot not in self.bad]
        rows = [
            field[kept] if isinstance(field, np.ndarray) else [field[slot] for slot in kept]
            for field in self.rows
        ]
        return Loaded(self.samples[kept], rows, {})


@dataclass
class Ticket:
    """A submitted batch. Dropping it cancels the work."""

    items: Items
    batch: _core.Batch
    brought: Brought | None


def _name_stats(numbers: list[int]) -> dict[str, Any]:
    seconds = {stage: numbers[index] / 1e9 for index, stage in enumerate(STAGES)}
    return {"worker_seconds": seconds, **dict(zip(_TOTALS, numbers[len(STAGES) :], strict=True))}


def stats_before_work() -> dict[str, Any]:
    return _name_stats([0] * (len(STAGES) + len(_TOTALS)))


def _clip_readers(fields: Sequence[Field]) -> dict[int, ClipReader]:
    readers: dict[int, ClipReader] = {}
    for place, field in enumerate(fields):
        if field.recipe and field.recipe.clip and not isinstance(field, ViewField):
            from stoker._video.reader import Reader

            readers[place] = Reader(field.recipe.clip, field.recipe.max_pixels)
    return readers


def _stop(engine: _core.Engine) -> None:
    # A callable may drop or close its own loader, and a worker cannot wait for itself.
    if _core.on_worker():
        threading.Thread(target=engine.stop, name="stoker-stop", daemon=False).start()
    else:
        engine.stop()


class Engine:
    """Without threads, `submit` does the work. Items name the samples of the fields' columns, and
    leave the source 0 even where those are joined from several.

    No worker reads the fields `beside` those, which are in blocks. Their rows come last."""

    def __init__(
        self,
        fields: Sequence[Field],
        name: Namer,
        *,
        threads: int = 0,
        spare_batches: int = 0,
        max_bytes: int = _core.MAX_BYTES,
        cache_bytes: int = 0,
        courier: _core.Courier | None = None,
        beside: Sequence[Field] = (),
    ) -> None:
        self.fields = fields
        self._beside = beside
        # Whether each stacked field's axes were CHW when last seen. A callable may decide that.
        self.channels_first: dict[int, bool] = {}
        self._process = os.getpid()
        self._name = name
        self._max_bytes = max_bytes
        # The programs that have callables share one list of them.
        lists = (field.recipe.program.callables for field in fields if field.recipe)
        parsers = {
            index: functools.partial(field.array_of, max_bytes=max_bytes)
            for index, field in enumerate(fields)
            if isinstance(field, TargetField)
        }
        self._work = PythonWork(max(lists, key=len, default=[]), parsers, _clip_readers(fields))
        described = tuple(field.describe() for field in fields)
        self._core = _core.Engine(
            described, self._make_hook(), threads, spare_batches, max_bytes, cache_bytes, courier
        )
        self.supply = Supply(fields, beside, threads, max_bytes)
        if self.supply.crews:
            weakref.finalize(self, self.supply.stop)
        if threads:
            # This also runs at exit, while workers can still get the GIL to finish their calls.
            weakref.finalize(self, _stop, self._core)

    @property
    def forked(self) -> bool:
        """Whether it belongs to a parent process, and is of no use here."""
        return self._process != os.getpid()

    def stop(self) -> None:
        self.supply.stop()
        _stop(self._core)

    def submit(self, items: Items, urgent: bool = False, pinned: Pinned | None = None) -> Ticket:
        """Values that are out of the workers' reach, and do not come pinned, are read first."""
        return self._queue(items, urgent, pinned or self.supply.pin(items["sample"]))

    def submit_mixed(
        self,
        items: Items,
        mixes: Sequence[Mix],
        fields: Sequence[int],
        pinned: Pinned | None = None,
    ) -> Ticket:
        """The workers also mix these fields, if every sample is in their stacks."""
        numbers = np.array(fields, np.uintp).tobytes()
        pinned = pinned or self.supply.pin(items["sample"])
        return self._queue(items, False, pinned, pack(mixes), numbers)

    def mix(self, stack: NDArray[Any], dtype: int, planar: bool, mixes: bytes) -> None:
        self._core.mix(stack, dtype, planar, mixes)

    def collect(self, ticket: Ticket) -> Loaded:
        """Waits for a batch. Failures other than bad samples are raised."""
        samples = ticket.items["sample"].copy()
        loaded = Loaded(samples, [], {}, ticket.batch.mixed())
        for failed in ticket.batch.wait():
            loaded.bad[failed[0]] = self._explain(ticket, *failed)
        for index, field in enumerate(self.fields):
            stack, own = ticket.batch.take(index)
            if stack is not None:
                self.channels_first[index] = stack[5]
            rows = field.rows(stack, own, len(samples))
            loaded.rows.append(self._parse(field, rows, loaded) if field.parsed_in_python else rows)
        self._add_objects(ticket, loaded)
        return loaded

    def load_one(self, items: Items) -> list[Any]:
        """The fields of one sample."""
        loaded = self.collect(self.submit(items))
        if loaded.bad:
            raise loaded.bad[0]
        return [rows[0] for rows in loaded.rows]

    def forget_failures(self) -> None:
        """Drops the exceptions of batches that nobody collected."""
        self._work.failures.clear()

    def stats(self) -> dict[str, Any]:
        return _name_stats(np.frombuffer(self._core.stats(), np.uint64).tolist())

    def _make_hook(self) -> Hook:
        return Hook(self._work)

    def _add_objects(self, ticket: Ticket, loaded: Loaded) -> None:
        for place, field in enumerate(self._beside, len(self.fields)):
            assert ticket.brought is not None
            values, failures = ticket.brought.objects(place, field.column, loaded.samples)
            loaded.rows.append(values)
            for slot, cause in failures.items():
                name = self._name(int(loaded.samples[slot]), field.name)
                loaded.bad.setdefault(slot, BadSampleError(f"{name}: {cause}"))

    def _queue(self, items: Items, urgent: bool, pinned: Pinned | None, *mixing: bytes) -> Ticket:
        lent = None if pinned is None else (pinned.buffers, pinned.places)
        batch = self._core.submit(self._by_source(items), urgent, lent, *mixing)
        return Ticket(items, batch, pinned.brought if pinned else None)

    def _explain(self, ticket: Ticket, slot: int, index: int, *failed: Any) -> BadSampleError:
        name = self._name(int(ticket.items["sample"][slot]), self.fields[index].name)
        cause = ticket.brought and ticket.brought.failure(self._origin(ticket, slot, index), slot)
        return BadSampleError(f"{name}: {cause}") if cause else self._bad_sample(name, *failed)

    def _origin(self, ticket: Ticket, slot: int, index: int) -> int:
        """The field whose stored value this one is made of."""
        return index

    def _by_source(self, items: Items) -> Items:
        if (joined := self.supply.joined) is not None:
            items = items.copy()
            items["source"], items["sample"] = joined.find(items["sample"])
        return items

    def _parse(self, field: Field, rows: Rows, loaded: Loaded) -> Rows:
        for slot, raw in enumerate(rows):
            if slot in loaded.bad:
                continue
            try:
                rows[slot] = field.parse(raw, self._max_bytes)
            except Exception as error:
                raise_if_out_of_memory(error)
                name = self._name(int(loaded.samples[slot]), field.name)
                loaded.bad[slot] = BadSampleError(f"{name}: not valid {field.column.kind}: {error}")
        return rows

    def _bad_sample(self, name: str, status: int, code: int, message: str) -> BadSampleError:
        """Raises instead, if the failure is not the sample's."""
        if status == _BAD_SAMPLE:
            return BadSampleError(f"{name}: {message}")
        if status == _HOOK_FAILED:
            failure = self._work.failures.pop(code, None) or RuntimeError(message)
            if isinstance(failure, UndecodableError):
                return BadSampleError(f"{name}: {failure}")
            if isinstance(failure, UnreadableError):
                raise StorageError(*failure.explain(name))
            failure.add_note(f"while loading {name}")
            raise failure
        if status == _STORAGE and code:
            raise StorageError(code, f"{name}: {message}: {os.strerror(code)}")
        if status == _CANCELLED:
            raise RuntimeError("the loader is closed")
        kind = {_STORAGE: StorageError, _NO_MEMORY: MemoryError}.get(status, ValueError)
        raise kind(f"{name}: {message}")
