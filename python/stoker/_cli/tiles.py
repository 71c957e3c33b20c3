"""Turns a loader's batch into the tiles of a contact sheet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker import BadSampleError, Dataset, Loader
from stoker._cli.levels import viewable
from stoker._cli.sheet import Tile
from stoker._cli.stored import named_columns
from stoker._source import IDENTITY
from stoker._target_kinds import Boxes, Keypoints, Target

_LONGEST_CAPTION = 500


class Captions:
    """Read apart from the pictures, since a sample may lack them and still be shown."""

    def __init__(self, data: Dataset, chosen: str | None) -> None:
        self._data = data
        source = data._source
        texts = [names[0] for each, names in named_columns(source).items() if each.kind == "text"]
        usual = [name for name in ("label", "captions", *texts[:1]) if name in source.columns]
        self._numbered = chosen == "index"
        self._names = [] if chosen in IDENTITY else [chosen] if chosen else usual
        self._columns = [source.column(name) for name in self._names]

    def of(self, sample: int) -> str:
        if self._numbered:
            return str(sample)
        parts = [
            self._text(name, sample)
            for name, column in zip(self._names, self._columns, strict=True)
            if column.holds(sample)
        ]
        caption = ": ".join(filter(None, parts)) or self._data._source.keys(np.array([sample]))[0]
        return caption[:_LONGEST_CAPTION]

    def _text(self, name: str, sample: int) -> str:
        source = self._data._source
        try:
            value = self._data._read(name, source.columns[name], sample)
        except BadSampleError:
            return f"(bad {name})"
        if name == "captions" and isinstance(value, list):
            return str(value[0]) if value else ""
        return _class_name(source.classes, value) if name == "label" else str(value).strip()


def _class_name(classes: Sequence[str] | None, label: Any) -> str:
    known = classes and isinstance(label, int | np.integer) and 0 <= label < len(classes)
    return classes[label] if classes and known else str(label)


def _corners(boxes: NDArray[Any], form: Boxes, sides: NDArray[Any]) -> NDArray[Any]:
    first, second = (boxes * np.tile(sides, 2) if form.relative else boxes).T.reshape(2, 2, -1)
    if form.format == "cxcywh":
        first = first - second / 2
    return np.concatenate([first, second if form.format == "xyxy" else first + second]).T


def _visible(points: NDArray[Any], form: Keypoints, sides: NDArray[Any]) -> NDArray[Any]:
    rows = points.reshape(-1, points.shape[-1])
    seen = np.isfinite(rows).all(axis=1) & (rows[:, 2:] > 0).all(axis=1)
    visible: NDArray[Any] = rows[seen, :2] * (sides if form.relative else 1)
    return visible


def _numbered(planes: NDArray[Any]) -> NDArray[Any]:
    """One mask, in which each object has its own number."""
    numbers = np.zeros(planes.shape[1:], np.int32)
    for number, plane in enumerate(planes, 1):
        numbers[plane != 0] = number
    return numbers


def _annotate(
    tile: Tile, values: Sequence[tuple[Target, Any]], classes: Sequence[str] | None
) -> None:
    sides = np.array(tile.pixels.shape[1::-1])
    labels = next((value for kind, value in values if kind == "labels"), None)
    for kind, value in values:
        if kind == "mask":
            planar = value.shape[:2] != tile.pixels.shape[:2]
            tile.masks.append(value.transpose(1, 2, 0) if planar else value)
        elif kind == "masks" and len(value):
            tile.masks.append(_numbered(value))
        elif isinstance(kind, Keypoints):
            tile.points += _visible(value, kind, sides).tolist()
        elif isinstance(kind, Boxes):
            for number, corners in enumerate(_corners(value, kind, sides).tolist()):
                name = "" if labels is None else _class_name(classes, labels[number])
                tile.boxes.append((corners, number + 1, name))


def _tiles_of_view(
    batch: Mapping[str, Any], picture: str, loader: Loader, view: int
) -> Iterator[list[Tile]]:
    """For the picture and then for each second picture, or for each frame, a tile a sample."""
    selection, program = loader._selection, loader._programs[view]
    if loader._recipe.clip:
        for frames in zip(*batch[picture][view], strict=True):
            yield list(map(Tile, viewable(frames, program)))
        return
    columns = zip(selection.names, selection.columns, strict=True)
    targets = {name: selection.targets[each] for name, each in columns if each in selection.targets}
    tiles = [Tile(pixels) for pixels in viewable(batch[picture][view], program)]
    for slot, tile in enumerate(tiles):
        values = [(kind, batch[name][view][slot]) for name, kind in targets.items()]
        _annotate(tile, values, selection.source.classes)
    yield tiles
    for name, kind in targets.items():
        if kind == "image":
            yield [Tile(pixels, name) for pixels in viewable(batch[name][view], program)]


def make_tiles(
    batch: Mapping[str, Any], picture: str, loader: Loader, captions: Sequence[str]
) -> list[Tile]:
    """The batch has a list of views for the picture and its targets. A sample's tiles adjoin."""
    views = range(len(batch[picture]))
    series = [tiles for view in views for tiles in _tiles_of_view(batch, picture, loader, view)]
    for tile, caption in zip(series[0], captions, strict=True):
        tile.caption = caption
    return [tile for together in zip(*series, strict=True) for tile in together]
