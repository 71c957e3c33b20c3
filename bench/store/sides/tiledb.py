"""TileDB: one dense array, in which a sample is a cell with two attributes."""

import functools
import json
import os
from typing import Any

import numpy as np
import tiledb

from bench.store.data import Data, Pair, Rows
from bench.store.layouts import Layout
from bench.store.sides import REQUESTS_AT_ONCE, Reader, is_remote, s3_options

ORDINARY_GAP = 512_000


@functools.cache
def _context(remote: bool) -> Any:
    # Otherwise its AWS SDK sums each upload, and sends it in a framing that the proxy lacks.
    os.environ["AWS_REQUEST_CHECKSUM_CALCULATION"] = "when_required"
    s3 = s3_options()
    options = {
        "vfs.s3.endpoint_override": s3["endpoint"].removeprefix("http://"),
        "vfs.s3.scheme": "http",
        "vfs.s3.request_timeout_ms": 60_000,
        "vfs.s3.use_virtual_addressing": "false",
        "vfs.s3.region": s3["region"],
        "vfs.s3.aws_access_key_id": s3["access_key_id"],
        "vfs.s3.aws_secret_access_key": s3["secret_access_key"],
        # That takes four round trips for each file, however small.
        "vfs.s3.use_multipart_upload": "false",
        "vfs.read_ahead_cache_size": 0,
        "vfs.read_ahead_size": 0,
        # By default it reads whatever lies between tiles that are within 20 MB of each other.
        "vfs.min_batch_size": 0,
        "vfs.min_batch_gap": ORDINARY_GAP if remote else 0,
        "sm.skip_est_size_partitioning": "true",
    }
    if remote:
        options |= dict.fromkeys(
            ("sm.io_concurrency_level", "vfs.s3.max_parallel_ops"), REQUESTS_AT_ONCE
        )
    return tiledb.Ctx(options)


def _schema(data: Data, layout: Layout, context: Any) -> Any:
    samples = tiledb.Dim("sample", (0, len(data) - 1), layout.chunk, dtype=np.int32, ctx=context)
    filters = [tiledb.ZstdFilter(1, ctx=context)] * layout.zstd
    # An attribute has no shape, so its name keeps it.
    image = tiledb.Attr(
        json.dumps(data.images.shape[1:]),
        np.dtype(f"S{data.images[0].nbytes}"),
        var=False,
        filters=tiledb.FilterList(filters, ctx=context),
        ctx=context,
    )
    attributes = [image, tiledb.Attr("label", data.labels.dtype, ctx=context)]
    return tiledb.ArraySchema(tiledb.Domain(samples, ctx=context), attributes, ctx=context)


def write(url: str, data: Data, layout: Layout, batch: int) -> None:
    context = _context(is_remote(url))
    schema = _schema(data, layout, context)
    image = schema.attr(0)
    cells = data.images.reshape(len(data), -1).view(image.dtype)[:, 0]
    tiledb.Array.create(url, schema, ctx=context)
    with tiledb.DenseArray(url, "w", ctx=context) as array:
        for rows in data.slices(batch):
            array[rows] = {image.name: cells[rows], "label": data.labels[rows]}


def open_reader(url: str) -> Reader:
    array = tiledb.DenseArray(url, ctx=_context(is_remote(url)))
    name = array.schema.attr(0).name
    shape = json.loads(name)

    def read(rows: Rows) -> Pair:
        values = array[rows] if isinstance(rows, slice) else array.multi_index[rows]
        return values[name].view(np.uint8).reshape(-1, *shape), values["label"]

    return read
