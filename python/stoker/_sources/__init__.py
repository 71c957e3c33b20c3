"""Opens stored data as a Source."""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import Literal, get_args

from stoker._arguments import one_of
from stoker._source import Source
from stoker._sources import tables
from stoker._sources.coco import CocoSource, annotation_path
from stoker._sources.columns import ColumnSource
from stoker._sources.folder import from_files, from_folders
from stoker._sources.inventory import Inventory, take_inventory
from stoker._sources.paired import PairedSource, holds_paths
from stoker._sources.patterns import entries_of, expand, refuse_remote
from stoker._sources.places import Disk
from stoker._sources.remote.place import RemotePlace
from stoker._sources.remote.urls import StorageOptions, expand_urls, urls_among
from stoker._sources.tar import TarSource
from stoker._sources.tar_layout import Layout

__all__ = ["Io", "Layout", "StorageOptions", "Unpaired", "look_around", "open_source"]

Io = Literal["pread", "mmap"]
Unpaired = Literal["raise", "skip"]

# A warning points past this function and its public wrapper, at the user's line.
_USER_LEVEL = 3


def open_source(
    source: object,
    *,
    images: object = None,
    unpaired: Unpaired = "raise",
    layout: Layout | None = None,
    io: Io = "pread",
    storage_options: StorageOptions = None,
    stream: bool = False,
) -> Source:
    if layout is not None and layout not in get_args(Layout):
        raise ValueError(
            f'layout must be "webdataset", "folders", "videos" or None, not {layout!r}'
        )
    if io not in get_args(Io):
        raise ValueError(f'io must be "pread" or "mmap", not {io!r}')
    skip_unpaired = one_of("unpaired", unpaired, get_args(Unpaired)) == "skip"
    if not stream:
        opened, notes = _open(source, images, skip_unpaired, layout, io, storage_options)
    elif images is not None or skip_unpaired or io != "pread":
        raise ValueError("images=, unpaired= and io= do not go with stream=True")
    else:
        opened, notes = _open_stream(source, layout, storage_options)
    for note in notes:
        warnings.warn(note, stacklevel=_USER_LEVEL)
    return opened


def _open(
    source: object,
    images: object,
    skip_unpaired: bool,
    layout: Layout | None,
    io: Io,
    options: StorageOptions,
) -> tuple[Source, list[str]]:
    # The store, which this imports, is built on datasets.
    from stoker._sources import zarr

    plain = layout is None and images is None and not skip_unpaired
    if plain and (opened := zarr.open_object(source, options)):
        return opened
    try:
        return _open_other(source, images, skip_unpaired, layout, io, options)
    except (OSError, ValueError) as error:
        if plain and (nodes := zarr.find_unlisted(source, options, error)):
            return zarr.open_nodes(nodes)
        raise


def _open_other(
    source: object,
    images: object,
    skip_unpaired: bool,
    layout: Layout | None,
    io: Io,
    options: StorageOptions,
) -> tuple[Source, list[str]]:
    annotations = annotation_path(source)
    if layout and (annotations or isinstance(source, Mapping)):
        raise ValueError("layout= is for tar shards, not for a dict of columns or a COCO file")
    if annotations:
        coco = CocoSource(annotations, images, skip_unpaired)
        return coco, coco.notes
    in_memory = tables.is_in_memory(source)
    if isinstance(source, Mapping):
        _refuse_images(source, images)
    if isinstance(source, Mapping) and holds_paths(source):
        return PairedSource(source, skip_unpaired), []
    if skip_unpaired:
        raise ValueError("unpaired= is for a dict of folders, or a COCO file")
    if isinstance(source, Mapping):
        columns = ColumnSource(source, options)
        return columns, columns.notes
    found = None if in_memory else look_around(source, options, layout == "videos")
    if found and not found.tables:
        _refuse_images(source, images)
        return _open_found(found, layout, io)
    if layout:
        raise ValueError("layout= is for tar shards, not for tables")
    if found is None:
        return tables.open_in_memory(source, images), []
    return tables.open_files(found.tables, found.place, images, io == "mmap", found.ignored)


def _refuse_images(source: object, images: object) -> None:
    if images is None:
        return
    if isinstance(source, str | os.PathLike):
        refuse_remote(os.fsdecode(source))
    raise ValueError(
        f"images= goes with one COCO .json file or with tables, and {_describe(source)} is neither"
    )


def _open_stream(
    source: object, layout: Layout | None, options: StorageOptions
) -> tuple[Source, list[str]]:
    from stoker._stream.source import StreamSource

    other_kind = (
        isinstance(source, Mapping) or annotation_path(source) or tables.is_in_memory(source)
    )
    if other_kind or not (found := look_around(source, options)).shards:
        raise ValueError("stream=True is for tar shards; leave it out for other data")
    stream = StreamSource(found.place.shards(found.shards), layout, found.ignored)
    return stream, found.notes + stream.notes


def _describe(source: object) -> str:
    """A list or a dict may hold URLs, and those may hold secrets."""
    return repr(source) if isinstance(source, str | os.PathLike) else f"a {type(source).__name__}"


def look_around(source: object, options: StorageOptions, videos: bool = False) -> Inventory:
    if urls := urls_among(entries_of(source)):
        place = RemotePlace()
        return take_inventory(expand_urls(urls, options, place), place, videos)
    return take_inventory(expand(source), Disk(), videos)


def _open_found(found: Inventory, layout: Layout | None, io: Io) -> tuple[Source, list[str]]:
    if found.zarr:
        from stoker._sources.zarr import open_nodes

        if layout:
            raise ValueError("layout= is for tar shards, not for Zarr data")
        return open_nodes(found.zarr)
    if found.shards:
        shards = TarSource(found.place.shards(found.shards), layout, io == "mmap", found.ignored)
        return shards, found.notes + shards.notes
    if layout == "webdataset":
        raise ValueError('layout="webdataset" is for tar shards, and these are picture files')
    if found.folders:
        files = found.place.folder_files(found.base, found.folders)
        return from_folders(files, found.folders, found.ignored), found.notes
    return from_files(found.place.files(found.pictures), found.ignored), found.notes
