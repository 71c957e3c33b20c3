"""Images as the files that a store keeps, and back."""

from __future__ import annotations

import io
import os
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._decode import decode
from stoker._encode import Format, encode_images
from stoker._engine import ITEM, Engine
from stoker._fields import Field
from stoker._map.encoded import Encoded
from stoker._pixels import is_pillow, is_tensor
from stoker._recipe import Recipe
from stoker._source import Column
from stoker._storage import Values
from stoker._store.schema import Image

_SIGNATURES = {"png": b"\x89PNG\r\n\x1a\n", "jpeg": b"\xff\xd8\xff"}
_ORIENTATION = 0x0112
_COLOUR_CHANNELS = (3, 4)
_PNG_HEADER = slice(12, 29)  # the chunk's name and content
_COLOUR_TYPE, _INDEXED = 13, 3
# Only so many are held as pixels on their way from one format to another.
_CONVERTED_A_THREAD = 4


def format_of(file: bytes) -> str | None:
    return next((name for name, start in _SIGNATURES.items() if file.startswith(start)), None)


def is_file_record(value: object) -> bool:
    """As Hugging Face's datasets keep an image."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def unread_jpeg(image: Any) -> bytes | None:
    """The file of a Pillow image that was opened and nothing more, if it decodes alike here."""
    untouched = image.format == "JPEG" and image.tile and image.fp and not image.decoderconfig
    if not untouched or image.getexif().get(_ORIENTATION, 1) != 1:
        return None
    image.fp.seek(0)
    file: bytes = image.fp.read()
    return file


def file_or_pixels(value: Any) -> Any:
    if isinstance(value, bytes | np.ndarray):
        return value
    if is_file_record(value):
        return file_or_pixels(value["bytes"] or Path(value["path"]))
    if isinstance(value, bytearray | memoryview | Encoded):
        return bytes(value)
    if isinstance(value, os.PathLike):
        return Path(value).read_bytes()
    if is_pillow(value) and value.mode in ("P", "1"):
        # Only the file keeps both a palette's colours and its indices, which a mask needs.
        value.save(file := io.BytesIO(), "PNG")
        return file.getvalue()
    if is_pillow(value):
        return unread_jpeg(value) or value
    if is_tensor(value):
        return value.detach().cpu().numpy()
    raise TypeError(
        "an image must be an array, a Pillow image, a file's bytes or a pathlib.Path, not "
        f"{type(value).__name__}"
    )


def as_files(given: Iterable[Any], image: Image, threads: int) -> list[bytes]:
    made: Format = "jpeg" if image.format == "jpeg" else "png"

    def encode(images: Any) -> list[bytes]:
        return encode_images(images, made, threads, quality=image.quality)

    shape: Sequence[int] = getattr(given, "shape", ())
    if len(shape) == 3 and shape[2] in _COLOUR_CHANNELS:
        raise ValueError(
            f"an array of the shape {tuple(shape)} looks like one colour image; pass [image] for "
            "one row, or list(array) if each is a narrow grey one"
        )
    if isinstance(given, np.ndarray) and given.dtype.kind not in "OS":
        return encode(given)
    files = list(map(file_or_pixels, given))
    kept = tuple(start for name, start in _SIGNATURES.items() if image.format in (name, "any"))
    pixels = [row for row, each in enumerate(files) if not isinstance(each, bytes)]
    for row, file in zip(pixels, encode(files[row] for row in pixels), strict=True):
        files[row] = file
    foreign = [row for row, file in enumerate(files) if not file.startswith(kept)]
    for start in range(0, len(foreign), step := _CONVERTED_A_THREAD * threads):
        rows = foreign[start : start + step]
        names = [f"image {row}" for row in rows]
        decoded = decode_all([files[row] for row in rows], names.__getitem__, threads)
        decoded = list(map(_in_colours, (files[row] for row in rows), decoded))
        palettes = list(map(_palette, (files[row] for row in rows), decoded))
        if made == "jpeg":
            pairs = zip(decoded, palettes, strict=True)
            decoded = [each if table is None else table[each[..., 0]] for each, table in pairs]
        for row, file, table in zip(rows, encode(decoded), palettes, strict=True):
            files[row] = file if table is None or made == "jpeg" else _with_palette(file, table)
    return files


def _in_colours(file: bytes, unchanged: NDArray[Any]) -> NDArray[Any]:
    """A PNG or JPEG of CMYK, Lab, YCbCr, or indices with alpha, would pass for other colours."""
    channels = unchanged.shape[2]
    is_plain = format_of(file) == "png" or (format_of(file) == "jpeg" and channels == 3)
    if channels == 1 or unchanged.dtype.kind != "u" or is_plain:
        return unchanged
    colours = decode(file, mode="RGB")
    levels = unchanged[..., : 1 if channels == 2 else 3] >> 8 * (unchanged.itemsize - 1)
    if (levels == colours).all():
        return unchanged
    alpha = unchanged[..., 1:] if channels == 2 else unchanged[..., :0].astype(np.uint8)
    return np.concatenate([colours, alpha], axis=2)


def _palette(file: bytes, unchanged: NDArray[Any]) -> NDArray[np.uint8] | None:
    """RGB by index, if the file's unchanged pixels are indices rather than its colours."""
    if unchanged.shape[2] != 1 or unchanged.dtype != np.uint8 or format_of(file) == "jpeg":
        return None
    greys = np.arange(int(unchanged.max()) + 1).astype(np.uint8)[:, None].repeat(3, 1)
    table = greys.copy()
    table[unchanged[..., 0]] = decode(file, mode="RGB")
    return None if np.array_equal(table, greys) else table


def _with_palette(grey: bytes, table: NDArray[np.uint8]) -> bytes:
    """Makes indices of the pixels of a PNG with 8 bits of grey."""

    def chunk(content: bytes) -> bytes:
        return (len(content) - 4).to_bytes(4) + content + zlib.crc32(content).to_bytes(4)

    header = bytearray(grey[_PNG_HEADER])
    header[_COLOUR_TYPE] = _INDEXED
    chunks = [bytes(header), b"PLTE" + table.tobytes()]
    return b"".join((_SIGNATURES["png"], *map(chunk, chunks), grey[_PNG_HEADER.stop + 4 :]))


def decode_all(
    files: Sequence[Any], name: Callable[[int], str], threads: int
) -> list[NDArray[Any]]:
    if not files:
        return []
    field = Field("image", Column("image", Values(files)), Recipe("unchanged"))
    workers = min(threads, len(files))
    engine = Engine([field], lambda place, _: name(place), threads=workers if workers > 1 else 0)
    try:
        items = np.zeros(len(files), ITEM)
        items["sample"] = np.arange(len(files))
        loaded = engine.collect(engine.submit(items))
    finally:
        engine.stop()
    if loaded.bad:
        raise loaded.bad[min(loaded.bad)]
    return list(loaded.rows[0])
