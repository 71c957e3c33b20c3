"""A Stoker dataset's samples, a batch of columns at a time, read by a Loader."""

from __future__ import annotations

import copy
import functools
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stoker._dataset import Dataset
from stoker._loader import Loader
from stoker._mix import WeightedMix
from stoker._source import Column, Source
from stoker._store.samples import (
    BATCH_BYTES,
    MOST_VARIABLE_ROWS,
    Columns,
    Map,
    Sample,
    own,
    weight_of,
)
from stoker._store.schema import ClassLabel, Feature, Image, Tensor
from stoker._stream.dataset import Stream

_MOST_ROWS = 1 << 14


def _is_file(column: Column) -> bool:
    encoded = column.kind == "image" and not any(each.holds_pixels for each in column.storages)
    return encoded and column.content in ("picture", "mask")


def _as_stored(column: Column) -> Column:
    """A picture's file as it is, and JSON as its text."""
    if _is_file(column):
        return replace(column, kind="bytes", content="picture", annotated_sides=None)
    return replace(column, kind="text") if column.kind == "json" else column


def known_features(data: Dataset) -> dict[str, Feature]:
    """Of the fields as they are stored."""
    columns = data._source.columns
    known: dict[str, Feature] = {name: Image() for name in columns if _is_file(columns[name])}
    for name, classes in data._source.field_classes.items():
        if name in columns and (row := columns[name].row) and not row.shape:
            known[name] = ClassLabel(classes)
    if data.classes and "label" in columns:
        label = ClassLabel(data.classes)
        known |= {name: label for name in columns if columns[name] is columns["label"]}
    stored = getattr(data._source, "_arrays", {})  # of a Zarr source
    return known | {name: found.feature for name, found in stored.items() if found.feature}


def without_added_channel(values: Any, feature: Feature | None) -> Any:
    """A loader gives a grey picture an axis of channels, which its field may not have."""
    if not isinstance(values, np.ndarray) or not isinstance(feature, Tensor):
        return values
    return (
        values[..., 0] if values.ndim == 4 and values.shape[1:] == (*feature.shape, 1) else values
    )


def _undecoded(data: Dataset, parse_json: bool) -> Dataset:
    source = copy.copy(data._source)
    plain = {
        column: column if parse_json and column.kind == "json" else column.changed(_as_stored)
        for column in source.columns.values()
    }
    source.columns = {name: plain[column] for name, column in source.columns.items()}
    source.targets = {}
    return (Stream if isinstance(data, Stream) else Dataset)(source, data._indices)


def stored_batches(data: Dataset, fields: Sequence[str] | None, threads: int) -> Generator[Columns]:
    return loaded_batches(_undecoded(data, parse_json=False), fields, threads)


def stored_samples(data: Dataset, threads: int) -> Iterator[Sample]:
    """For a map: the fields of `data[i]`, with pictures as their files."""
    data = _undecoded(data, parse_json=True)
    if isinstance(data, Stream):
        yield from data
        return
    columns = data._source.columns
    for batch in loaded_batches(data, None, threads):
        loaded = {columns[name]: batch[name] for name in batch if name in columns}
        for slot, number in enumerate(batch["index"].tolist()):
            sample = {name: batch[name][slot] for name in data._source.identity}
            for name, column in columns.items():
                if column in loaded:
                    sample[name] = own(loaded[column][slot])
                elif column.holds(number):
                    sample[name] = data._read(name, column, number)
            yield sample


def without_extras(data: Dataset, map: Map) -> Map:
    """A map that passes the whole sample on does not give a value under each of its names."""
    source = data._source
    extras = set(source.columns).difference(source.default_fields, source.unbatched)

    @functools.wraps(map)
    def pruned(sample: Sample, **keywords: Any) -> Any:
        passed = {name: sample[name] for name in extras.intersection(sample)}
        result = map(sample, **keywords)
        if not isinstance(result, Mapping) or not all(n in result for n in source.identity):
            return result
        return {
            n: value for n, value in result.items() if n not in passed or passed[n] is not value
        }

    return pruned


def loaded_batches(
    data: Dataset, fields: Sequence[str] | None, threads: int, **options: Any
) -> Generator[Columns]:
    if isinstance(data, WeightedMix):
        data = Dataset(data._source)  # Each sample is stored once.
    options |= {"fields": fields, "shuffle": False, "distributed": False}
    with Loader(data, 1, threads=1, prefetch=1, **options) as probe:
        first = next(iter(probe), None)
    if first is None:
        return
    values = first if fields else first.values()
    most = _MOST_ROWS if all(map(_has_one_size, values)) else MOST_VARIABLE_ROWS
    rows = min(max(BATCH_BYTES // max(weight_of(list(values)), 1), 1), most)
    with Loader(data, rows, threads=threads, prefetch=2, **options) as loader:
        for batch in loader:
            yield dict(zip(fields, batch, strict=True) if fields else batch)


def _has_one_size(values: Any) -> bool:
    return isinstance(values, np.ndarray) or isinstance(values[0], str)


def without_numbering(batches: Iterator[Columns], source: Source) -> Iterator[Columns]:
    """Drops "index" and the like, and the keys of data that has none but its rows' numbers."""
    dropped: set[str] | None = None
    for batch in batches:
        if dropped is None:
            keyless = not source.has_keys and _keys_count(batch)  # A map may have made some.
            dropped = {name for name in source.identity if name != "key" or keyless}
        yield {name: values for name, values in batch.items() if name not in dropped}


def _keys_count(batch: Mapping[str, Any]) -> bool:
    return list(batch.get("key", ())) == list(map(str, batch.get("index", ())))
