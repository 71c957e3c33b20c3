"""From paths, URLs and other libraries' objects to the arrays that they stand for."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from stoker._remote import is_url
from stoker._sources.remote.urls import StorageOptions
from stoker._store.field import StoreField
from stoker._store.manifest import Manifest, read_manifest
from stoker._store.schema import Feature
from stoker._zarr import MARK_ATTRIBUTE
from stoker._zarr.metadata import Codec, Codecs, Node, Place, ZarrArray, ZarrGroup, find_node


@dataclass(frozen=True, eq=False)
class Found:
    array: ZarrArray
    feature: Feature | None = None  # if it is a field of a store
    peer: Any = None  # an array of zarr-python's, if only that can reach its chunks


def fields_of(place: Place, manifest: Manifest) -> dict[str, Found]:
    arrays = manifest.arrays(place).items()
    return {name: Found(array, manifest.fields[name].feature) for name, array in arrays}


def in_its_store(array: ZarrArray) -> Found:
    """A store's array that is opened by itself still has only the committed rows, and no fill."""
    folder, _, name = array.place.path.rpartition("/")
    parent = Place(folder, array.place.bucket)
    group = find_node(parent, 3) if MARK_ATTRIBUTE in array.attributes else None
    manifest = group and read_manifest(group.attributes, parent.url)
    return (
        fields_of(parent, manifest)[name] if manifest and name in manifest.fields else Found(array)
    )


def is_peer(value: object, kind: str) -> bool:
    """Whether it is zarr-python's "Array" or "Group"."""
    return isinstance(value, getattr(sys.modules.get("zarr"), kind, ()))


def local_node(peer: Any) -> Node | None:
    if type(peer.store).__name__ != "LocalStore":
        return None
    return find_node(Place.of(peer.store.root / peer.path), peer.metadata.zarr_format)


def find_array(value: object, options: StorageOptions) -> Found | None:
    """None for a value in a dict of columns that is something else."""
    if isinstance(value, StoreField):
        return Found(value._array, value.feature)
    if is_peer(value, "Array"):
        node = local_node(value)
        return in_its_store(node) if isinstance(node, ZarrArray) else _through_peer(value)
    node = probe(value, options) if isinstance(value, str | os.PathLike) else None
    if isinstance(node, ZarrGroup):
        raise ValueError(f"{node.place.url} is a Zarr group; a column is one of its arrays")
    return in_its_store(node) if node else None


def find_arrays(columns: Mapping[Any, Any], options: StorageOptions) -> dict[Any, Found]:
    found = {name: find_array(value, options) for name, value in columns.items()}
    return {name: each for name, each in found.items() if each}


def probe(path: str | os.PathLike[str], options: StorageOptions) -> Node | None:
    """None for a pattern, and for whatever else is not Zarr."""
    text = os.fsdecode(path)
    is_folder = os.path.isdir(os.path.expanduser(text))
    if is_folder or (is_url(text) and not any(sign in text for sign in "*{")):
        return find_node(Place.of(text, options))
    return None


def _through_peer(peer: Any) -> Found:
    variable: Any = None
    if peer.dtype.kind in "OT":
        first = peer[(slice(1),) * peer.ndim]
        variable = "bytes" if first.size and isinstance(first.flat[0], bytes) else "text"
    array = ZarrArray(
        Place(f"a zarr.Array in a {type(peer.store).__name__}"),
        tuple(peer.shape),
        peer.dtype if variable else peer.dtype.newbyteorder("="),
        variable,
        tuple(peer.chunks),
        Codecs((), Codec("peer"), ()),
        *("", "", b""),
    )
    return Found(array, peer=peer)
