"""Draws a contact sheet: pictures in a grid, with their targets on them and captions below."""

from __future__ import annotations

import colorsys
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from stoker._cli.text import printable

_GAP = 6
_LINE_HEIGHT = 14
_CAPTION_LINES = 3
_BACKGROUND = (238, 238, 238)
_MOST_COLUMNS = 8
_IGNORED = 255  # by custom, in a mask; it is drawn white
# Steps of this size round the colour wheel keep neighbouring numbers far apart.
_GOLDEN_RATIO = 0.618034


@dataclass
class Tile:
    pixels: NDArray[np.uint8]  # HWC, RGB
    caption: str = ""
    # Each is HW with 0 for the background, or HWC for a mask in colours.
    masks: list[NDArray[Any]] = field(default_factory=list)
    # Left, top, right and bottom; the number of the colour; the name.
    boxes: list[tuple[Sequence[float], int, str]] = field(default_factory=list)
    points: list[tuple[float, float]] = field(default_factory=list)


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    try:
        return ImageFont.truetype("DejaVuSans.ttf", 11)  # It has many more letters.
    except OSError:
        return ImageFont.load_default(12)


def _colour(number: int) -> tuple[int, ...]:
    saturation = 0 if number == _IGNORED else 0.7
    levels = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, saturation, 1)
    return tuple(round(255 * level) for level in levels)


def _tinted(pixels: NDArray[np.uint8], mask: NDArray[Any]) -> NDArray[np.uint8]:
    rows, columns = (
        ((np.arange(shown) + 0.5) * stored / shown).astype(int)
        for shown, stored in zip(pixels.shape[:2], mask.shape, strict=False)
    )
    mask = np.atleast_3d(np.nan_to_num(mask[rows][:, columns]))
    if mask.shape[2] >= 3:
        colours = mask[..., :3].clip(0, 255).astype(np.uint8)
        covered = colours.any(axis=2, keepdims=True)
    else:
        numbers, places = np.unique(np.ceil(mask[..., 0]), return_inverse=True)
        palette = np.array([_colour(int(number)) for number in numbers], np.uint8)
        colours, covered = palette[places.reshape(mask.shape[:2])], mask[..., :1] != 0
    return np.where(covered, pixels // 2 + colours // 2, pixels)


def _draw_tile(tile: Tile, side: int) -> Image.Image:
    picture = Image.fromarray(tile.pixels)
    scale = side / max(picture.size)
    width, height = (max(1, round(each * scale)) for each in picture.size)
    # Enlarged pixels stay sharp, so that the sheet shows what the model gets.
    resample = Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BILINEAR
    pixels = np.asarray(picture.resize((width, height), resample))
    picture = Image.fromarray(functools.reduce(_tinted, tile.masks, pixels))
    pen = ImageDraw.Draw(picture)
    for corners, number, name in tile.boxes:
        left, top, right, bottom = (each * scale for each in corners)
        outline = (left, top, max(left, right - 1), max(top, bottom - 1))
        pen.rectangle(outline, outline=_colour(number), width=2)
        if name := printable(name):
            pen.rectangle(pen.textbbox((left + 2, top), name, _font()), _colour(number))
            pen.text((left + 2, top), name, "black", _font())
    for x, y in tile.points:
        pen.circle(((x + 0.5) * scale, (y + 0.5) * scale), 3, "yellow", "black")
    return picture


def _wrapped(caption: str, width: int) -> list[str]:
    lines: list[str] = []
    rest = printable(" ".join(caption[: width * _CAPTION_LINES].split()))
    while rest and len(lines) < _CAPTION_LINES:
        end = 1
        while end < len(rest) and _font().getlength(rest[: end + 1]) <= width:
            end += 1
        if end < len(rest) and " " in rest[: end + 1]:
            end = rest.rindex(" ", 0, end + 1)
        lines.append(rest[:end])
        rest = rest[end:].lstrip()
    if rest:
        lines[-1] = lines[-1][:-3] + "..."
    return lines


def draw_sheet(tiles: Sequence[Tile], side: int, group: int = 1) -> Image.Image:
    """Each picture is scaled to fit a square. A row holds whole groups of neighbours."""
    rows = math.isqrt(len(tiles))
    columns = min(math.ceil(len(tiles) / rows), _MOST_COLUMNS)
    columns = max(columns // group, 1) * group
    captions = [_wrapped(tile.caption, side) for tile in tiles]
    across, down = side + _GAP, side + max(map(len, captions)) * _LINE_HEIGHT + _GAP
    size = columns * across + _GAP, math.ceil(len(tiles) / columns) * down + _GAP
    sheet = Image.new("RGB", size, _BACKGROUND)
    pen = ImageDraw.Draw(sheet)
    for index, (tile, lines) in enumerate(zip(tiles, captions, strict=True)):
        left, top = _GAP + index % columns * across, _GAP + index // columns * down
        picture = _draw_tile(tile, side)
        sheet.paste(picture, (left + (side - picture.width) // 2, top + side - picture.height))
        for number, line in enumerate(lines):
            pen.text((left, top + side + number * _LINE_HEIGHT), line, "black", _font())
    return sheet
