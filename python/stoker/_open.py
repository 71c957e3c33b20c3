"""`stoker.open`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from stoker._dataset import Dataset
from stoker._sources import open_source
from stoker._stream.dataset import Stream


def open(
    source: Any,
    *,
    images: Any = None,
    unpaired: Literal["raise", "skip"] = "raise",
    layout: Any = None,
    io: Literal["pread", "mmap"] = "pread",
    storage_options: Mapping[str, Any] | None = None,
    stream: bool = False,
) -> Dataset:
    """Opens tar shards, an image folder, a COCO file, Parquet or Arrow files, an Arrow table, a
    store or other Zarr data, or a dict of columns or of folders. docs/sources.md has the rules.

    `source` is a path or a URL, a glob, a brace pattern or a list of them, or a dict. `layout` says
    how to read a tar that can be read in two ways. `io="mmap"` reads local shards without a copy,
    at the price of a crash if one is truncated while in use. `storage_options` overrides the usual
    credentials and endpoints for URLs; see docs/cloud.md, also for `stream=True`, which reads
    shards from front to back without an index.

    `images` is the folder of the images that a COCO file or a table names. `unpaired="skip"` leaves
    out the files that lack a partner in another folder, or the COCO annotations whose image is not
    listed.
    """
    opened = open_source(
        source,
        images=images,
        unpaired=unpaired,
        layout=layout,
        io=io,
        storage_options=storage_options,
        stream=stream,
    )
    return Stream(opened) if stream else Dataset(opened)
