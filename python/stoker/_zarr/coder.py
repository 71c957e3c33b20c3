"""Undoes the codecs that the core lacks, on its threads. The metadata admits only harmless ones."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._errors import raise_if_out_of_memory
from stoker._zarr.compressors import decompress, numcodec
from stoker._zarr.metadata_array import MAX_CHUNK_BYTES, ZarrArray
from stoker._zarr.metadata_codecs import Codec, Codecs, Sharding

Shape = tuple[int, ...]

# A filter may make a byte a complex number, and a compressor adds its headers.
_MOST_GROWTH = 20
_SLACK_BYTES = 1 << 16
_MISSING = 2**64 - 1


def is_big_endian(codecs: Codecs) -> bool:
    serializer = codecs.serializer
    return isinstance(serializer, Codec) and serializer.configuration.get("endian") == "big"


def most_bytes(codecs: Codecs, shape: Shape, dtype: np.dtype[Any]) -> int:
    """What a chunk may have at any step between its elements and its file."""
    if dtype.hasobject or isinstance(codecs.serializer, Sharding):
        return MAX_CHUNK_BYTES + _SLACK_BYTES
    return min(math.prod(shape) * dtype.itemsize * _MOST_GROWTH, MAX_CHUNK_BYTES) + _SLACK_BYTES


class Coder:
    """With `lays_out` it goes on from the compressors to little-endian elements in C order."""

    def __init__(self, array: ZarrArray, compressors: tuple[Codec, ...], lays_out: bool) -> None:
        self._codecs = replace(array.codecs, compressors=compressors)
        self._lays_out = lays_out
        self._shape = array.chunk_shape
        self._dtype = array.dtype
        self._fill = array.fill
        self._complete = array.complete

    def encode(self, data: bytes) -> Any:
        (compressor,) = self._codecs.compressors
        return numcodec(compressor).encode(data)

    def decode(self, data: bytes) -> Any:
        """The bytes, or a text that says what is wrong."""
        try:
            if not self._lays_out:
                return _decompressed(self._codecs, data, self._shape, self._dtype)
            elements = self._elements(self._codecs, data, self._shape, self._dtype).ravel()
            if self._dtype.hasobject:
                return numcodec(Codec("vlen-bytes")).encode(elements)
            return elements.astype(self._dtype, casting="equiv", copy=False).view(np.uint8)
        except ImportError:
            raise
        except Exception as error:  # Each library has its own.
            raise_if_out_of_memory(error)
            return f"a chunk is damaged: {str(error) or type(error).__name__}"

    def _elements(
        self, codecs: Codecs, data: Any, shape: Shape, dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        if codecs.filters:
            first, rest = codecs.filters[0], replace(codecs, filters=codecs.filters[1:])
            filtered = self._elements(rest, data, *_filtered(first, shape, dtype))
            if first.name == "transpose":
                return filtered.transpose(np.argsort(first.configuration["order"]))
            return np.asarray(numcodec(first).decode(filtered.ravel())).reshape(shape)
        data = _decompressed(codecs, data, shape, dtype)
        serializer = codecs.serializer
        if isinstance(serializer, Sharding):
            return self._shard(serializer, data, shape, dtype)
        if serializer.name == "bytes":
            stored = dtype.newbyteorder(">") if is_big_endian(codecs) else dtype
            return np.frombuffer(data, stored).reshape(shape).astype(dtype, copy=False)
        if not dtype.hasobject:
            return np.asarray(numcodec(serializer).decode(data, np.empty(shape, dtype)))
        if int.from_bytes(data[:4], "little") != min(math.prod(shape), len(data) // 4):
            raise ValueError(f"it does not hold its {math.prod(shape)} items")
        return np.asarray(numcodec(Codec("vlen-bytes")).decode(data)).reshape(shape)

    def _shard(
        self, sharding: Sharding, data: memoryview, shape: Shape, dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        """One inside another, or one that other codecs wrap."""
        sides = sharding.chunk_shape
        counts = tuple(whole // side for whole, side in zip(shape, sides, strict=True))
        size = math.prod(counts) * 16 + len(sharding.index_codecs.compressors) * 4
        stored = data[-size:] if sharding.index_at_end else data[:size]
        index = self._elements(sharding.index_codecs, stored, (*counts, 2), np.dtype(np.uint64))
        elements = np.empty(shape, dtype)
        for position in np.ndindex(counts):
            start, length = index[position].tolist()
            box = tuple(slice(at * n, (at + 1) * n) for at, n in zip(position, sides, strict=True))
            if start == length == _MISSING and not self._complete:
                fill = np.array(self._fill, object) if dtype.hasobject else None
                elements[box] = np.frombuffer(self._fill, self._dtype) if fill is None else fill
            elif start + length > len(data):
                raise ValueError("an inner chunk is missing, or lies past the end of its shard")
            else:
                chunk = data[start : start + length]
                elements[box] = self._elements(sharding.codecs, chunk, sides, dtype)
        return elements


def _decompressed(codecs: Codecs, data: Any, shape: Shape, dtype: np.dtype[Any]) -> memoryview:
    limit = most_bytes(codecs, shape, dtype)
    view = memoryview(data)
    for codec in reversed(codecs.compressors):
        view = decompress(codec, view, limit)
    return view


def _filtered(codec: Codec, shape: Shape, dtype: np.dtype[Any]) -> tuple[Shape, np.dtype[Any]]:
    """What a filter makes of a chunk when it is written."""
    settings = codec.configuration
    if codec.name == "transpose":
        return tuple(shape[axis] for axis in settings["order"]), dtype
    if codec.name == "numcodecs.packbits":
        return (1 + -(-math.prod(shape) // 8),), np.dtype(np.uint8)
    return shape, np.dtype(settings.get("astype") or settings.get("encode_dtype") or dtype)
