"""A second import of Pillow's package, under another name, whose settings are Stoker's own.

Pillow keeps its pixel limit, its tolerance of truncated files and its list of formats in module
globals. Programs change those, and workers cannot change them back for one call without racing.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
import threading
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import TYPE_CHECKING

import PIL

from stoker._errors import UndecodableError

_PACKAGE = "_stoker_pillow"

# `max_pixels`, for the image that this thread is decoding.
limits = threading.local()


def _import_package() -> None:
    loader = SourceFileLoader(_PACKAGE, PIL.__file__)
    spec = importlib.util.spec_from_loader(_PACKAGE, loader, is_package=True)
    assert spec is not None
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[_PACKAGE])


def module(name: str) -> ModuleType:
    return importlib.import_module(f"{_PACKAGE}.{name}")


def check_size(size: tuple[int, int], **_: object) -> None:
    width, height = size
    if width * height > limits.max_pixels:
        raise UndecodableError(
            f"the image has {width}x{height} pixels, more than max_pixels={limits.max_pixels}"
        )


if TYPE_CHECKING:
    from PIL import Image as Image
else:
    _import_package()
    Image = module("Image")
    Image.MAX_IMAGE_PIXELS = None
    # Plugins call this where they allocate before a caller can see the size, as for GIF and ICO.
    Image._decompression_bomb_check = check_size
