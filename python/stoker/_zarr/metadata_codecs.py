"""The codecs of an array, in one form for both versions. Problems are ValueErrors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stoker._zarr.metadata_types import extension

MAX_CHUNKS_IN_SHARD = 1 << 24
_MAX_NESTING = 4

_CHECKSUMS = ("adler32", "crc32", "crc32c", "fletcher32", "jenkins_lookup3")
# Only these reach numcodecs, whose registry also holds pickle and whatever plugins add.
_NUMCODECS_ON_BYTES = frozenset(
    ["base64", "blosc", "bz2", "gzip", "lz4", "lzma", "shuffle", "zlib", "zstd", *_CHECKSUMS]
)
_NUMCODECS_ON_ARRAYS = frozenset(
    ["astype", "bitround", "delta", "fixedscaleoffset", "packbits", "quantize"]
)
_NUMCODECS_SERIALIZERS = frozenset(["pcodec", "zfpy"])
_NUMCODECS = _NUMCODECS_ON_BYTES | _NUMCODECS_ON_ARRAYS | _NUMCODECS_SERIALIZERS
_OF_OBJECTS = frozenset(["pickle", "msgpack", "msgpack2", "json", "json2", "categorize"])
_PREFIX = "numcodecs."

_FILTERS = {"transpose", *(_PREFIX + name for name in _NUMCODECS_ON_ARRAYS)}
_SERIALIZERS = {"bytes", "vlen-utf8", "vlen-bytes", "sharding_indexed"}
_SERIALIZERS |= {_PREFIX + name for name in _NUMCODECS_SERIALIZERS}
_COMPRESSORS = {"blosc", "crc32c", "gzip", "zstd", *(_PREFIX + n for n in _NUMCODECS_ON_BYTES)}


@dataclass(frozen=True)
class Codec:
    """By its version 3 name. "numcodecs.X" is numcodecs' codec X, with its own arguments."""

    name: str
    configuration: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Sharding:
    chunk_shape: tuple[int, ...]
    codecs: Codecs
    index_codecs: Codecs
    index_at_end: bool

    name = "sharding_indexed"


@dataclass(frozen=True)
class Codecs:
    """In the order of writing.

    Version 2's filters and compressor all work on the stored bytes, so they are `compressors`,
    and its order "F" is a transpose.
    """

    filters: tuple[Codec, ...]  # array to array
    serializer: Codec | Sharding  # array to bytes
    compressors: tuple[Codec, ...]  # bytes to bytes

    def innermost(self) -> Codec:
        inner = self.serializer
        return inner.codecs.innermost() if isinstance(inner, Sharding) else inner


def sizes(value: Any, what: str, least: int) -> tuple[int, ...]:
    if not isinstance(value, list) or not all(type(n) is int and n >= least for n in value):
        raise ValueError(f"{what} must be a list of whole numbers from {least} up")
    return tuple(value)


def codecs_of_v3(entries: Sequence[Any], shape: tuple[int, ...], depth: int = 0) -> Codecs:
    """`shape` is that of the chunk that they encode."""
    codecs = [Codec(*extension(entry)) for entry in entries]
    for codec in codecs:
        if not any(codec.name in known for known in (_FILTERS, _SERIALIZERS, _COMPRESSORS)):
            raise _unsupported(codec.name)
    at = next((n for n, codec in enumerate(codecs) if codec.name not in _FILTERS), len(codecs))
    filters, serializer, compressors = codecs[:at], codecs[at : at + 1], codecs[at + 1 :]
    in_order = all(codec.name in _COMPRESSORS for codec in compressors)
    if not serializer or serializer[0].name not in _SERIALIZERS or not in_order:
        raise ValueError("the codecs must be filters, one array-to-bytes codec, then compressors")
    for codec in filters:
        if codec.name == "transpose":
            shape = _transposed(shape, codec.configuration["order"])
    settings = serializer[0].configuration
    if serializer[0].name == "bytes" and settings.get("endian") not in (None, "little", "big"):
        raise ValueError('endian must be "little" or "big"')
    if serializer[0].name == Sharding.name:
        return Codecs(tuple(filters), _sharding(settings, shape, depth), tuple(compressors))
    return Codecs(tuple(filters), serializer[0], tuple(compressors))


def _transposed(shape: tuple[int, ...], order: Any) -> tuple[int, ...]:
    if sorted(sizes(order, "a transpose's order", 0)) != list(range(len(shape))):
        raise ValueError(f"a transpose's order must name each of the {len(shape)} axes once")
    return tuple(shape[axis] for axis in order)


def _sharding(settings: Mapping[str, Any], shard: tuple[int, ...], depth: int) -> Sharding:
    if depth == _MAX_NESTING:
        raise ValueError(f"shards are nested more than {_MAX_NESTING} deep")
    chunk = sizes(settings["chunk_shape"], "a shard's chunk_shape", 1)
    if len(chunk) != len(shard) or any(a % b for a, b in zip(shard, chunk, strict=True)):
        raise ValueError(f"chunks of {chunk} do not divide shards of {shard}")
    counts = tuple(a // b for a, b in zip(shard, chunk, strict=True))
    if math.prod(counts) > MAX_CHUNKS_IN_SHARD:
        raise ValueError(f"a shard has {math.prod(counts):,} chunks, over {MAX_CHUNKS_IN_SHARD:,}")
    location = settings.get("index_location", "end")
    if location not in ("start", "end"):
        raise ValueError('index_location must be "start" or "end"')
    index = codecs_of_v3(settings["index_codecs"], (*counts, 2), depth + 1)
    checks_only = all(codec.name == "crc32c" for codec in index.compressors)
    if index.filters or index.serializer.name != "bytes" or not checks_only:
        raise ValueError("a shard's index may only have the codecs bytes and crc32c")
    codecs = codecs_of_v3(settings["codecs"], chunk, depth + 1)
    return Sharding(chunk, codecs, index, location == "end")


def codecs_of_v2(document: Mapping[str, Any], axes: int, big_endian: bool) -> Codecs:
    if document["order"] not in ("C", "F"):
        raise ValueError('order must be "C" or "F"')
    reverse = Codec("transpose", {"order": list(range(axes))[::-1]})
    filters = (reverse,) if document["order"] == "F" and axes > 1 else ()
    entries = [*(document.get("filters") or ()), *filter(None, [document["compressor"]])]
    if entries and entries[0]["id"] in ("vlen-utf8", "vlen-bytes"):
        serializer = Codec(entries.pop(0)["id"])
    else:
        serializer = Codec("bytes", {"endian": "big" if big_endian else "little"})
    return Codecs(filters, serializer, tuple(map(_of_numcodecs, entries)))


def _of_numcodecs(entry: Mapping[str, Any]) -> Codec:
    if entry["id"] not in _NUMCODECS:
        raise _unsupported(entry["id"])
    return Codec(_PREFIX + entry["id"], {key: entry[key] for key in entry if key != "id"})


def _unsupported(name: str) -> ValueError:
    if name.removeprefix(_PREFIX) in _OF_OBJECTS:
        return ValueError(
            f"the codec {name!r} stores Python objects, which are never loaded; write the array "
            "again as numbers, text or bytes"
        )
    return ValueError(f"the codec {name!r} is not supported; write the array again with zstd")
