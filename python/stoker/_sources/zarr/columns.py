"""An array as a column."""

from __future__ import annotations

from stoker import _core
from stoker._blocks import Blocked
from stoker._files import RUN_BYTES
from stoker._source import Column, Kind
from stoker._sources.pixels import find_problem
from stoker._sources.zarr.blocks import NAME, ArrayBlocks
from stoker._sources.zarr.chunked import chunked
from stoker._sources.zarr.finding import Found
from stoker._storage import Row
from stoker._store.schema import Image
from stoker._zarr.metadata import ZarrArray

_STRING_KINDS = "SU"
# A store's shards have some MiB. Saved states rely on this.
_RUNS_A_SHARD = 8
_TRANSPOSE = (
    "store it as NHWC, or give the Loader "
    'map=lambda sample: {**sample, "image": sample["image"].transpose(1, 2, 0)}'
)


def column_of(found: Found, as_image: bool) -> Column:
    """With `as_image`, bytes are picture files, and numbers are pixels if they can be."""
    array = found.array
    kind, row = _form_of(found, as_image)
    if row and row.nbytes > _core.MAX_BYTES:
        raise ValueError(
            f"a row of {array.place.url} has {row.nbytes:,} bytes, and the limit for a sample is "
            f"{_core.MAX_BYTES:,}; the first axis must be the sample"
        )
    by_workers = kind != "object" and not found.peer and (row or array.variable)
    storage = chunked(array, row) if by_workers else None
    as_spans = row is None and kind != "object"
    return Column(kind, storage or Blocked(ArrayBlocks(found, as_spans), NAME, row))


def _form_of(found: Found, as_image: bool) -> tuple[Kind, Row | None]:
    array = found.array
    shape = array.shape[1:]
    if not array.variable and array.dtype.kind not in _STRING_KINDS:
        if as_image and not why_no_pictures(array):
            return "image", Row((*shape, 1)[:3], array.dtype)
        return "array", Row(shape, array.dtype)
    if shape:
        return "object", None
    if array.variable == "text" or array.dtype.kind == "U":
        return "text", None
    is_image = isinstance(found.feature, Image) or (as_image and array.variable)
    return "image" if is_image else "bytes", None


def why_no_pictures(array: ZarrArray) -> str | None:
    if array.variable == "bytes" and len(array.shape) == 1:
        return None
    if array.variable or array.dtype.kind in _STRING_KINDS:
        return f"{array.place.url} holds neither pixels nor one picture file for each sample"
    problem = find_problem(array.shape[1:], array.dtype, _TRANSPOSE)
    return problem and f"the array of shape {array.shape} {problem}"


def run_rows(array: ZarrArray) -> int:
    """How many neighbouring rows of a store's array make about one run, by its metadata alone."""
    if array.variable:
        return max(array.file_shape[0] // _RUNS_A_SHARD, 1)
    most = RUN_BYTES // max(Row(array.shape[1:], array.dtype).nbytes, 1)
    return min(1 << max(most.bit_length() - 1, 0), array.file_shape[0])
