"""Which arrays of a group that is no store are its fields. docs/zarr.md has the rule."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping

from stoker._zarr.metadata import ZarrArray, ZarrGroup

_SHOWN = 6
_CHOOSE = 'open one array, or a dict of those that you want, as in {"image": path_of_an_array}'


def choose_fields(group: ZarrGroup) -> tuple[dict[str, ZarrArray], dict[str, str]]:
    """Also says why each of the others is left out."""
    url = group.place.url
    described = group.attributes.get("ome", group.attributes)
    if isinstance(described, dict) and "multiscales" in described:
        raise ValueError(f"{url} holds one image at several scales, not samples; {_CHOOSE}")
    arrays = group.arrays()
    _refuse_splits(url, arrays)
    dimension = _sample_dimension(arrays)
    reasons = {name: _why_not(name, array, dimension) for name, array in arrays.items()}
    fields = {name: array for name, array in arrays.items() if not reasons[name]}
    _refuse_splits(url, fields)  # The root may hold a coordinate that they share.
    if not fields:
        raise ValueError(f"{url} is a Zarr group without an array that has a row for each sample")
    lengths = {name: array.shape[0] for name, array in fields.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"the arrays in {url} differ in length ({_listed(lengths)}); {_CHOOSE}")
    return fields, {name: reason for name, reason in reasons.items() if reason}


def _listed(lengths: Mapping[str, int]) -> str:
    examples = {length: name for name, length in lengths.items()}
    return ", ".join(f"{name!r} has {n:,}" for n, name in sorted(examples.items())[-_SHOWN:])


def _refuse_splits(url: str, arrays: Mapping[str, ZarrArray]) -> None:
    """Side by side, "train/image" and "test/image" would pass as fields of one sample."""
    if not all("/" in path for path in arrays):
        return
    inner = Counter(path.partition("/")[2] for path in arrays)
    if repeated := next((name for name, count in inner.items() if count > 1), None):
        parts = [path.partition("/")[0] for path in arrays if path.partition("/")[2] == repeated]
        raise ValueError(
            f"{url} holds several datasets ({', '.join(parts[:_SHOWN])}), each with an array "
            f"{repeated!r}; open one, such as {url}/{parts[0]}, and join several with stoker.mix"
        )


def _first_dimension(array: ZarrArray) -> str | None:
    return array.dimension_names[0] if array.dimension_names else None


def _sample_dimension(arrays: Mapping[str, ZarrArray]) -> str | None:
    largest = max(arrays.values(), key=lambda array: math.prod(array.shape), default=None)
    return _first_dimension(largest) if largest else None


def _why_not(name: str, array: ZarrArray, dimension: str | None) -> str | None:
    if not array.shape:
        return "it is a single value"
    if name == "index":
        return "every dataset has its own field of that name"
    first = _first_dimension(array)
    if dimension and first and first != dimension:
        return f"its first dimension is {first!r}, and the samples lie along {dimension!r}"
    return None
