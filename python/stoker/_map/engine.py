"""An engine whose workers call a map, and whose batches bring back what it returned."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stoker import _core
from stoker._engine import Engine, Items, Loaded, Namer, Ticket
from stoker._errors import BadSampleError
from stoker._fields import Field
from stoker._hook import Hook, PythonWork
from stoker._map.inputs import NO_PLACE
from stoker._map.mapper import Mapper, Values
from stoker._map.pictures import Given
from stoker._map.stored import DamagedError, Reader, Stored, Whereabouts
from stoker._pinned import Pinned

# What the fields are made of and which to read ahead, or None if the sample failed.
Reply = tuple[list[tuple[int, Given]], list[int]] | None

_LOCK_SLICE_SECONDS = 0.05


class _Outcomes:
    """A batch's. Only its ticket keeps them alive, so they go when the batch is abandoned."""

    def __init__(self, mapper: Mapper, items: Items, pinned: Pinned | None) -> None:
        self.whereabouts = Whereabouts(mapper.inputs, items["sample"].copy(), pinned)
        self.values: list[Values | None] = [None] * len(items)
        self.failures: dict[int, BaseException] = {}


@dataclass
class _MapTicket(Ticket):
    outcomes: _Outcomes


class _MapWork:
    def __init__(self, mapper: Mapper, max_bytes: int) -> None:
        self.mapper = mapper
        # By the address of their batch. A worker may get to one before it has been entered here,
        # so the lock is held from submitting to entering.
        self.outcomes = weakref.WeakValueDictionary[int, _Outcomes]()
        self.lock = threading.RLock()
        self.stopped = False
        self._reader = Reader(max_bytes)

    def run(self, address: int, slot: int, key: int, raw: dict[int, bytes]) -> Reply:
        if (outcomes := self._find(address)) is None:
            return None
        try:
            stored = Stored(outcomes.whereabouts, slot, raw, self._reader)
            givens, outcomes.values[slot] = self.mapper.apply(stored, key)
            return givens, stored.to_read_ahead
        except BaseException as failure:
            outcomes.failures[slot] = failure
            # The traceback keeps this frame, which would otherwise close a cycle.
            del outcomes
            return None

    def _find(self, address: int) -> _Outcomes | None:
        # A signal's handler may close the loader, and wait for this worker, with the lock held.
        while not self.lock.acquire(timeout=_LOCK_SLICE_SECONDS):
            if self.stopped:
                return None
        try:
            return self.outcomes.get(address)
        finally:
            self.lock.release()


class _MapHook(Hook):
    def __init__(self, work: PythonWork, map_work: _MapWork) -> None:
        super().__init__(work)
        self._map_work = weakref.ref(map_work)

    def map(self, address: int, slot: int, key: int, raw: dict[int, bytes]) -> Reply:
        work = self._map_work()
        return None if work is None else work.run(address, slot, key, raw)


class MapEngine(Engine):
    """Its batches have one more row than it has fields: each sample's other values."""

    def __init__(
        self,
        mapper: Mapper,
        fields: Sequence[Field],
        name: Namer,
        *,
        max_bytes: int = _core.MAX_BYTES,
        **options: Any,
    ) -> None:
        self._map_work = _MapWork(mapper, max_bytes)
        super().__init__(fields, name, max_bytes=max_bytes, beside=mapper.inputs.beside, **options)

    def stop(self) -> None:
        self._map_work.stopped = True
        super().stop()

    def _add_objects(self, ticket: Ticket, loaded: Loaded) -> None:
        assert isinstance(ticket, _MapTicket)
        loaded.rows.append(ticket.outcomes.values)

    def _make_hook(self) -> Hook:
        return _MapHook(self._work, self._map_work)

    def _queue(self, items: Items, urgent: bool, pinned: Pinned | None, *mixing: bytes) -> Ticket:
        outcomes = _Outcomes(self._map_work.mapper, items, pinned)
        with self._map_work.lock:
            batch = super()._queue(items, urgent, pinned, *mixing).batch
            self._map_work.outcomes[batch.address()] = outcomes
        return _MapTicket(items, batch, pinned.brought if pinned else None, outcomes)

    def _origin(self, ticket: Ticket, slot: int, index: int) -> int:
        assert isinstance(ticket, _MapTicket)
        batch = ticket.outcomes.whereabouts
        found = batch.inputs.opened[batch.sources[slot]].inputs.get(self.fields[index].name)
        return index if found is None or found.place == NO_PLACE else found.place

    def _explain(self, ticket: Ticket, slot: int, index: int, *failed: Any) -> BadSampleError:
        assert isinstance(ticket, _MapTicket)
        failure = ticket.outcomes.failures.pop(slot, None)
        if failure is None and self.fields:
            return super()._explain(ticket, slot, index, *failed)
        data, samples = self._map_work.mapper.inputs.data, ticket.items["sample"]
        name = f"sample {data.keys(samples[[slot]])[0]!r} in {data.locate(int(samples[slot]))}"
        if failure is None:
            return self._bad_sample(name, *failed)
        if not isinstance(failure, BadSampleError):
            failure.add_note(f"while mapping {name}")
            raise failure
        named = isinstance(failure, DamagedError)
        bad = BadSampleError(
            str(failure) if named else f"{name}: {str(failure) or 'the map refused it'}"
        )
        bad.__cause__ = None if named else failure
        return bad
