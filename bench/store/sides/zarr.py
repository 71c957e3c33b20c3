"""zarr-python, over obstore for S3."""

import asyncio
import functools
from collections.abc import Awaitable
from pathlib import Path
from typing import Any

import numpy as np
import zarr
import zarr.api.asynchronous
from obstore.store import S3Store
from zarr.core.sync import sync

from bench.store.data import Array, Data, Pair, Rows
from bench.store.layouts import Layout
from bench.store.sides import REQUESTS_AT_ONCE, Reader, fsync, is_remote, s3_options

FIELDS = ("image", "label")

# Writing every chunk saves comparing each with the fill value.
zarr.config.set({"async.concurrency": REQUESTS_AT_ONCE, "array.write_empty_chunks": True})


class DurableStore(zarr.storage.LocalStore):
    """zarr-python never syncs, and the other sides do."""

    async def set(self, key: str, value: Any) -> None:
        await super().set(key, value)
        await asyncio.to_thread(fsync, self.root / key)


@functools.cache
def _bucket(name: str) -> Any:
    client = S3Store(name, **s3_options(), client_options={"allow_http": True})
    return zarr.storage.ObjectStore(client)


def _place(url: str, field: str) -> Any:
    if not is_remote(url):
        return DurableStore(Path(url, field))
    bucket, _, prefix = url.removeprefix("s3://").partition("/")
    return zarr.storage.StorePath(_bucket(bucket), f"{prefix}/{field}")


def _at_once(*calls: Awaitable[Any]) -> Any:
    async def gather() -> Any:
        return await asyncio.gather(*calls)

    return sync(gather())


def _create(place: Any, values: Array, layout: Layout) -> Awaitable[Any]:
    return zarr.api.asynchronous.create_array(
        place,
        shape=values.shape,
        dtype=values.dtype,
        chunks=(layout.chunk, *values.shape[1:]),
        shards=(layout.shard, *values.shape[1:]) if layout.shard else None,
        compressors=zarr.codecs.ZstdCodec(level=1) if layout.zstd else None,
        chunk_key_encoding={"name": "default", "separator": "."},
    )


def write(url: str, data: Data, layout: Layout, batch: int) -> None:
    images, labels = _at_once(
        _create(_place(url, "image"), data.images, layout),
        _create(_place(url, "label"), data.labels, Layout(data.batch)),
    )
    for rows in data.slices(batch):
        _at_once(images.setitem(rows, data.images[rows]), labels.setitem(rows, data.labels[rows]))
        for field in () if is_remote(url) else FIELDS:
            fsync(Path(url, field))


def open_reader(url: str) -> Reader:
    opening = zarr.api.asynchronous.open_array
    arrays = _at_once(*(opening(store=_place(url, field), zarr_format=3) for field in FIELDS))

    def read(rows: Rows) -> Pair:
        if isinstance(rows, slice):
            return tuple(_at_once(*(array.getitem(rows) for array in arrays)))
        if arrays[0].chunks[0] == 1:
            # An index array would have it copy these large samples element by element.
            labels = arrays[1].get_orthogonal_selection((rows,))
            *images, labels = _at_once(*map(arrays[0].getitem, rows.tolist()), labels)
            return np.stack(images), labels
        return tuple(_at_once(*(array.get_orthogonal_selection((rows,)) for array in arrays)))

    return read
