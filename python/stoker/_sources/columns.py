"""A dict of columns as a source."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._files import Files
from stoker._numbers import unrounded
from stoker._remote import is_url, shown
from stoker._source import Column, Indices, Kind, Source
from stoker._sources.folder import as_files
from stoker._sources.index import fingerprint
from stoker._sources.names import kind_of, names_a_video, suffix_of
from stoker._sources.patterns import refuse_remote
from stoker._sources.pixels import separate_images, stacked_images
from stoker._sources.remote.urls import StorageOptions, files_at
from stoker._storage import Values

MAX_AXES = 8  # STOKER_MAX_AXES

_NUMBER_KINDS = "biufc"
_SCALARS = (Number, np.bool_)
_FILL_GAPS = 'drop such rows, or give them a label of their own such as -1 or "unknown"'
_ENCODED = (bytes, bytearray, memoryview)
# A fingerprint reads this much of a column, which may be a memmap of terabytes.
_SAMPLED_ROWS = 64
_SAMPLED_ITEMS = 1024

# An array of numbers, or a list of anything else.
Data = NDArray[Any] | list[Any]


class ColumnSource(Source):
    def __init__(self, given: Mapping[Any, Any], options: StorageOptions = None) -> None:
        # Saved states know a list of large integers by the floats that NumPy rounds it to.
        rounded: dict[str, Column] = {}
        data = {name: _accept(name, values, rounded) for name, values in given.items()}
        self.size = common_length({name: len(values) for name, values in data.items()})
        if not self.size:
            raise ValueError("the columns hold no samples")
        self._keys = data.pop("key", None)
        self.absent: dict[str, str] = {}
        self.classes = None
        self.ignored = {}
        remote = _remote_columns(data, options)
        self.columns = {
            name: remote.get(name) or self._column(name, values) for name, values in data.items()
        }
        self.default_fields = tuple(self.columns)
        self.notes = _doubt_labels(data["label"], self.classes) if "label" in data else []
        for name in ("image", "label"):
            if name not in data:
                self.absent[name] = f'no column is named "{name}"'
        image = self.columns["image"].storage if "image" in data else None
        self._files = image if isinstance(image, Files) else None
        self.has_keys = self._keys is not None or self._files is not None
        known = {**self.columns, **rounded}
        self.fingerprint = fingerprint(
            [self.size, sorted(self.columns), self.classes],
            (part for name in sorted(self.columns) for part in _excerpts(known[name])),
        )

    def keys(self, samples: Indices) -> list[str]:
        if self._keys is not None:
            return [str(self._keys[sample]) for sample in samples.tolist()]
        if self._files:
            return [self._files.paths[sample] for sample in samples.tolist()]
        return list(map(str, samples.tolist()))

    def locate(self, sample: int) -> str:
        videos = [column.storage for name, column in self.columns.items() if names_a_video(name)]
        for storage in (self._files, *videos):
            if isinstance(storage, Files):
                return storage.root + storage.paths[sample]
            if isinstance(storage, Values) and isinstance(path := storage.item(sample), str):
                return shown(path) if is_url(path) else path
        return f"row {sample} of the columns"

    def _column(self, name: str, values: Data) -> Column:
        if name == "image":
            image = _image_column(values)
            if isinstance(image, Column):
                return image
            self.absent["image"] = image
        if isinstance(values, np.ndarray):
            return Column("array", values)
        if paths := _path_column(values):
            return paths
        if name == "label" and _all_are(values, str):
            self.classes = tuple(sorted(set(map(str, values))))
            numbers = {label: number for number, label in enumerate(self.classes)}
            return Column("array", np.array([numbers[label] for label in values], np.int64))
        if name == "label":
            _refuse_gaps(values)
        return Column("object", Values(values))


def _all_are(values: Sequence[Any], types: type | tuple[type, ...]) -> bool:
    return all(issubclass(kind, types) for kind in set(map(type, values)))


def _refuse_gaps(labels: list[Any]) -> None:
    """One missing label would turn every batch's labels into a list of objects."""
    kinds = set(map(type, labels))
    for what, types in (("names", (str,)), ("numbers", _SCALARS)):
        if any(issubclass(kind, types) for kind in kinds) and not _all_are(labels, types):
            row = next(row for row, label in enumerate(labels) if not isinstance(label, types))
            raise ValueError(
                f"the labels are {what}, but the one in row {row} is {labels[row]!r}; {_FILL_GAPS}"
            )
    if type(None) in kinds:
        row = next(row for row, label in enumerate(labels) if label is None)
        raise ValueError(f"the label in row {row} is None; {_FILL_GAPS}")


def _doubt_labels(labels: Data, classes: tuple[str, ...] | None) -> list[str]:
    """What pandas and the csv module make of an empty cell, and the latter of numbers."""
    if isinstance(labels, np.ndarray):
        # The minimum is NaN if any is, and takes no copy of a memmap.
        if labels.ndim == 1 and labels.dtype.kind == "f" and np.isnan(labels.min()):
            return [f"the label in row {np.argmin(labels)} is NaN; {_FILL_GAPS}"]
        return []
    if not classes:
        return []
    if classes[0] == "":
        return [
            f"the label in row {labels.index('')} is empty, and takes the number 0 as a class of "
            f"its own; {_FILL_GAPS}"
        ]
    numerals = tuple(map(str, range(len(classes))))
    if classes != numerals and set(classes) == set(numerals):
        return [
            f"the labels are strings, which are numbered in sorted order, so {classes[2]!r} "
            "becomes 2; convert them with int to keep their values"
        ]
    return []


def check_name(name: object) -> None:
    if not isinstance(name, str) or name == "index":
        raise ValueError(f'a column\'s name must be a string other than "index", not {name!r}')


def _accept(name: str, values: Any, rounded: dict[str, Column]) -> Data:
    check_name(name)
    # HDF5 and Dask arrays would be read whole by the conversion below.
    if hasattr(values, "chunks") and hasattr(values, "dtype"):
        raise NotImplementedError(
            f"column {name!r} is a chunked array, and only Zarr's are read in place; pass "
            "column[:] to load it, or a numpy.memmap"
        )
    if hasattr(values, "__array__") and (array := np.asarray(values)).ndim > 0:
        if array.dtype.kind in _NUMBER_KINDS:
            return _accept_numbers(name, array)
        values = array.astype(str) if array.dtype.kind == "S" and name != "image" else array
        values = values.tolist() if array.dtype.kind in "OSUT" else list(values)
    if not isinstance(values, Sequence) or isinstance(values, _ENCODED):
        raise TypeError(f"column {name!r} must be an array or a list, not {type(values).__name__}")
    return _accept_list(name, list(values), rounded)


def _accept_list(name: str, values: list[Any], rounded: dict[str, Column]) -> Data:
    """Numbers, and lists or arrays of numbers that are all of one shape, become an array."""
    first: object = values
    while isinstance(first, list | tuple) and first:
        first = first[0]
    # Images stay apart and memmaps stay on disk, since stacking copies them.
    stackable = hasattr(first, "__array__") and not isinstance(first, np.memmap | np.character)
    if isinstance(first, _SCALARS) or (stackable and name != "image"):
        try:
            array = np.array(values)
        except (ValueError, TypeError, RuntimeError):  # ragged, or tensors NumPy cannot read
            return values
        if (exact := unrounded(array, values)) is not array:
            rounded[name] = Column("array", array)
        if exact.dtype.kind in _NUMBER_KINDS:
            return _accept_numbers(name, exact)
    return values


def _accept_numbers(name: str, array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim > MAX_AXES:
        raise ValueError(f"column {name!r} has {array.ndim} axes, and the limit is {MAX_AXES}")
    if not array.dtype.isnative:
        raise ValueError(
            f"column {name!r} is big-endian; convert it with astype({array.dtype.name!r})"
        )
    return array


def common_length(lengths: Mapping[str, int]) -> int:
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name!r} has {length}" for name, length in lengths.items())
        raise ValueError(f"the columns differ in length: {listed}")
    return max(lengths.values(), default=0)


def _image_column(values: Data) -> Column | str:
    """The column, or why these cannot be images."""
    if isinstance(values, np.ndarray):
        return stacked_images(values)
    if _all_are(values, _ENCODED):
        return Column("image", Values([bytes(value) for value in values]))
    if not _all_are(values, (str, os.PathLike)):
        return separate_images(values)
    first = os.fsdecode(values[0])
    refuse_remote(first)
    if not os.path.exists(first):
        raise FileNotFoundError(f"{first}, the first path in column 'image', does not exist")
    if suffix_of(first) == "npy":
        return "the paths name .npy files; pass a list of the arrays, or one numpy.memmap"
    return Column("image", as_files(list(map(os.fsdecode, values))))


def _remote_columns(data: Mapping[str, Data], options: StorageOptions) -> dict[str, Column]:
    """Other URLs often just say where a picture came from. They are files only if they name one
    known kind, in the buckets or on the servers that the pictures are from."""
    if not _holds_urls(data.get("image")):
        return {}
    urls = {name: list(values) for name, values in data.items() if _holds_urls(values)}
    pictures = urls.pop("image")
    columns = {"image": Column("image", files_at(pictures, options, "image"))}
    origins = {_origin(url) for url in pictures}
    for name, values in urls.items():
        if origins.issuperset(map(_origin, values)):
            kind, gzipped = _common_kind(map(shown, values))
            if kind != "bytes":
                columns[name] = Column(kind, files_at(values, options, name), gzipped)
    return columns


def _holds_urls(values: Data | None) -> bool:
    return isinstance(values, list) and _all_are(values, str) and any(map(is_url, values))


def _origin(url: str) -> tuple[str, ...]:
    return tuple(shown(url).split("/")[:3])


def _common_kind(paths: Iterable[str]) -> tuple[Kind, bool]:
    endings = {".".join(os.path.basename(path).lower().split(".")[1:][-2:]) for path in paths}
    kinds = set(map(kind_of, endings))
    return kinds.pop() if len(kinds) == 1 else ("bytes", False)


def _path_column(values: list[Any]) -> Column | None:
    """Path objects are files. Strings are if they name one known kind, and the first exists."""
    explicit = _all_are(values, os.PathLike)
    if not explicit and not (_all_are(values, (str, os.PathLike)) and os.path.isfile(values[0])):
        return None
    paths = list(map(os.fsdecode, values))
    kind, gzipped = _common_kind(paths)
    return Column(kind, as_files(paths), gzipped) if explicit or kind != "bytes" else None


def _excerpts(column: Column) -> list[NDArray[Any]]:
    """Enough of a column to tell it from others."""
    storage = column.storage
    if isinstance(storage, Files):
        return [storage.paths.text, storage.paths.ends]
    rows: Any = storage.values if isinstance(storage, Values) else storage
    chosen = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLED_ROWS), dtype=np.int64)
    return [_excerpt(rows[row]) for row in chosen.tolist()]


def _excerpt(value: object) -> NDArray[np.uint8]:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _NUMBER_KINDS:
        start = max(value.size - _SAMPLED_ITEMS, 0) // 2
        middle = np.asarray(value).flat[start : start + _SAMPLED_ITEMS]
        data = f"{value.shape}{value.dtype}".encode() + middle.tobytes()
    elif isinstance(value, bytes):
        data = value[-_SAMPLED_ITEMS:]
    else:
        # Any other object's text may hold its address, which differs from run to run.
        data = ascii(value if isinstance(value, str | Number) else type(value).__name__).encode()
    return np.frombuffer(data, np.uint8)
