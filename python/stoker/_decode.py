"""Decoding one image, or one clip."""

from __future__ import annotations

import os
from typing import Any

from numpy.typing import NDArray

from stoker import _core
from stoker._arguments import whole
from stoker._engine import Engine, one_item
from stoker._fields import Field
from stoker._files import Files, Strings
from stoker._hook import default_seed
from stoker._program import Program
from stoker._recipe import Mode, Recipe
from stoker._remote import is_url
from stoker._source import Column
from stoker._storage import Storage, Values
from stoker._video.clip import Clip, File
from stoker._video.field import require_pyav


def decode(
    source: File,
    mode: Mode = "RGB",
    *,
    exif: bool = True,
    max_pixels: int = _core.MAX_PIXELS,
    max_scans: int = _core.MAX_SCANS,
) -> NDArray[Any]:
    """Decodes an image file, given as its bytes or its path, into an HWC array.

    `mode` is "RGB", "L" for grey, or "unchanged" to keep channels and bit depth. The image is
    turned upright unless `exif` is false. Damage raises BadSampleError.
    """
    return _decode(source, Recipe(mode, exif, max_pixels, max_scans))


def decode_clip(source: File, clip: Clip, seed: int | None) -> NDArray[Any]:
    require_pyav()
    seed = (default_seed() or 0) if seed is None else seed
    program = Program()
    program.put_channels_first()
    return _decode(source, Recipe(program=program, clip=clip), whole("seed", seed, 0, 2**64 - 1))


def _decode(source: File, recipe: Recipe, key: int = 0) -> NDArray[Any]:
    storage: Storage
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if is_url(name) and not os.path.exists(name):
            raise ValueError("decode takes bytes or a local path; for a URL, use stoker.open")
        if "\0" in name:
            raise ValueError(f"a path cannot hold a NUL character: {name[:80]!r}")
        storage = Files("", Strings.pack([os.fsencode(name)]))
    else:
        name = "the given bytes"
        storage = Values([source if isinstance(source, bytes) else memoryview(source)])
    engine = Engine([Field("image", Column("image", storage), recipe)], lambda *_: name)
    pixels: NDArray[Any] = engine.load_one(one_item(key=key))[0]
    return pixels
