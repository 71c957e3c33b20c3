"""A batch's column of images, read where it lies, and the columns that are made from it."""

from __future__ import annotations

import struct
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
from numpy.typing import NDArray
from ray.data.extensions import ArrowTensorArray, ArrowVariableShapedTensorArray

from stoker._arrow import collate
from stoker._fields import Rows
from stoker._pinned import PLACE, Pinned
from stoker._pixels import CORE_DTYPES
from stoker._sources.pixels import separate_images
from stoker._storage import AS_DENSE, AS_FILE, AS_SHAPED, FETCHED, Described, Row, Storage

_BINARY = (pa.binary(), pa.large_binary(), pa.binary_view(), pa.null())
# As in stoker_shape.
_SHAPE = struct.Struct("<4i")


@dataclass(frozen=True)
class Lent(Storage):
    """Each batch brings its values: files, pixels of one form, or pixels behind their shape."""

    form: int = AS_FILE
    alike: Row | None = None

    keeps_entry_points = False

    def describe(self, as_image: bool) -> Described:
        shape = (*self.alike.shape, CORE_DTYPES[self.alike.dtype]) if self.alike else ()
        return FETCHED, sys.maxsize, (self.form, *shape)

    @property
    def row(self) -> Row | None:
        return self.alike

    @property
    def holds_pixels(self) -> bool:
        return self.form != AS_FILE


def _member(column: pa.ChunkedArray, name: str) -> pa.ChunkedArray | None:
    """Of Hugging Face's struct<bytes, path>."""
    if pa.types.is_struct(column.type) and column.type.get_field_index(name) >= 0:
        return pyarrow.compute.struct_field(column, name)
    return None


def column_of(batch: pa.Table, name: str, option: str) -> pa.ChunkedArray:
    if name not in batch.column_names:
        known = ", ".join(map(repr, batch.column_names))
        raise ValueError(f"the batch has no column {name!r}; give {option}= one of {known}")
    return batch[name]


class Images:
    """`rows` are those that hold an image, and `values` has the image of each."""

    def __init__(self, batch: pa.Table, name: str, key: str | None) -> None:
        self._name = name
        column = column_of(batch, name, "column")
        self._keys = None if key is None else column_of(batch, key, "key")
        paths = batch["path"] if "path" in batch.column_names else None
        titles = (self._keys, _member(column, "path"), paths)
        self._titles = [each for each in titles if each is not None]
        files = _member(column, "bytes")
        column = column if files is None else files
        if pa.types.is_dictionary(column.type) or pa.types.is_fixed_size_binary(column.type):
            column = column.cast(getattr(column.type, "value_type", pa.large_binary()))
        self.rows = np.flatnonzero(column.is_valid().to_numpy())
        self.storage = Lent()
        self.values: list[Any]
        if column.type in _BINARY:
            self.values = [cell.as_buffer() for cell in column if cell.is_valid]
        else:
            self.values = _pixels_of(column, name)
            forms = {Row(image.shape, image.dtype) for image in self.values}
            self.storage = Lent(AS_DENSE, forms.pop()) if len(forms) == 1 else Lent(AS_SHAPED)

    def pin(self, views: int) -> Pinned:
        """Only pixels of differing sizes are copied."""
        values = self.values
        if self.storage.form == AS_SHAPED:
            shapes = (_SHAPE.pack(*image.shape, CORE_DTYPES[image.dtype]) for image in values)
            values = list(map(b"".join, zip(shapes, values, strict=True)))
        buffers = tuple(memoryview(value) for value in values)
        places = np.zeros((views, len(buffers)), PLACE)
        places["buffer"] = np.arange(len(buffers))
        places["size"] = [buffer.nbytes for buffer in buffers]
        return Pinned(buffers, places)

    def keys(self) -> list[bytes]:
        """What tells equal images apart, for each of `rows`."""
        if self._keys is None:
            return [b""] * len(self.rows)
        keys = self._keys.to_pylist()
        return [str(keys[row]).encode() for row in self.rows]

    def name(self, row: int) -> str:
        known = (each[row].as_py() for each in self._titles if each[row].is_valid)
        title = next(map(repr, known), f"{row} of its batch (key= would name it)")
        return f"column {self._name!r} of row {title}"


def _pixels_of(column: pa.ChunkedArray, name: str) -> list[NDArray[Any]]:
    if "tensor" not in getattr(column.type, "extension_name", ""):
        raise TypeError(
            f"column {name!r} is {column.type}, but images must be the bytes of files, "
            "struct<bytes, path> or tensors; ray.data.read_binary_files reads files"
        )
    chunks = collate(column.drop_null(), threads=0, combine_chunks=False)
    images = separate_images([image for chunk in chunks for image in chunk])
    if isinstance(images, str):
        raise ValueError(
            f"column {name!r} does not hold HWC images: {images}. If it comes from read_images, "
            'give that mode="RGB"'
        )
    return images.objects(np.arange(len(column) - column.null_count))


def to_arrow(images: Rows, name: str) -> pa.Array:
    """One array is wrapped as it is, in the type of tensor that Ray is set to use."""
    if len(images) == 0:
        return pa.nulls(0)
    if isinstance(images, np.ndarray):
        return ArrowTensorArray.from_numpy(images)
    if len(dtypes := {image.dtype.name for image in images}) > 1:
        raise ValueError(
            f"column {name!r} cannot hold both {' and '.join(sorted(dtypes))}; "
            'mode="RGB" or mode="L" makes images alike'
        )
    return ArrowVariableShapedTensorArray.from_numpy(images)
