"""A dataset's index, and the cached file that holds it. docs/sources.md describes the format."""

from __future__ import annotations

import json
import mmap
import os
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from io import BufferedReader
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from stoker import _cache, _core
from stoker._files import Strings

# Raise it when the format changes, and when the same files would give other samples or facts.
VERSION = 2

_MAGIC = b"STOKERIX"
_HEADER = struct.Struct("<8sIIQ")  # magic, version, the description's length and checksum
_ALIGNMENT = 64
_PIECE = 1 << 20
# A mapping keeps a descriptor open, which a small index is not worth.
_SMALLEST_MAPPED = 1 << 20


@dataclass(frozen=True, eq=False)
class Index:
    facts: dict[str, Any]  # whatever JSON can hold
    arrays: dict[str, NDArray[Any]]  # dense, of one axis and of a plain dtype

    def strings(self, name: str) -> Strings:
        return Strings(self.arrays[f"{name}_text"], self.arrays[f"{name}_ends"])


def string_arrays(name: str, strings: Strings) -> dict[str, NDArray[Any]]:
    return {f"{name}_text": strings.text, f"{name}_ends": strings.ends}


def fingerprint(description: object, arrays: Iterable[NDArray[Any]]) -> str:
    checksum = _core.checksum(json.dumps(description).encode())
    for array in arrays:
        checksum = _checksum(_pieces(array), checksum)
    return f"{checksum:016x}"


def cached(key: object, is_current: Callable[[Index], bool], build: Callable[[], Index]) -> Index:
    """The index from the cache if it is there, whole and current; otherwise a new one."""
    path = _cache.path_for("index", VERSION, key)
    found = _load(path)
    if found and is_current(found):
        _cache.mark_used(path)
        return found
    index = _publish(path, build(), is_current)
    _core.release_free_memory()
    return index


def _publish(path: str, built: Index, is_current: Callable[[Index], bool]) -> Index:
    # Mapping what was just written frees the private copy. Another process may have replaced it.
    found = _load(path) if _cache.publish(path, lambda file: _write(built, path, file)) else None
    return found if found and found.facts == built.facts and is_current(found) else built


def _pieces(array: NDArray[Any]) -> Iterator[memoryview]:
    data = array.view(np.uint8).data
    return (data[start : start + _PIECE] for start in range(0, len(data), _PIECE))


def _checksum(pieces: Iterable[memoryview], checksum: int = 0) -> int:
    for piece in pieces:
        checksum = _core.checksum(piece, checksum)
    return checksum


def _padding(position: int) -> int:
    return -position % _ALIGNMENT


def _seal(description: bytes, path: str) -> int:
    """With the file's name, so that one which was copied over another counts as damaged."""
    return _core.checksum(description, _core.checksum(os.fsencode(os.path.basename(path))))


def _write(index: Index, path: str, file: BinaryIO) -> None:
    table = [
        (name, array.dtype.str, len(array), _checksum(_pieces(array)))
        for name, array in index.arrays.items()
    ]
    description = json.dumps({"facts": index.facts, "arrays": table}).encode()
    file.write(_HEADER.pack(_MAGIC, VERSION, len(description), _seal(description, path)))
    file.write(description)
    for array in index.arrays.values():
        file.write(bytes(_padding(file.tell())))
        file.writelines(_pieces(array))


def _load(path: str) -> Index | None:
    try:
        with open(path, "rb") as file:
            return _read(file)
    except (OSError, ValueError, struct.error):
        return None


def _read(file: BufferedReader) -> Index:
    size = os.fstat(file.fileno()).st_size
    magic, version, length, checksum = _HEADER.unpack(file.read(_HEADER.size))
    text = file.read(min(length, size))
    if (magic, version, length, checksum) != (_MAGIC, VERSION, len(text), _seal(text, file.name)):
        raise ValueError("damaged description")
    description = json.loads(text)
    places = {}
    for name, dtype, count, checksum in description["arrays"]:
        file.read(_padding(file.tell()))
        places[name] = (dtype, count, file.tell())
        if _checksum(_read_pieces(file, count * np.dtype(dtype).itemsize)) != checksum:
            raise ValueError("damaged array")
    data: bytes | mmap.mmap
    if size < _SMALLEST_MAPPED:
        data = os.pread(file.fileno(), size, 0)
    else:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    arrays = {name: np.frombuffer(data, *place) for name, place in places.items()}
    return Index(description["facts"], arrays)


def _read_pieces(file: BufferedReader, size: int) -> Iterator[memoryview]:
    """Reads through one small buffer: checking the mapping would make all of it resident."""
    buffer = memoryview(bytearray(min(size, _PIECE)))
    for start in range(0, size, _PIECE):
        piece = buffer[: size - start]
        if file.readinto(piece) != len(piece):
            raise ValueError("truncated array")
        yield piece
