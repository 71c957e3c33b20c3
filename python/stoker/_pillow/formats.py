"""Which formats Pillow may open, and what to say about bytes that are none of them."""

from __future__ import annotations

import functools
import importlib.util
import io
import struct
from collections.abc import Callable
from typing import Any

from stoker._errors import UndecodableError
from stoker._lookalikes import lookalike
from stoker._pillow.private import Image, check_size, module

# Each format's plugin. None of these runs another program, as EPS does, or opens embedded data of
# any format, as IPTC does. TGA has no signature, so it comes last.
_PLUGINS = {
    "TIFF": "Tiff",
    "BMP": "Bmp",
    "GIF": "Gif",
    "PPM": "Ppm",
    "WEBP": "WebP",
    "JPEG": "Jpeg",
    "JPEG2000": "Jpeg2K",
    "QOI": "Qoi",
    "PSD": "Psd",
    "DDS": "Dds",
    "ICO": "Ico",
    "PCX": "Pcx",
    "SGI": "Sgi",
    "SUN": "Sun",
    "TGA": "Tga",
}
_PREFIX_BYTES = 16
_AVIF_BRANDS = {b"avif", b"avis"}
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1"}
_MOST_BRANDS = 64


@functools.cache
def _opener(name: str) -> tuple[Callable[..., Image.Image], Callable[[bytes], Any] | None]:
    module(f"{_PLUGINS[name]}ImagePlugin")
    return Image.OPEN[name]


def _brands(encoded: bytes) -> set[bytes]:
    """What an ISO media file says that it conforms to."""
    if encoded[4:8] != b"ftyp":
        return set()
    end = min(int.from_bytes(encoded[:4]), 4 * _MOST_BRANDS)
    return {encoded[place : place + 4] for place in range(8, end, 4)}


def _open_avif(encoded: bytes) -> Image.Image:
    present = importlib.util.find_spec("PIL.AvifImagePlugin")
    if not present or not module("AvifImagePlugin").SUPPORTED:
        raise ImportError("this Pillow cannot decode AVIF; its wheels can")
    image: Image.Image = module("AvifImagePlugin").AvifImageFile(io.BytesIO(encoded))
    return image


def _open_heif(encoded: bytes) -> Image.Image:
    """Not through its Pillow plugin, which obeys the program's LOAD_TRUNCATED_IMAGES."""
    try:
        import pillow_heif
    except ImportError as error:
        raise ImportError(
            "HEIC images need the pillow-heif package, which Stoker's `heif` extra installs"
        ) from error
    file = pillow_heif.open_heif(io.BytesIO(encoded), convert_hdr_to_8bit=True)
    check_size(file.size)
    pixels = file.data  # Decoding can change the size.
    return Image.frombytes(file.mode, file.size, pixels, "raw", file.mode, file.stride)


def _describe_unknown(encoded: bytes) -> str:
    if meaning := lookalike(encoded):
        return f"the file is not an image: it looks like {meaning}"
    return (
        "the file is not an image of a format that Stoker decodes: "
        f"it starts with {encoded[:_PREFIX_BYTES]!r}"
    )


def open_image(encoded: bytes) -> Image.Image:
    """Tells the format by content. Unlike Image.open, it keeps the cause of a damaged header."""
    brands = _brands(encoded)
    if brands & _AVIF_BRANDS:
        return _open_avif(encoded)
    if brands & _HEIF_BRANDS:
        return _open_heif(encoded)
    for name in _PLUGINS:
        factory, accept = _opener(name)
        verdict = accept(encoded[:_PREFIX_BYTES]) if accept else True
        if isinstance(verdict, str):
            raise ImportError(f"this Pillow was built without {name}")
        try:
            if verdict:
                return factory(io.BytesIO(encoded), "")
        except (SyntaxError, IndexError, TypeError, struct.error) as error:
            if accept:
                raise UndecodableError(f"the {name}'s header is invalid: {error}") from error
    raise UndecodableError(_describe_unknown(encoded))
