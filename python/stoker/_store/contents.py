"""What lies at a store's place, and which of it is the store's."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from stoker._errors import StorageError
from stoker._store.destination import WRITER_FOLDER, Destination
from stoker._store.manifest import ATTRIBUTE, DOCUMENT, Manifest, StoredField, read_manifest
from stoker._zarr.metadata import Place

_SHARD = re.compile(r"c\.(\d+)(\.0)*")
_NOBODYS = {WRITER_FOLDER, "lost+found"}


def read_group(
    place: Place, unfinished_too: bool = False
) -> tuple[Manifest | None, dict[str, Any]]:
    """The manifest, if this is a store, and the group's attributes."""
    attributes = attributes_of(place.document(DOCUMENT))
    return read_manifest(attributes, place.url, unfinished_too=unfinished_too), attributes


def read_store(place: Place) -> tuple[Manifest, dict[str, Any]]:
    manifest, attributes = read_group(place)
    if manifest is None:
        raise FileNotFoundError(
            f"there is no store at {place.url}; stoker.create makes one, and stoker.open reads "
            "other Zarr data"
        )
    return manifest, attributes


def attributes_of(document: Mapping[str, Any] | None) -> dict[str, Any]:
    attributes = (document or {}).get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def group_document(manifest: Manifest, attributes: Mapping[str, Any]) -> dict[str, bytes]:
    attributes = {**attributes, ATTRIBUTE: manifest.attribute()}
    group = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    return {DOCUMENT: json.dumps(group).encode()}


def array_document(field: StoredField, rows: int, earlier: Mapping[str, Any] | None) -> bytes:
    """With what the user has added to the earlier one."""
    document = field.document(rows)
    document["attributes"] = attributes_of(earlier) | document["attributes"]
    if earlier and earlier.get("dimension_names"):
        document["dimension_names"] = earlier["dimension_names"]
    return json.dumps(document).encode()


def shards_from(destination: Destination, name: str, first: int) -> list[str]:
    found = filter(None, map(_SHARD.fullmatch, destination.files(name)))
    return [f"{name}/{shard[0]}" for shard in found if int(shard[1]) >= first]


def remove_fields(destination: Destination, names: Collection[str]) -> None:
    """Leaves any other files in their folders."""
    paths = [
        f"{name}/{file}"
        for name in names
        for file in destination.files(name)
        if file == DOCUMENT or _SHARD.fullmatch(file)
    ]
    destination.remove(paths, names)


def find_replaced(place: Place, names: Iterable[str], overwrite: bool) -> Manifest | None:
    """The store that creating one with these fields would replace. Raises if it may not be made."""
    present = _entries(place) - _NOBODYS
    if not present:
        return None
    try:
        old = read_group(place, unfinished_too=True)[0] if DOCUMENT in present else None
    except ValueError as error:
        raise FileExistsError(f"{error}, or remove it yourself") from None
    except StorageError as error:
        error.add_note("A store is replaced only if its description can be read.")
        raise
    if old is None:
        raise FileExistsError(
            f"{place.url} holds {min(present)!r} and is no store, so it is left as it is, even "
            "with overwrite=True; name a new or empty folder"
        )
    if old.finished and not overwrite:
        raise FileExistsError(
            f"{place.url} is a store of {old.rows:,} rows; pass overwrite=True to replace it, or "
            "use stoker.Store(url, 'a') to add to it"
        )
    if taken := present.intersection(names).difference(old.fields):
        raise FileExistsError(
            f"{(place / min(taken)).url} is not part of the store that is to be replaced; move it, "
            "or give the field another name"
        )
    return old


def _entries(place: Place) -> set[str]:
    if place.bucket:
        objects, folders = place.bucket.children(place.path)
        return {path.rpartition("/")[2] for path in (*(each.path for each in objects), *folders)}
    try:
        return set(os.listdir(place.path))
    except FileNotFoundError:
        return set()
    except NotADirectoryError:
        raise FileExistsError(f"{place.url} is a file, and a store is a folder") from None
