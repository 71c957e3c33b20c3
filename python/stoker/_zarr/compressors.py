"""One step from bytes to bytes, in Python. No size that the data states is trusted."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from stoker import _core
from stoker._zarr.metadata_codecs import Codec

_BLOSC_HEADER_BYTES = 16
_GZIP_WINDOW = zlib.MAX_WBITS + 16
_ZSTD_MAGIC, _ZSTD_SKIPPABLE = 0xFD2FB528, 0x184D2A5
_ZSTD_REPEATED, _ZSTD_COMPRESSED = 1, 2
_ZSTD_BLOCK_BYTES = 128 << 10
_ZSTD_SLACK_BYTES = 64 << 20  # for blocks that are not full


def numcodec(codec: Codec) -> Any:
    name = codec.name.removeprefix("numcodecs.")
    try:
        import numcodecs
    except ImportError:
        raise ImportError(
            f"the Zarr codec {name!r} needs numcodecs: pip install numcodecs"
        ) from None
    if name not in numcodecs.registry.codec_registry:
        raise ImportError(f"the Zarr codec {name!r} needs: pip install 'numcodecs[{name}]'")
    # Version 3 has its own names for blosc's settings, all of which a chunk's header repeats.
    settings = {} if codec.name == "blosc" else codec.configuration
    return numcodecs.get_codec({**settings, "id": name})


def decompress(codec: Codec, data: memoryview, limit: int) -> memoryview:
    name = codec.name.removeprefix("numcodecs.")
    if name == "crc32c":
        return _without_checksum(data, codec.configuration.get("location") == "start")
    if name in ("gzip", "zlib", "bz2", "lzma"):
        return _unpack_streams(name, codec, data, limit)
    if name == "zstd":
        stated, unstated = _zstd_sizes(data)
        _check_size(max(stated, stated + unstated - _ZSTD_SLACK_BYTES), limit)
    _check_size(_stated_size(name, data), limit)
    decoded = numcodec(codec).decode(data)
    if isinstance(decoded, np.ndarray):
        decoded = decoded.ravel().view(np.uint8)  # This refuses Python objects.
    _check_size(len(decoded), limit)
    return memoryview(decoded)


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise ValueError(f"it unpacks to more than {limit:,} bytes")


def _number(data: memoryview) -> int:
    return int.from_bytes(data, "little")


def _without_checksum(data: memoryview, at_start: bool) -> memoryview:
    stored, rest = (data[:4], data[4:]) if at_start else (data[-4:], data[:-4])
    if len(stored) < 4 or _number(stored) != _core.crc32c(rest):
        raise ValueError("its checksum is wrong")
    return rest


def _stated_size(name: str, data: memoryview) -> int:
    """What numcodecs would allocate; 0 if the data does not say."""
    if name == "blosc":
        # Blosc reads as far as its header says, wherever the data ends.
        if not _BLOSC_HEADER_BYTES <= _number(data[12:16]) <= len(data):
            raise ValueError("its blosc data is truncated")
        return _number(data[4:8])
    return _number(data[:4]) if name == "lz4" else 0


def _zstd_sizes(data: memoryview) -> tuple[int, int]:
    """The sizes that frames state, and the most that the others' blocks can hold (RFC 8878)."""
    stated = unstated = 0
    while len(data) > 4:
        if _number(data[:4]) >> 4 == _ZSTD_SKIPPABLE:
            data = data[8 + _number(data[4:8]) :]
            continue
        if _number(data[:4]) != _ZSTD_MAGIC:
            raise ValueError("it is not zstd data")
        flags = data[4]
        single_segment = flags >> 5 & 1
        start = 6 - single_segment + (0, 1, 2, 4)[flags & 3]
        end = start + (single_segment, 2, 4, 8)[flags >> 6]
        most, rest = _zstd_blocks(data[end:])
        stated += _number(data[start:end])
        unstated += most if start == end else 0
        data = rest[flags & 4 :]  # past any checksum
    return stated, unstated


def _zstd_blocks(data: memoryview) -> tuple[int, memoryview]:
    """The most that one frame's blocks hold, and what follows them."""
    most = last = 0
    while data and not last:
        header = _number(data[:3])
        last, kind, size = header & 1, header >> 1 & 3, header >> 3
        most += _ZSTD_BLOCK_BYTES if kind == _ZSTD_COMPRESSED else size
        data = data[3 + (1 if kind == _ZSTD_REPEATED else size) :]
    return most, data


def _unpack_streams(name: str, codec: Codec, data: Any, limit: int) -> memoryview:
    """By the standard library, which can stop at a limit."""
    unpacked = bytearray()
    while data:
        unpacker = _unpacker(name, codec)
        unpacked += unpacker.decompress(data, limit + 1 - len(unpacked))
        _check_size(len(unpacked), limit)
        if not unpacker.eof:
            raise ValueError(f"its {name} data is truncated")
        data = unpacker.unused_data
    return memoryview(unpacked)


def _unpacker(name: str, codec: Codec) -> Any:
    if name == "bz2":
        import bz2

        return bz2.BZ2Decompressor()
    if name == "lzma":
        import lzma

        if codec.configuration.get("format") == lzma.FORMAT_RAW:
            return lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=codec.configuration["filters"])
        return lzma.LZMADecompressor()
    return zlib.decompressobj(_GZIP_WINDOW if name == "gzip" else zlib.MAX_WBITS)
