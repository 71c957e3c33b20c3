"""What a map returns, in the form of a source, so that fields are selected as they always are."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from stoker._source import Column, Indices, Source
from stoker._sources.names import names_a_video
from stoker._storage import Mapped
from stoker._target_kinds import Boxes, target_of

_PICTURE_TARGETS = ("image", "mask", "masks")


def _own_targets(data: Source, given: Mapping[str, Any]) -> dict[str, Any]:
    """Only the user knows the form of files. Boxes under another name replace the data's."""
    boxes = [name for name, kind in given.items() if isinstance(target_of(name, kind), Boxes)]

    def replaced(name: str, kind: Any) -> bool:
        if name in given:
            return data.column(name).file_a_sample
        return bool(boxes) and isinstance(target_of(name, kind), Boxes)

    return {name: kind for name, kind in data.targets.items() if not replaced(name, kind)}


def _may_agree(data: Source, name: str) -> bool:
    """Whether pictures are likely to be arrays of one size. Files come in a list, map or no map."""
    pictures = {key: column for key, column in data.columns.items() if column.kind == "image"}
    origins = [pictures[name]] if name in pictures else pictures.values()
    return all(each.row for column in origins for each in column.storages)


def _default_pictures(data: Source, transformed: bool) -> list[str]:
    pictures = [name for name in data.default_fields if name in data.columns]
    pictures = [name for name in pictures if data.columns[name].kind == "image"]
    if transformed and "image" not in pictures and len(pictures) != 1:
        return ["image", *(name for name in pictures if name in data.targets)]
    return pictures


class MappedSource(Source):
    """The core makes the pictures and the targets, so their names are settled before the map has
    run: "image", the data's own pictures, and whatever is declared. The rest are objects."""

    def __init__(
        self,
        data: Source,
        names: Sequence[str] | None,
        targets: Any,
        transformed: bool,
        clips: bool,
    ) -> None:
        given = targets if isinstance(targets, Mapping) else {}
        self._data = data
        self.size = data.size
        self.identity = data.identity
        self.fingerprint = data.fingerprint
        self.ignored = data.ignored
        # The map may number the classes in its own way.
        self.classes = None
        self.absent = {"image": 'none of the fields asked for is one; the map is to return "image"'}
        self.targets = _own_targets(data, given)
        following = (name for name in data.default_fields if name in self.targets)
        pictures = ["video"] if clips else _default_pictures(data, transformed or bool(given))
        self._clips = clips
        self.default_fields = tuple(dict.fromkeys((*pictures, *following, *given, "label")))
        kinds = {**self.targets, **given}
        self.columns = {
            name: self._column(name, kinds.get(name))
            for name in ("image", *(names or self.default_fields), *kinds)
            if name not in self.identity
        }

    def keys(self, samples: Indices) -> list[str]:
        return self._data.keys(samples)

    def locate(self, sample: int) -> str:
        return self._data.locate(sample)

    def repair(self) -> bool:
        return self._data.repair()

    def _column(self, name: str, target: Any) -> Column:
        own = self._data.columns.get(name)
        picture = name == "image" or (own is not None and own.kind == "image")
        if self._clips and names_a_video(name):
            return Column("image", Mapped())
        if not (picture if target is None else target in _PICTURE_TARGETS):
            return Column("object", Mapped())
        content = own.content if own else "picture"
        return Column("image", Mapped(_may_agree(self._data, name)), content=content)
