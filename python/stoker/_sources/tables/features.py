"""What Hugging Face's `datasets` says of the columns, in the JSON of a schema's metadata."""

from __future__ import annotations

import json
from typing import Any

from stoker._sources.tables.trees import Path

Features = dict[str, Any]

_LISTS = ("Sequence", "List", "LargeList")


def of_schema(schema: Any) -> Features:
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (KeyError, TypeError, ValueError, RecursionError):
        return {}


def _at(features: Features, path: Path) -> dict[str, Any]:
    """The feature itself, or that of the items in its lists."""
    feature: Any = features
    for name in path:
        feature = _item(feature.get(name))
    return dict(feature)


def _item(feature: Any) -> dict[str, Any]:
    # Before version 4, a list of structs was written as a list with one item.
    if isinstance(feature, list) and feature:
        return _item(feature[0])
    if not isinstance(feature, dict):
        return {}
    return _item(feature.get("feature")) if feature.get("_type") in _LISTS else feature


def type_name(features: Features, path: Path) -> str | None:
    name = _at(features, path).get("_type")
    return name if isinstance(name, str) else None


def class_names(features: Features, path: Path) -> tuple[str, ...]:
    names = _at(features, path).get("names")
    listed = type_name(features, path) == "ClassLabel" and isinstance(names, list)
    return tuple(map(str, names or ())) if listed else ()


def array_shape(features: Features, path: Path) -> tuple[int, ...] | None:
    """Of an Array2D to Array5D whose sides are all fixed."""
    shape = _at(features, path).get("shape")
    fixed = isinstance(shape, list | tuple) and all(isinstance(side, int) for side in shape)
    return (
        tuple(shape or ()) if fixed and str(type_name(features, path)).startswith("Array") else None
    )
