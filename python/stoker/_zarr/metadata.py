"""Opens Zarr arrays and groups of version 3 and 2. Only metadata is read."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker._errors import StorageError
from stoker._zarr.metadata_array import (
    ZarrArray,
    array_of_v2,
    array_of_v3,
    explained,
    refuse_extensions,
)
from stoker._zarr.metadata_codecs import Codec, Codecs, Sharding
from stoker._zarr.metadata_place import Place, Stop

__all__ = [
    "Codec",
    "Codecs",
    "Node",
    "Place",
    "Sharding",
    "ZarrArray",
    "ZarrGroup",
    "array_of_v3",
    "find_node",
]

MAX_DEPTH = 16
_V3 = "zarr.json"
_V3_GROUP_KEYS = {"zarr_format", "node_type", "attributes", "consolidated_metadata"}


@dataclass(frozen=True)
class ZarrGroup:
    place: Place
    attributes: Mapping[str, Any] = field(hash=False)
    zarr_format: int
    # The paths of everything below, if consolidated metadata lists them.
    listed: tuple[str, ...] | None = None

    def arrays(self, depth: int = 0) -> dict[str, ZarrArray]:
        """All arrays at any depth, by sorted paths such as "train/image"."""
        if not self.place.can_list:
            return self._listed_arrays()
        if depth == MAX_DEPTH:
            raise ValueError(f"{self.place.url} has groups nested more than {MAX_DEPTH} deep")
        found: dict[str, ZarrArray] = {}
        names = self.place.folders()
        for name, node in zip(names, self._nodes(names), strict=True):
            if isinstance(node, ZarrGroup):
                found |= {f"{name}/{path}": each for path, each in node.arrays(depth + 1).items()}
            elif node:
                found[name] = node
        return dict(sorted(found.items()))

    def _nodes(self, paths: Sequence[str]) -> list[Node | None]:
        return self.place.each(lambda place, stop: find_node(place, self.zarr_format, stop), paths)

    def _listed_arrays(self) -> dict[str, ZarrArray]:
        """Reads their own metadata: a consolidated copy goes stale when an array grows."""
        if self.listed is None:
            raise ValueError(
                f"{self.place.url} is a Zarr group without consolidated metadata, and web servers "
                "have no listings; run zarr.consolidate_metadata on it, or pass a dict of the "
                "arrays' URLs"
            )
        paths = sorted(self.listed)
        for path in paths:
            if any(part in ("", ".", "..") for part in path.split("/")):
                raise ValueError(f"{path!r} is not the name of an array in {self.place.url}")
        nodes = dict(zip(paths, self._nodes(paths), strict=True))
        if missing := [path for path, node in nodes.items() if node is None]:
            raise StorageError(f"{self.place.url} lacks the metadata of {missing[0]!r}")
        return {path: node for path, node in nodes.items() if isinstance(node, ZarrArray)}


Node = ZarrArray | ZarrGroup


def find_node(place: Place, zarr_format: int | None = None, stop: Stop = None) -> Node | None:
    """None if there is no Zarr metadata, of the given version or of either."""
    if zarr_format != 2 and (document := place.document(_V3, stop)) is not None:
        return _node_of_v3(place, document)
    if zarr_format == 3:
        return None
    if (document := place.document(".zarray", stop)) is not None:
        return array_of_v2(place, document, place.document(".zattrs", stop) or {})
    if place.document(".zgroup", stop) is None:
        return None
    consolidated = None if place.can_list else place.document(".zmetadata", stop)
    with explained(place):
        listed = consolidated and tuple(
            key.removesuffix("/.zarray")
            for key in consolidated["metadata"]
            if key.endswith("/.zarray")
        )
    return ZarrGroup(place, place.document(".zattrs", stop) or {}, 2, listed or None)


def _node_of_v3(place: Place, document: Mapping[str, Any]) -> Node:
    with explained(place):
        if document["zarr_format"] != 3:
            raise ValueError(f"Zarr version {document['zarr_format']!r} is not supported")
        if document["node_type"] not in ("array", "group"):
            raise ValueError('node_type must be "array" or "group"')
        if document["node_type"] == "group":
            refuse_extensions(document, _V3_GROUP_KEYS)
            consolidated = document.get("consolidated_metadata")
            listed = tuple(consolidated["metadata"].keys()) if consolidated else None
            return ZarrGroup(place, dict(document.get("attributes") or {}), 3, listed)
    return array_of_v3(place, document)
