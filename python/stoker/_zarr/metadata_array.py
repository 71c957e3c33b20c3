"""One Zarr array, as its metadata describes it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from stoker._zarr import metadata_types as types
from stoker._zarr.metadata_codecs import Codecs, Sharding, codecs_of_v2, codecs_of_v3, sizes
from stoker._zarr.metadata_place import Place

MAX_AXES = 32
MAX_CHUNK_BYTES = 1 << 31
MAX_ELEMENTS = 1 << 62

_V3_KEYS = {
    *("zarr_format", "node_type", "shape", "data_type", "chunk_grid", "chunk_key_encoding"),
    *("fill_value", "codecs", "attributes", "storage_transformers", "dimension_names"),
}
_VARIABLE_CODECS: dict[str, types.Variable] = {"vlen-utf8": "text", "vlen-bytes": "bytes"}


@dataclass(frozen=True)
class ZarrArray:
    place: Place
    shape: tuple[int, ...]
    dtype: np.dtype[Any]  # in this machine's byte order; `object` if variable
    variable: types.Variable | None  # what elements of no fixed size hold
    file_shape: tuple[int, ...]  # what one file holds: a shard, or a chunk if there are none
    file_codecs: Codecs
    key_prefix: str  # "c", or "" for keys of version 2
    key_separator: str
    fill: bytes  # one element: as `dtype` lays it out, or the text's UTF-8, or the bytes
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)
    dimension_names: tuple[str | None, ...] | None = None
    complete: bool = False  # whether a missing chunk is damage, rather than fill
    stamps: bytes = b""  # of a store's shards; see stoker_zarr_stamp in stoker.h

    @property
    def sharding(self) -> Sharding | None:
        """None too if a codec stands before or after it, so that only whole files can be read."""
        codecs = self.file_codecs
        plain = not codecs.filters and not codecs.compressors
        return codecs.serializer if plain and isinstance(codecs.serializer, Sharding) else None

    @property
    def chunk_shape(self) -> tuple[int, ...]:
        """The least that can be read."""
        return self.sharding.chunk_shape if self.sharding else self.file_shape

    @property
    def codecs(self) -> Codecs:
        """Of one chunk of `chunk_shape`."""
        return self.sharding.codecs if self.sharding else self.file_codecs

    def key(self, position: Sequence[int]) -> str:
        """The name, below `place`, of the file at a position in the grid of files."""
        parts = [*filter(None, [self.key_prefix]), *map(str, position)]
        return self.key_separator.join(parts) or "0"


@contextmanager
def explained(place: Place) -> Iterator[None]:
    """Makes whatever is wrong in a document a ValueError that names the node."""
    try:
        yield
    except KeyError as error:
        raise ValueError(f"cannot open {place.url}: its Zarr metadata lacks {error}") from None
    except ValueError as error:
        raise ValueError(f"cannot open {place.url}: {error}") from None
    except (TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot open {place.url}: malformed Zarr metadata ({error})") from None


def refuse_extensions(document: Mapping[str, Any], known: set[str]) -> None:
    for key, value in document.items():
        optional = isinstance(value, dict) and value.get("must_understand") is False
        if key not in known and not optional:
            raise ValueError(f"its metadata has the extension {key!r}, which is not supported")


def array_of_v3(place: Place, document: Mapping[str, Any]) -> ZarrArray:
    """From the contents of a zarr.json."""
    with explained(place):
        refuse_extensions(document, _V3_KEYS)
        if document.get("storage_transformers"):
            raise ValueError("storage transformers are not supported")
        grid, settings = types.extension(document["chunk_grid"])
        if grid != "regular":
            raise ValueError(f"the chunk grid {grid!r} is not supported, only 'regular'")
        shape, file_shape = _shapes(document["shape"], settings["chunk_shape"])
        codecs = codecs_of_v3(document["codecs"], file_shape)
        variable = types.VARIABLE_TYPES.get(types.extension(document["data_type"])[0])
        dtype = types.OBJECT if variable else types.dtype_of_v3(document["data_type"])
        names = document.get("dimension_names")
        array = ZarrArray(
            *(place, shape, dtype, variable, file_shape, codecs),
            *_key_encoding(*types.extension(document["chunk_key_encoding"])),
            _fill(document["fill_value"], dtype, variable),
            dict(document.get("attributes") or {}),
            tuple(names) if names else None,
        )
        return _checked(array)


def array_of_v2(
    place: Place, document: Mapping[str, Any], attributes: Mapping[str, Any]
) -> ZarrArray:
    """From the contents of a .zarray and a .zattrs."""
    with explained(place):
        shape, file_shape = _shapes(document["shape"], document["chunks"])
        stored = types.OBJECT if document["dtype"] == "|O" else types.dtype_of_v2(document["dtype"])
        dtype = stored.newbyteorder("=")
        big_endian = stored != stored.newbyteorder("<")
        if big_endian and stored != stored.newbyteorder(">"):
            raise ValueError("structured elements of mixed byte order are not supported")
        codecs = codecs_of_v2(document, len(shape), big_endian)
        variable = _VARIABLE_CODECS.get(codecs.serializer.name)
        if dtype == types.OBJECT and not variable:
            raise ValueError("its elements are Python objects, which are never loaded")
        names = attributes.get("_ARRAY_DIMENSIONS")
        array = ZarrArray(
            *(place, shape, types.OBJECT if variable else dtype, variable, file_shape, codecs),
            *_key_encoding("v2", {"separator": document.get("dimension_separator") or "."}),
            _fill(document["fill_value"], stored, variable),
            dict(attributes),
            tuple(names) if names else None,
        )
        return _checked(array)


def _shapes(whole: Any, part: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    shape = sizes(whole, "shape", 0)
    # zarr-python gives an empty axis chunks of no length.
    file_shape = tuple(max(size, 1) for size in sizes(part, "the chunk shape", int(all(shape))))
    if len(shape) > MAX_AXES:
        raise ValueError(f"it has {len(shape)} axes, and the limit is {MAX_AXES}")
    if len(shape) != len(file_shape):
        raise ValueError(f"it has {len(shape)} axes, and its chunks have {len(file_shape)}")
    if max(math.prod(filter(None, shape)), math.prod(file_shape)) > MAX_ELEMENTS:
        raise ValueError("it has more than 2^62 elements")
    return shape, file_shape


def _key_encoding(name: str, settings: Mapping[str, Any]) -> tuple[str, str]:
    if name not in ("default", "v2"):
        raise ValueError(f"the chunk key encoding {name!r} is not supported")
    separator = settings.get("separator", "/" if name == "default" else ".")
    if separator not in ("/", "."):
        raise ValueError('the separator in chunk keys must be "/" or "."')
    return "c" if name == "default" else "", separator


def _fill(value: Any, dtype: np.dtype[Any], variable: types.Variable | None) -> bytes:
    if variable is None:
        return types.fixed_fill(value, dtype)
    fill = types.variable_fill(value, variable)
    return fill.encode() if isinstance(fill, str) else fill


def _checked(array: ZarrArray) -> ZarrArray:
    serializer = array.file_codecs.innermost().name
    if _VARIABLE_CODECS.get(serializer) != array.variable:
        raise ValueError(f"the codec {serializer!r} does not go with its data type")
    size = math.prod(array.chunk_shape) * array.dtype.itemsize
    if size > MAX_CHUNK_BYTES:
        raise ValueError(
            f"a chunk has {size:,} bytes, and the limit is {MAX_CHUNK_BYTES:,}; write the array "
            "again with smaller chunks"
        )
    return array
