"""Reads and parses a sample's fields, each only once the map asks for it."""

from __future__ import annotations

import copy
import functools
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._blocks.storage import Blocked
from stoker._engine import Engine, one_item
from stoker._errors import BadSampleError, raise_if_out_of_memory
from stoker._fields import Field, parse
from stoker._files import Members
from stoker._forking import fork_gate
from stoker._map.encoded import Encoded
from stoker._map.inputs import Input, Inputs, Opened
from stoker._pinned import Pinned
from stoker._pixels import is_tensor
from stoker._source import Column, Indices, name_sample
from stoker._storage import Storage

# Once the map has used a member up to this size, workers read that field before they take the
# GIL. A larger one is worth asking for each time, in case the map needs it only now and then.
_MOST_READ_AHEAD = 64 << 10
_NOT_READ = object()


class DamagedError(BadSampleError):
    """Its message already names the sample."""


class MissingError(DamagedError, KeyError):
    """To a map, the sample is a dict that lacks a key."""

    def __str__(self) -> str:
        return str(self.args[0])


class Reader:
    """Reads any one value as it is stored, on any thread, and releases the GIL meanwhile."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._engines: dict[Column, Engine] = {}

    def read(self, opened: Opened, name: str, number: int) -> bytes:
        column = opened.inputs[name].column
        engine = self._engines.get(column)
        if engine is None or engine.forked:
            field = Field(name, replace(column, kind="bytes", gzipped=False))
            namer = functools.partial(name_sample, opened.source)
            engine = self._engines[column] = Engine([field], namer, max_bytes=self.max_bytes)
        try:
            data: bytes | NDArray[Any] = engine.load_one(one_item(number))[0]
        except BadSampleError as error:
            raise DamagedError(str(error)) from None
        return data if isinstance(data, bytes) else data.tobytes()


def _pinned_or_read(
    pinned: weakref.ref[Pinned], found: Input, slot: int, read: Callable[[], bytes]
) -> bytes:
    """A map may keep a picture that it has not read, and must not keep a batch's pieces with it."""
    held = pinned()
    fetched = held.value(found.place, slot) if held else None
    value = None if fetched is None else found.storage.unwrap(fetched)
    return read() if value is None else value


def _refuse_to_read_objects() -> bytes:
    raise ValueError(
        "COCO's masks are drawn after the map, which can only pass them on; to drop an object, "
        "give its box no area"
    )


class Whereabouts:
    """Where a batch's samples are stored, and their identity. That is quicker for all at once."""

    def __init__(self, inputs: Inputs, samples: Indices, pinned: Pinned | None) -> None:
        self.inputs = inputs
        self.pinned = pinned
        self.samples = samples
        self.sources, self.numbers = (found.tolist() for found in inputs.find(samples))
        self._identity: dict[str, list[Any]] = {}

    def identity(self, name: str) -> list[Any]:
        if name not in self._identity:
            data, samples = self.inputs.data, self.samples
            values = data.keys(samples) if name == "key" else data.numbers(name, samples).tolist()
            self._identity[name] = values
        return self._identity[name]


def _private(value: Any) -> Any:
    """The map may change what it is given, and the data must stay as it is."""
    if isinstance(value, np.integer):
        return value.item()
    if isinstance(value, np.ndarray):
        return np.array(value)
    mutable = isinstance(value, list | tuple | dict | set | bytearray) or is_tensor(value)
    return copy.deepcopy(value) if mutable else value


class Stored:
    """One sample. `raw` has the bytes that a worker has read ahead, by their place."""

    def __init__(
        self, batch: Whereabouts, slot: int, raw: dict[int, bytes], reader: Reader
    ) -> None:
        self.data = batch.inputs.data
        self.opened = batch.inputs.opened[batch.sources[slot]]
        self.given: dict[Input, Any] = {}
        self.to_read_ahead: list[int] = []
        # Whether the map went through the sample's names, as `{**sample}` does.
        self.listed = False
        self._batch = batch
        self._slot = slot
        self._number: int = batch.numbers[slot]
        self._raw = raw
        self._reader = reader
        self.max_bytes = reader.max_bytes
        self._tags: set[int] | None = None

    def names(self) -> list[str]:
        return [*filter(self.holds, self.opened.inputs), *self.data.identity]

    def holds(self, name: str) -> bool:
        found = self.opened.inputs.get(name)
        if found is None:
            return name in self.data.identity
        if found.place in self._raw:
            return True
        storage: Storage = found.storage
        if not isinstance(storage, Members):
            return storage.holds(self._number)
        if self._tags is None:
            self._tags = set(storage.tags_of(self._number))
        return not self._tags.isdisjoint(storage.tags)

    def value(self, name: str) -> Any:
        found = self.opened.inputs.get(name)
        if found is None:
            if name not in self.data.identity:
                raise KeyError(self._explain_unknown(name))
            return self._batch.identity(name)[self._slot]
        if not self.holds(name):
            raise self.missing(name)
        if found not in self.given:
            self.given[found] = self._load(name, found)
        return self.given[found]

    def gave(self, name: str, value: Any) -> bool:
        """Whether this is the very object that the map got under that name."""
        found = self.opened.inputs.get(name)
        return found is not None and self.given.get(found, _NOT_READ) is value

    def is_document(self, name: str, value: Any) -> bool:
        """Whether it is a list or a dict that the map got, or that has a JSON member's name."""
        if not isinstance(value, list | dict):
            return False
        named = name in self.opened.inputs and self.opened.inputs[name].column.kind == "json"
        return named or any(value is given for given in self.given.values())

    def original(self, name: str) -> Any:
        """The value as it is stored, whatever the map has done to its copy."""
        return self._load(name, self.opened.inputs[name])

    def damaged(self, name: str, cause: str) -> DamagedError:
        return DamagedError(f"{self._name(name)}: {cause}")

    def missing(self, name: str) -> MissingError:
        return MissingError(f"{self._name(name)}: the sample has no such member")

    def _name(self, name: str) -> str:
        return name_sample(self.opened.source, self._number, name)

    def _explain_unknown(self, name: str) -> str:
        reason = self.opened.source.absent.get(name) or self.data.absent.get(name)
        known = ", ".join(map(repr, self.names()))
        return (
            f"the data has no field {name!r}{f': {reason}' * bool(reason)}; this sample has {known}"
        )

    def _load(self, name: str, found: Input) -> Any:
        column = found.column
        if column.kind in ("array", "object"):
            return _private(self._item(name, found))
        if column.kind == "image" and found.storage.holds_pixels:
            pixels = np.asarray(self._item(name, found)).view()
            pixels.flags.writeable = False
            return pixels
        if column.content in ("object planes", "object classes"):
            return Encoded(name, _refuse_to_read_objects)
        if column.kind == "image":
            return Encoded(name, self._reading(name, found))
        if found.place in self._raw:
            return self._parse(name, column, self._raw[found.place])
        raw = self._reading(name, found)()
        if len(raw) <= _MOST_READ_AHEAD:
            self.to_read_ahead.append(found.place)
        # A field's first value comes this way, and parsing it may import a module.
        with fork_gate:
            return self._parse(name, column, raw)

    def _item(self, name: str, found: Input) -> Any:
        """A value that is not a file."""
        storage, pinned = found.storage, self._batch.pinned
        if isinstance(storage, Blocked) and pinned and pinned.brought:
            value, cause = pinned.brought.item(storage, self._slot)
            if cause is not None:
                raise self.damaged(name, cause)
            return value
        if storage.in_memory is None and storage.row:
            if (raw := self._raw.get(found.place)) is None:
                raw = self._reader.read(self.opened, name, self._number)
                self.to_read_ahead.append(found.place)
            return storage.row.view(raw)[()]
        return storage.item(self._number)

    def _reading(self, name: str, found: Input) -> Callable[[], bytes]:
        read = functools.partial(self._reader.read, self.opened, name, self._number)
        if self._batch.pinned is None:
            return read
        pinned = weakref.ref(self._batch.pinned)
        return functools.partial(_pinned_or_read, pinned, found, self._slot, read)

    def _parse(self, name: str, column: Column, raw: bytes) -> Any:
        try:
            value = parse(column, raw, self.max_bytes)
        except Exception as error:
            raise_if_out_of_memory(error)
            raise self.damaged(name, f"not valid {column.kind}: {error}") from None
        return value.item() if isinstance(value, np.integer) else value
