"""A schema from the first samples of a dataset."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from stoker._arguments import plain
from stoker._map.encoded import Encoded
from stoker._pixels import is_pillow
from stoker._store.pictures import format_of, is_file_record
from stoker._store.schema import (
    Bytes,
    ClassLabel,
    Feature,
    Image,
    Schema,
    Tensor,
    Text,
    check_name,
    checked_schema,
)
from stoker._store.values import BYTES, as_array

_SIGNATURE_BYTES = 8

# What a dataset says of its fields: all, or only the type of their numbers.
Known = Mapping[str, Feature | np.dtype[Any]]


def infer_schema(columns: Mapping[str, Any], known: Known, given: Schema) -> dict[str, Feature]:
    """What the user has `given` counts first, then what the dataset says, then the values."""
    if unknown := [name for name in given if name not in columns]:
        raise ValueError(f"schema= has {unknown[0]!r}, and the samples have only {[*columns]}")
    for name in columns:
        try:
            check_name(name)
        except ValueError as error:
            raise ValueError(f"{error}; leave it out with fields=, or rename it in map=") from None
    stated = {**known, **given}
    return checked_schema({name: _feature(name, columns[name], stated) for name in columns})


def _feature(name: str, values: Any, stated: Known) -> Feature:
    if isinstance(said := stated.get(name), Feature):
        return said
    found = _infer(name, values)
    return Tensor(found.shape, said) if said is not None and isinstance(found, Tensor) else found


def matched(batches: Iterable[Mapping[str, Any]], known: Known, given: Schema) -> Iterator[Any]:
    """With labels as their names where the schema numbers the dataset's classes differently."""
    moved = {}
    for name, new in given.items():
        old = known.get(name)
        if isinstance(old, ClassLabel) and isinstance(new, ClassLabel) and _moves(old, new):
            moved[name] = dict(enumerate(old.classes))
    for batch in batches:
        yield {**batch, **{name: _named(batch[name], names) for name, names in moved.items()}}


def _named(labels: Iterable[Any], names: Mapping[int, str]) -> list[Any]:
    return [names.get(each, each) if isinstance(each, int) else each for each in map(plain, labels)]


def _moves(old: ClassLabel, new: ClassLabel) -> bool:
    """Otherwise the new names only replace the old ones."""
    before, after = ([name.casefold() for name in each.classes] for each in (old, new))
    kept = set(after)
    changed = (one in kept and one != other for one, other in itertools.zip_longest(before, after))
    return any(changed)


def is_picture(value: Any) -> bool:
    """Beyond doubt, which an array is not."""
    if isinstance(value, BYTES):
        return format_of(bytes(value[:_SIGNATURE_BYTES])) is not None
    if is_file_record(value):
        return is_picture(value["bytes"]) if value["bytes"] else False
    return isinstance(value, Encoded) or is_pillow(value)


def could_be_pixels(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype not in (np.uint8, np.uint16):
        return False
    return value.ndim == 2 or (value.ndim == 3 and value.shape[2] <= 4)


def _infer(name: str, values: Any) -> Feature:
    if isinstance(values, np.ndarray) and values.dtype.kind in "biufc":
        return Tensor(values.shape[1:], values.dtype)
    if all(isinstance(value, str) for value in values):
        return Text()
    if all(map(is_picture, values)):
        return Image()
    if all(isinstance(value, BYTES) for value in values):
        return Bytes()
    shapes = {getattr(value, "shape", None) for value in values}
    if len(shapes) > 1 and all(map(could_be_pixels, values)):
        if name == "image" or all(value.ndim == 3 for value in values):
            return Image()
        raise _ambiguous(name, "arrays of several shapes, which may or may not be images")
    if any(isinstance(value, Mapping | os.PathLike | None) for value in values):
        raise _ambiguous(name, _types_of(values))
    try:
        array = as_array(values)
        return Tensor(array.shape[1:], array.dtype)
    except ValueError:
        raise _ambiguous(name, "values that are empty or differ in shape") from None
    except TypeError:
        raise _ambiguous(name, _types_of(values)) from None


def _types_of(values: Any) -> str:
    return "values of the type " + " and ".join(sorted({type(each).__name__ for each in values}))


def _ambiguous(name: str, what: str) -> ValueError:
    return ValueError(
        f"field {name!r} holds {what}; say what it is in schema=, leave it out with fields=, or "
        "have map= turn it into text, bytes or numbers of one shape"
    )
