"""How many rows go into a chunk and into a shard."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from stoker._store.manifest import StoredField
from stoker._store.schema import Feature, Text

# Large enough that a request's or a sync's delay is small beside its transfer, and small enough
# to write again for each append.
SHARD_BYTES = 8 << 20
# A chunk costs 20 bytes of index and checksum.
CHUNK_BYTES = 512
# The index is written whole, however few rows a shard has.
MOST_TENSOR_CHUNKS = 4096
MOST_TENSOR_ROWS = 1 << 16
# These bound a shard if the first rows were far smaller than the later ones.
MOST_TEXTS = 4096
MOST_FILES = 1024
_FEW_ROWS = 32
_MOST_AFTER_FEW = 256


def new_field(name: str, feature: Feature) -> StoredField:
    """One of variable size has the largest shards, until it is `fitted`."""
    field = StoredField(name, feature, 1, MOST_TEXTS if isinstance(feature, Text) else MOST_FILES)
    if field.tensor is None:
        return field
    size = math.prod(field.tensor.shape) * np.dtype(field.tensor.dtype).itemsize
    chunk_rows = _rows_within(CHUNK_BYTES, size)
    most = min(MOST_TENSOR_CHUNKS * chunk_rows, MOST_TENSOR_ROWS)
    return replace(
        field, chunk_rows=chunk_rows, shard_rows=min(_rows_within(SHARD_BYTES, size), most)
    )


def fitted(field: StoredField, rows: int, size: int) -> StoredField:
    """For a field's first rows, which have this size in all."""
    most = min(field.shard_rows, _MOST_AFTER_FEW) if rows < _FEW_ROWS else field.shard_rows
    return replace(field, shard_rows=min(_rows_within(SHARD_BYTES, size / rows), most))


def _rows_within(room: int, size: float) -> int:
    """A power of two, so that chunks divide shards, and fields' shards end together."""
    return 1 << max(int(room / max(size, 1)).bit_length() - 1, 0)
