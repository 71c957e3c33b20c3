"""Encoding images as PNG or JPEG files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stoker import _core
from stoker._arguments import one_of, whole

Format = Literal["png", "jpeg"]

DEFAULT_QUALITY = 95
_FORMATS = ("png", "jpeg")  # in the order of stoker_format
# Python sees Ctrl-C between calls of the core, so each gives a thread a fraction of a second.
_BYTES_A_THREAD = 8 << 20
_IMAGES_A_THREAD = 4096


def encode(image: ArrayLike, format: Format, *, quality: int | None = None) -> bytes:
    """Encodes an HWC array, or an HW one for grey, as the bytes of an image file.

    A "png" is lossless, and takes 1 to 4 channels of uint8 or uint16. A "jpeg" takes 1 or 3
    channels of uint8, and a `quality` from 1 to 100, which is 95 by default.
    """
    return encode_images([image], format, 1, quality=quality)[0]


def encode_images(
    images: NDArray[Any] | Iterable[ArrayLike],
    format: Format,
    threads: int,
    *,
    quality: int | None = None,
) -> list[bytes]:
    """As `encode`, for images of any sizes or for one array whose first axis is the image."""
    number = _FORMATS.index(one_of("format", format, _FORMATS))
    if format == "png" and quality is not None:
        raise ValueError("quality is for 'jpeg'; a PNG is lossless, so leave it out")
    quality = whole("quality", DEFAULT_QUALITY if quality is None else quality, 1, 100)
    threads = max(threads, 1)
    files: list[bytes] = []
    for stacks in _rounds(_stacks(images, threads), threads):
        files += _core.encode(stacks, number, quality, threads)
    return files


def _stacks(images: NDArray[Any] | Iterable[ArrayLike], threads: int) -> Iterator[NDArray[Any]]:
    if not isinstance(images, np.ndarray) or images.dtype == object:
        yield from (_as_stack(_pixels(image)[None]) for image in images)
    elif len(images):
        stack = _as_stack(images)
        each = min(_BYTES_A_THREAD // max(stack[0].nbytes, 1) + 1, _IMAGES_A_THREAD)
        for start in range(0, len(stack), each * threads):
            yield stack[start : start + each * threads]


def _rounds(stacks: Iterable[NDArray[Any]], threads: int) -> Iterator[tuple[NDArray[Any], ...]]:
    held: list[NDArray[Any]] = []
    size = count = 0
    for stack in stacks:
        held.append(stack)
        size += stack.nbytes
        count += len(stack)
        enough = size >= threads * _BYTES_A_THREAD or count >= threads * _IMAGES_A_THREAD
        if enough and count >= threads:
            yield tuple(held)
            held, size, count = [], 0, 0
    if held:
        yield tuple(held)


def _pixels(image: ArrayLike) -> NDArray[Any]:
    # NumPy would give a palette's indices, or CMYK as if it were RGBA.
    mode = getattr(image, "mode", "L") if hasattr(image, "getbands") else "L"
    if mode not in ("L", "LA", "RGB", "RGBA") and not mode.startswith("I;16"):
        raise ValueError(
            f"a Pillow image of mode {mode!r} cannot be encoded; pass image.convert('RGB'), or "
            "numpy.asarray(image) for its stored numbers"
        )
    return np.asarray(image)


def _as_stack(images: NDArray[Any]) -> NDArray[Any]:
    """NHWC, in this machine's byte order."""
    if images.dtype.kind != "u" or images.dtype.itemsize > 2:
        raise TypeError(
            f"an image to encode must be uint8 or uint16, not {images.dtype}; scale it to the "
            "type's range and convert it with astype"
        )
    if images.ndim not in (3, 4):
        raise ValueError(
            "an image to encode has the axes (height, width) or (height, width, channels), not "
            f"the shape {images.shape[1:]}"
        )
    native = images.astype(images.dtype.newbyteorder("="), copy=False)
    return native if native.ndim == 4 else native[..., None]
