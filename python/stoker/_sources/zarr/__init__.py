"""Stores, and Zarr arrays and groups that others wrote, as sources. docs/zarr.md has the rules."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from stoker._errors import StorageError
from stoker._remote import RefusedError, is_url, shown
from stoker._source import Source
from stoker._sources.joined import JoinedSource
from stoker._sources.names import is_picture, is_shard, is_table, suffix_of
from stoker._sources.remote.urls import StorageOptions
from stoker._sources.zarr import finding
from stoker._sources.zarr.columns import column_of, why_no_pictures
from stoker._sources.zarr.finding import Found
from stoker._sources.zarr.groups import choose_fields
from stoker._sources.zarr.source import ZarrSource
from stoker._store.manifest import read_manifest
from stoker._store.store import Store
from stoker._zarr.metadata import Node, ZarrArray

# With warnings for the user.
Opened = tuple[Source, list[str]]

_LONE = "data"
_PACKING = ("scale_factor", "add_offset", "_FillValue", "missing_value")
# To apply such a fill changes nothing. The last is xarray's spelling, a float64 in base64.
_NOT_A_NUMBER = ("nan", "NaN", "AAAAAAAA+H8=")


def open_object(source: Any, options: StorageOptions) -> Opened | None:
    """None unless it is a Store, an array or a group, or a dict with an array among its values."""
    if isinstance(source, Store):
        fields = {name: source[name] for name in source.fields}
        return _of_arrays(finding.find_arrays(fields, options))
    if isinstance(source, Mapping):
        return _of_columns(source, options)
    if finding.is_peer(source, "Group"):
        if node := finding.local_node(source):
            return open_nodes([node])
        raise TypeError("pass a zarr.Group that is not on a disk by its URL, or as dict(.arrays())")
    if isinstance(source, str | os.PathLike):
        return None
    found = finding.find_array(source, options)
    return _of_lone_array(found) if found else None


def find_unlisted(source: Any, options: StorageOptions, failure: Exception) -> list[Node]:
    """For URLs that could not be opened as anything else. A web server cannot show that one is a
    folder, and neither can a bucket to someone who may only read."""
    nodes = []
    for url in source if isinstance(source, list | tuple) else [source]:
        if not is_url(url) or any(test(shown(url)) for test in (is_shard, is_picture, is_table)):
            return []
        if not (isinstance(failure, RefusedError) or url.lower().startswith("http")):
            return []
        try:
            node = finding.probe(url, options)
        except StorageError:
            if suffix_of(shown(url).rstrip("/")) == "zarr":
                raise
            node = None
        if node is None:
            return []
        nodes.append(node)
    return nodes


def open_nodes(nodes: Sequence[Node]) -> Opened:
    """Several come one after the other, as in a mix without weights."""
    sources, notes = zip(*map(_of_node, nodes), strict=True)
    if len(sources) == 1:
        return sources[0], notes[0]
    named = any(source.classes for source in sources)
    joined = JoinedSource([(each, None) for each in sources], "names" if named else "numbers", None)
    return joined, [note for some in notes for note in some]


def _of_node(node: Node) -> Opened:
    if isinstance(node, ZarrArray):
        return _of_lone_array(finding.in_its_store(node))
    if manifest := read_manifest(node.attributes, node.place.url):
        return _of_arrays(finding.fields_of(node.place, manifest))
    fields, absent = choose_fields(node)
    arrays = {name: finding.in_its_store(array) for name, array in fields.items()}
    return _of_arrays(arrays, absent=absent)


def _of_columns(columns: Mapping[Any, Any], options: StorageOptions) -> Opened | None:
    arrays = finding.find_arrays(columns, options)
    others = {name: values for name, values in columns.items() if name not in arrays}
    for name, values in others.items() if arrays else ():
        if isinstance(values, str | os.PathLike):
            raise ValueError(
                f"column {name!r} is a path or a URL, but there is no Zarr array at it"
            )
    return _of_arrays(arrays, others=others, options=options) if arrays else None


def _of_lone_array(found: Found) -> Opened:
    """It has no name, so it is also the "image" if it can be."""
    source = ZarrSource({_LONE: found})
    reason = why_no_pictures(found.array)
    if reason is None:
        source.columns = {**source.columns, "image": column_of(found, as_image=True)}
    source.absent = {**source.absent, "image": reason or 'ask for it with fields=("image",)'}
    return source, _notes({_LONE: found})


def _of_arrays(arrays: Mapping[str, Found], **more: Any) -> Opened:
    return ZarrSource(arrays, **more), _notes(arrays)


def _notes(arrays: Mapping[str, Found]) -> list[str]:
    return [
        f"{found.array.place.url} has the attribute {name}, which xarray applies and Stoker does "
        "not; its values come as they are stored"
        for found in arrays.values()
        for name in _PACKING
        if str(found.array.attributes.get(name, "nan")) not in _NOT_A_NUMBER
    ]
