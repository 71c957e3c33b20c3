"""Arrays that are laid out as a store's, and edits to their shards."""

import json
import os
import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from stoker import _core
from stoker._ragged import Ragged
from stoker._zarr import MARK_ATTRIBUTE, new_mark, shard_key, shards_of, write_shards
from stoker._zarr.metadata import Place, find_node

BYTES = {"name": "bytes", "configuration": {"endian": "little"}}
CRC = {"name": "crc32c"}
ZSTD = {"name": "zstd", "configuration": {"level": 1, "checksum": False}}
MISSING = 2**64 - 1


def open_node(folder):
    return find_node(Place.of(folder))


def describe(folder, shape, dtype, file_shape, codecs, fill=0, **attributes):
    document = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(shape),
        "data_type": dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(file_shape)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": "" if dtype in ("bytes", "string") else fill,
        "codecs": codecs,
        "attributes": attributes,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "zarr.json").write_text(json.dumps(document))
    return open_node(folder)


def sharded(chunk_shape, codecs, index_codecs=(BYTES, CRC), **more):
    settings = {"chunk_shape": list(chunk_shape), "codecs": codecs, "index_codecs": index_codecs}
    return [{"name": "sharding_indexed", "configuration": settings | more}]


def store_array(folder, values, chunk_rows=1, shard_rows=8, zstd=False, fill=0):
    """Writes an array, or a list of bytes."""
    if isinstance(values, list):
        row, dtype, codecs = (), "bytes", [{"name": "vlen-bytes"}, CRC]
    else:
        row, dtype, codecs = values.shape[1:], values.dtype.name, [BYTES, *[ZSTD] * zstd, CRC]
    codecs = sharded((chunk_rows, *row), codecs)
    shapes = (len(values), *row), dtype, (shard_rows, *row)
    array = describe(folder, *shapes, codecs, fill, **{MARK_ATTRIBUTE: new_mark()})
    array = replace(array, complete=True)
    commit(array, range(len(values)), values, 0)
    return array


def commit(array, rows, values, kept, **options):
    paths = {shard: f"{shard_path(array, shard)}.new" for shard in shards_of(array, rows)}
    write_shards(array, rows, values, kept, paths, **options)
    for shard, path in paths.items():
        os.replace(path, shard_path(array, shard))


def shard_path(array, shard):
    return Path(array.place.path, shard_key(array, shard))


def resized(array, length):
    return replace(array, shape=(length, *array.shape[1:]))


def summed(data):
    return data + struct.pack("<I", _core.crc32c(data))


def edit_index(array, shard, entry, offset=None, size=None):
    """Leaves the index's checksum right."""
    data = shard_path(array, shard).read_bytes()
    length = array.file_shape[0] // array.chunk_shape[0] * 16
    index = np.frombuffer(data[-length - 4 : -4], "<u8").reshape(-1, 2).copy()
    for column, value in enumerate((offset, size)):
        if value is not None:
            index[entry, column] = value
    shard_path(array, shard).write_bytes(data[: -length - 4] + summed(index.tobytes()))


def listed(values):
    if isinstance(values, Ragged):
        return [values[index].tobytes() for index in range(len(values))]
    return values if isinstance(values, list) else values.tolist()


def some_bytes(count, longest=40, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.bytes(size) for size in rng.integers(0, longest, count)]


def some_rows(count, *shape, dtype=np.uint8, seed=0):
    return np.random.default_rng(seed).integers(1, 100, (count, *shape)).astype(dtype)
