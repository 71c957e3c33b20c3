"""tensorstore's driver for Zarr version 3."""

import functools
from typing import Any

import tensorstore

from bench.store.data import Array, Data, Pair, Rows
from bench.store.layouts import Layout
from bench.store.sides import REQUESTS_AT_ONCE, Reader, is_remote, s3_options

FIELDS = ("image", "label")


@functools.cache
def _context() -> Any:
    return tensorstore.Context(
        {
            "cache_pool": {"total_bytes_limit": 0},
            "file_io_sync": True,
            "s3_request_concurrency": {"limit": REQUESTS_AT_ONCE},
            # It takes keys from nowhere but files and the environment, which has the test's.
            "aws_credentials": {"type": "environment"},
        }
    )


def _open(url: str, field: str, metadata: dict[str, Any] | None = None) -> Any:
    place = {"driver": "file", "path": f"{url}/{field}/"}
    if is_remote(url):
        bucket, _, prefix = url.removeprefix("s3://").partition("/")
        place = {"driver": "s3", "bucket": bucket, "path": f"{prefix}/{field}/"}
        place |= {"endpoint": s3_options()["endpoint"], "aws_region": s3_options()["region"]}
    spec = {"driver": "zarr3", "kvstore": place} | ({"metadata": metadata} if metadata else {})
    return tensorstore.open(spec, create=bool(metadata), context=_context())


def _metadata(values: Array, layout: Layout) -> dict[str, Any]:
    def named(name: str, **configuration: Any) -> dict[str, Any]:
        return {"name": name, "configuration": configuration}

    sample = list(values.shape[1:])
    codecs = [named("bytes", endian="little"), *[named("zstd", level=1)] * layout.zstd]
    if layout.shard:
        codecs = [named("sharding_indexed", chunk_shape=[layout.chunk, *sample], codecs=codecs)]
    return {
        "shape": list(values.shape),
        "data_type": values.dtype.name,
        "chunk_grid": named("regular", chunk_shape=[layout.shard or layout.chunk, *sample]),
        "chunk_key_encoding": named("default", separator="."),
        "codecs": codecs,
    }


def _results(*futures: Any) -> Any:
    return tuple(future.result() for future in futures)


def write(url: str, data: Data, layout: Layout, batch: int) -> None:
    images, labels = _results(
        _open(url, "image", _metadata(data.images, layout)),
        _open(url, "label", _metadata(data.labels, Layout(data.batch))),
    )
    for rows in data.slices(batch):
        _results(
            images[rows].write(data.images[rows], can_reference_source_data_indefinitely=True),
            labels[rows].write(data.labels[rows], can_reference_source_data_indefinitely=True),
        )


def open_reader(url: str) -> Reader:
    arrays = _results(*(_open(url, field) for field in FIELDS))

    def read(rows: Rows) -> Pair:
        # In a batch, reads of one shard share its index, and those of near chunks are joined.
        with tensorstore.Batch() as batch:
            futures = [array[rows].read(batch=batch) for array in arrays]
        return _results(*futures)

    return read
