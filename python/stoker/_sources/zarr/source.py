"""Zarr arrays of one length as a source, with any other columns beside them."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from stoker._errors import BadSampleError, StorageError
from stoker._ragged import Ragged
from stoker._source import Indices, Source
from stoker._sources.columns import ColumnSource, check_name, common_length
from stoker._sources.index import fingerprint
from stoker._sources.names import FINE_LABEL
from stoker._sources.remote.urls import StorageOptions
from stoker._sources.zarr.chunked import Chunked
from stoker._sources.zarr.columns import column_of, run_rows, why_no_pictures
from stoker._sources.zarr.finding import Found
from stoker._store.schema import ClassLabel, Image
from stoker._zarr import MARK_ATTRIBUTE, read_rows

_TO_RENAME = 'a dict such as {{"{0}": path_of_an_array, ...}} gives an array that name'


class ZarrSource(Source):
    """`others` is a dict of columns. `absent` says why some arrays were left out."""

    def __init__(
        self,
        arrays: Mapping[str, Found],
        others: Mapping[Any, Any] | None = None,
        options: StorageOptions = None,
        absent: Mapping[str, str] | None = None,
    ) -> None:
        arrays, others = dict(arrays), dict(others or {})
        self.size = _length_of(arrays)
        self._arrays = dict(arrays)
        if _has_named_labels(arrays):
            others["label"] = _strings(arrays.pop("label"), np.arange(self.size))
        self._others = ColumnSource(others, options) if others else None
        self.columns = {name: column_of(each, name == "image") for name, each in arrays.items()}
        self.absent = dict(absent or {})
        self.ignored = {"zarr": len(self.absent)} if self.absent else {}
        self.classes = None
        if self._others:
            self._add_others(self._others)
        self.default_fields = tuple(self.columns)
        self._name_image()
        self._name_label()
        self.field_classes = {
            name: each.feature.classes
            for name, each in arrays.items()
            if isinstance(each.feature, ClassLabel)
        }
        self.has_keys = "key" in arrays or bool(self._others and self._others.has_keys)
        self._layout = [[name, *_identity(self._arrays[name])] for name in sorted(self._arrays)]
        self.fingerprint = self._fingerprint_of_first(self.size)

    def keys(self, samples: Indices) -> list[str]:
        """A loader's workers read the field "key", so this serves only messages and `data[i]`."""
        if "key" in self._arrays:
            with suppress(BadSampleError, StorageError, UnicodeDecodeError):
                return _strings(self._arrays["key"], samples)
        return self._others.keys(samples) if self._others else list(map(str, samples.tolist()))

    def locate(self, sample: int) -> str:
        urls = [each.array.place.url for each in self._arrays.values()]
        folders = {url.rpartition("/")[0] for url in urls}
        return folders.pop() if len(urls) > 1 and len(folders) == 1 else urls[0]

    def fingerprint_of(self, taken: Indices | None) -> tuple[str, Indices | None]:
        """A store's rows are the same after an append, so states of a subset stay valid, and the
        first rows are what the whole store was."""
        if taken is None or self._others or not all(e.feature for e in self._arrays.values()):
            return self.fingerprint, taken
        if np.array_equal(taken, np.arange(len(taken))):
            return self._fingerprint_of_first(len(taken)), None
        return self._fingerprint_of_first(0), taken

    @property
    def has_runs(self) -> bool:
        return bool(self._in_shards())

    @property
    def has_remote_runs(self) -> bool:
        return any(storage.remote for storage in self._in_shards())

    def run_ends(self) -> Indices:
        rows = min((run_rows(storage.array) for storage in self._in_shards()), default=1)
        return np.append(np.arange(rows, self.size, rows), self.size)

    def _in_shards(self) -> list[Chunked]:
        storages = (column.storage for column in self.columns.values())
        return [each for each in storages if isinstance(each, Chunked) and each.array.complete]

    def _fingerprint_of_first(self, rows: int) -> str:
        return fingerprint([rows, self._layout, self._others and self._others.fingerprint], [])

    def _add_others(self, others: ColumnSource) -> None:
        if others.size != self.size:
            raise ValueError(
                f"the columns differ in length: {next(iter(self._arrays))!r} has {self.size}, and "
                f"those that are not Zarr arrays have {others.size}"
            )
        self.columns = {**self.columns, **others.columns}
        self.classes = others.classes
        if "image" in others.columns and "image" in others.absent:
            self.absent = {**self.absent, "image": others.absent["image"]}

    def _alias(self, name: str, kind: type) -> str | None:
        """The field that a name stands for: itself, or else the store's only one of that kind."""
        if name in self.columns:
            return name
        alike = [other for other, each in self._arrays.items() if isinstance(each.feature, kind)]
        alike = [FINE_LABEL] if name == "label" and FINE_LABEL in alike else alike
        if len(alike) == 1:
            self.columns = {**self.columns, name: self.columns[alike[0]]}
            return alike[0]
        reason = f"it could be {' or '.join(map(repr, alike))}" if alike else "no array is named so"
        self.absent = {name: f"{reason}; {_TO_RENAME.format(name)}", **self.absent}
        return None

    def _name_image(self) -> None:
        found = self._arrays.get(self._alias("image", Image) or "")
        if found and (reason := why_no_pictures(found.array)):
            self.absent = {**self.absent, "image": reason}

    def _name_label(self) -> None:
        found = self._arrays.get(self._alias("label", ClassLabel) or "")
        if found and isinstance(found.feature, ClassLabel):
            self.classes = tuple(found.feature.classes)


def _length_of(arrays: Mapping[str, Found]) -> int:
    for name, found in arrays.items():
        check_name(name)
        if not found.array.shape:
            raise ValueError(f"{found.array.place.url} is a single value, and has no rows")
    if not common_length({name: found.array.shape[0] for name, found in arrays.items()}):
        raise ValueError(f"{found.array.place.url} holds no samples")
    return found.array.shape[0]


def _has_named_labels(arrays: Mapping[str, Found]) -> bool:
    """As in a dict of columns, those become numbers and classes."""
    if (found := arrays.get("label")) is None or len(found.array.shape) != 1:
        return False
    return found.array.variable == "text" or found.array.dtype.kind in "SU"


def _strings(found: Found, samples: Indices) -> list[str]:
    read = read_rows(found.array, samples) if found.peer is None else found.peer.oindex[samples]
    items = [item.tobytes() for item in read] if isinstance(read, Ragged) else read.tolist()
    return [item.decode() if isinstance(item, bytes) else str(item) for item in items]


def _identity(found: Found) -> list[Any]:
    """Saved states rely on this. A store's array has a random mark, which its copies keep."""
    array = found.array
    mark = array.attributes.get(MARK_ATTRIBUTE) if found.feature else None
    return [mark, array.variable or array.dtype.name, list(array.shape[1:])]
