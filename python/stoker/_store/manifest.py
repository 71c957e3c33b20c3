"""What a store's group says of it: its fields and its committed rows; see docs/store-format.md."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from stoker._arguments import whole
from stoker._errors import StorageError
from stoker._store.schema import FEATURES, ClassLabel, Feature, Tensor, Text, checked_schema
from stoker._zarr import MARK_ATTRIBUTE, new_mark
from stoker._zarr.metadata import Place, ZarrArray, array_of_v3

ATTRIBUTE = "stoker"
DOCUMENT = "zarr.json"
VERSION = 1

_NUMBERS = {"name": "bytes", "configuration": {"endian": "little"}}
_CHECKSUM = {"name": "crc32c"}
_ZSTD = {"name": "zstd", "configuration": {"level": 1, "checksum": False}}
_FILLS: dict[str, Any] = {"b": False, "i": 0, "u": 0, "f": 0.0, "c": [0.0, 0.0]}

# For each writer that appended, the end of its rows, and the random number in its shards.
Stamps = tuple[tuple[int, int], ...]
UNCOMMITTED = 2**64 - 1  # as an end


@dataclass(frozen=True)
class StoredField:
    name: str
    feature: Feature
    chunk_rows: int
    shard_rows: int
    mark: str = dataclasses.field(default_factory=new_mark)

    @functools.cached_property
    def tensor(self) -> Tensor | None:
        """What a sample's numbers are, unless its size varies."""
        if isinstance(self.feature, ClassLabel):
            return Tensor((), "int64")
        return self.feature if isinstance(self.feature, Tensor) else None

    def document(self, rows: int) -> dict[str, Any]:
        """Its array's zarr.json."""
        shape: tuple[int, ...] = ()
        codecs: list[Any]
        if tensor := self.tensor:
            shape, data_type, fill = tensor.shape, tensor.dtype, _FILLS[np.dtype(tensor.dtype).kind]
            codecs = [_NUMBERS, _ZSTD] if tensor.compression else [_NUMBERS]
        elif isinstance(self.feature, Text):
            data_type, fill, codecs = "string", "", [{"name": "vlen-utf8", "configuration": {}}]
        else:
            data_type, fill, codecs = "bytes", "", [{"name": "vlen-bytes", "configuration": {}}]
        sharding = {
            "chunk_shape": [self.chunk_rows, *shape],
            "codecs": [*codecs, _CHECKSUM],
            "index_codecs": [_NUMBERS, _CHECKSUM],
            "index_location": "end",
        }
        grid = {"chunk_shape": [self.shard_rows, *shape]}
        return {
            "zarr_format": 3,
            "node_type": "array",
            "shape": [rows, *shape],
            "data_type": data_type,
            "chunk_grid": {"name": "regular", "configuration": grid},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
            "fill_value": fill,
            "codecs": [{"name": "sharding_indexed", "configuration": sharding}],
            "attributes": {MARK_ATTRIBUTE: self.mark},
        }

    def array(self, store: Place, rows: int, stamps: Stamps = ()) -> ZarrArray:
        """Its first rows. Nothing is read."""
        empty = self._empty_array
        shape, packed = (rows, *empty.shape[1:]), np.array(stamps, np.uint64).tobytes()
        return replace(empty, place=store / self.name, shape=shape, stamps=packed)

    @functools.cached_property
    def _empty_array(self) -> ZarrArray:
        return replace(array_of_v3(Place(self.name), self.document(0)), complete=True)


@dataclass(frozen=True)
class Manifest:
    identity: str  # drawn when the store is created, and kept by its copies
    rows: int
    fields: Mapping[str, StoredField]
    finished: bool = True  # false until the commit that creates the store
    stamps: Stamps = ()

    @property
    def schema(self) -> dict[str, Feature]:
        return {name: field.feature for name, field in self.fields.items()}

    def grown(self, added: int, fields: Mapping[str, StoredField], stamp: int) -> Manifest:
        """The last stamp is dropped if no shard has it any more, so they never outnumber those."""
        stamps = list(self.stamps)
        if added and stamps:
            start = stamps[-2][0] if len(stamps) > 1 else 0
            sizes = (field.shard_rows for field in fields.values())
            if stamps[-1][1] == stamp or all(start // n == self.rows // n for n in sizes):
                stamps.pop()
        stamps += [(self.rows + added, stamp)] if added else []
        return Manifest(self.identity, self.rows + added, fields, True, tuple(stamps))

    def array(self, store: Place, name: str) -> ZarrArray:
        """A field's committed rows. Nothing is read."""
        return self.fields[name].array(store, self.rows, self.stamps)

    def arrays(self, store: Place) -> dict[str, ZarrArray]:
        """The committed rows of each field, once its own zarr.json has been found to agree."""
        self.documents(store)
        return {name: self.array(store, name) for name in self.fields}

    def documents(self, store: Place) -> dict[str, dict[str, Any] | None]:
        """Each array's zarr.json. Raises for one that disagrees with its field."""
        found = store.each(lambda place, stop: place.document(DOCUMENT, stop), [*self.fields])
        for field, document in zip(self.fields.values(), found, strict=True):
            if document != field.document(self.rows):
                self._check(store, field, document)
        return dict(zip(self.fields, found, strict=True))

    def _check(self, store: Place, field: StoredField, document: Mapping[str, Any] | None) -> None:
        """Only another program, or damage, makes an array differ from its field."""
        expected = field.array(store, self.rows)
        if not self.rows:
            return  # The first append chooses the shards' size, and may have been cut short.
        if document is None:
            raise StorageError(f"{store.url} is damaged: {field.name}/{DOCUMENT} is missing")
        found = array_of_v3(expected.place, document)
        if _layout(found) != _layout(expected) or found.shape[0] < self.rows:
            raise StorageError(
                f"{store.url} is damaged, or another program has changed it: {field.name}/"
                f"{DOCUMENT} does not describe the {self.rows:,} rows that were committed"
            )

    def attribute(self) -> dict[str, Any]:
        fields = [
            {"name": field.name, "kind": field.feature.kind, **_settings(field.feature)}
            | {"chunk_rows": field.chunk_rows, "shard_rows": field.shard_rows, "mark": field.mark}
            for field in self.fields.values()
        ]
        rows = self.rows if self.finished else None
        content = {"version": VERSION, "id": self.identity, "rows": rows, "fields": fields}
        content["stamps"] = [[end, f"{stamp:016x}"] for end, stamp in self.stamps]
        return {**content, "checksum": _checksum(content)}


def read_manifest(
    attributes: Mapping[str, Any], url: str, *, unfinished_too: bool = False
) -> Manifest | None:
    """From a group's attributes. None if the group is no store. Raises if it cannot be read."""
    if not is_store(attributes):
        return None
    content = attributes.get(ATTRIBUTE)
    damaged = f"{url} is damaged, or another program has changed it: the store's description in"
    if not isinstance(content, dict) or content.get("checksum") != _checksum(content):
        raise StorageError(f"{damaged} {DOCUMENT} does not match its checksum")
    if content.get("version") != VERSION or not _knows_all_kinds(content):
        raise ValueError(f"{url} was written by a newer Stoker; upgrade to read it")
    finished = content.get("rows") is not None
    if not finished and not unfinished_too:
        raise StorageError(
            f"{url} is not finished: it is still being created, or that failed; create it again"
        )
    try:
        fields = {field.name: field for field in map(_field_of, content["fields"])}
        rows = whole("rows", content["rows"]) if finished else 0
        stamps = tuple(map(_stamp_of, content["stamps"]))
        manifest = Manifest(str(content["id"]), rows, fields, finished, stamps)
        checked_schema(manifest.schema)
    except (KeyError, TypeError, ValueError) as error:
        raise StorageError(f"{damaged} {DOCUMENT} is malformed ({error})") from None
    return manifest


def is_store(attributes: Mapping[str, Any]) -> bool:
    """The second test keeps a store whose attribute's name is damaged from passing as a plain
    group, in which uncommitted rows would be data and missing shards fill."""
    keys = {"version", "id", "rows", "fields", "checksum"}
    return ATTRIBUTE in attributes or any(
        isinstance(value, dict) and value.keys() >= keys and value["checksum"] == _checksum(value)
        for value in attributes.values()
    )


def _knows_all_kinds(content: Mapping[str, Any]) -> bool:
    fields = content.get("fields")
    return not isinstance(fields, list) or all(
        str(entry.get("kind")) in FEATURES for entry in fields if isinstance(entry, dict)
    )


def _settings(feature: Feature) -> dict[str, Any]:
    return {each.name: getattr(feature, each.name) for each in dataclasses.fields(feature)}


def _field_of(entry: Mapping[str, Any]) -> StoredField:
    settings = dict(entry)
    name, kind, mark = map(settings.pop, ("name", "kind", "mark"))
    chunk_rows, shard_rows = (whole(n, settings.pop(n), 1) for n in ("chunk_rows", "shard_rows"))
    return StoredField(name, FEATURES[kind](**settings), chunk_rows, shard_rows, mark)


def _stamp_of(entry: Any) -> tuple[int, int]:
    end, digits = entry
    return whole("an end", end, 1, UNCOMMITTED - 1), int.from_bytes(bytes.fromhex(digits)[:8])


def _checksum(content: Mapping[str, Any]) -> str:
    rest = {key: value for key, value in content.items() if key != "checksum"}
    return hashlib.sha256(
        json.dumps(rest, sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()


def _layout(array: ZarrArray) -> tuple[Any, ...]:
    """Without what zarr-python spells in its own way when it rewrites the attributes."""
    codecs = array.codecs
    steps = [codec.name for codec in (*codecs.filters, codecs.serializer, *codecs.compressors)]
    swapped = getattr(codecs.serializer, "configuration", {}).get("endian") == "big"
    grid = (array.shape[1:], array.file_shape, array.chunk_shape, array.key((0,)))
    return array.dtype, array.variable, grid, steps, swapped
