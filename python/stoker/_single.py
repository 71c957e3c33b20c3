"""Runs a program on one image, with as little Python as that can take."""

from __future__ import annotations

import struct
from typing import Any

from numpy.typing import NDArray

from stoker import _core
from stoker._engine import Engine, one_item
from stoker._fields import Field, describe_pixels
from stoker._pixels import images_of
from stoker._program import Program
from stoker._recipe import Recipe
from stoker._source import Column

_ITEM = struct.Struct("<16xQ")  # a stoker_item for the first sample
_DEFAULTS = Recipe()


def run_program(program: Program, pixels: NDArray[Any], key: int, title: str) -> NDArray[Any]:
    """`pixels` is HWC. Setting up an Engine takes longer than most transforms do, so it is left
    for programs that call Python, and for explaining a failure."""
    if not program.callables:
        field = describe_pixels(pixels[None], _DEFAULTS.describe(False, program))
        batch = _core.Engine((field,), None, 0, 0, 0, 0).submit(_ITEM.pack(key), False)
        if not batch.wait():
            ((_, value),) = batch.take(0)[1]
            return images_of(value, 1)[0, ...]
    fields = [Field("image", Column("image", pixels[None]), Recipe(program=program))]
    engine = Engine(fields, lambda *_: f"the image given to {title}")
    image: NDArray[Any] = engine.load_one(one_item(key=key))[0]
    return image
