"""A COCO annotation file as a source; docs/annotations.md has the rules."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stoker._files import Strings
from stoker._ragged import Ragged
from stoker._source import Column, Indices, Source
from stoker._sources.coco.files import find_files
from stoker._sources.coco.indexing import build_index
from stoker._sources.index import Index, cached
from stoker._sources.names import suffix_of
from stoker._sources.states import read_states, settle
from stoker._storage import Values
from stoker._target_kinds import Boxes, Keypoints

_PER_BOX = ("labels", "category_ids", "area", "iscrowd")
_MASKS = ("masks", "mask")
# Raise it when the same file would give other facts.
_INDEX_VERSION = 2


def annotation_path(source: object) -> str | None:
    """The path, if the source is one JSON file."""
    if not isinstance(source, str | bytes | os.PathLike):
        return None
    path = os.fsdecode(source)
    path = path if os.path.exists(path) else os.path.expanduser(path)
    return path if suffix_of(path) == "json" and os.path.isfile(path) else None


@dataclass(frozen=True, eq=False)
class _JsonValues(Sequence[Any]):
    texts: Strings

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Any) -> Any:
        return json.loads(self.texts[index])


def _index_of(path: str, skip_unpaired: bool) -> Index:
    states = read_states([path])

    def build() -> Index:
        settle(states)
        try:
            index = build_index(path, skip_unpaired)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        return Index(index.facts | {"state": states.tolist()}, index.arrays)

    key = ["coco", _INDEX_VERSION, os.path.realpath(path), skip_unpaired]
    return cached(key, lambda index: index.facts["state"] == states.tolist(), build)


def _per_box(index: Index, name: str, *shape: int) -> Column:
    rows = index.arrays[name].reshape(-1, *shape)
    return Column("object", Values(Ragged(rows, index.arrays["box_ends"])))


class CocoSource(Source):
    def __init__(self, path: str, images: object, skip_unpaired: bool) -> None:
        index = _index_of(path, skip_unpaired)
        facts = index.facts
        self._names = index.strings("names")
        self._files = find_files(path, images, self._names, facts["outside"])
        self.size = len(self._names)
        self.classes = tuple(facts["classes"]) or None
        self.ignored = {}
        self.fingerprint = facts["fingerprint"]
        self.notes = [f"{path}: {note}" for note in facts["notes"]]

        sides = index.arrays["sides"].reshape(-1, 2)
        self.columns: dict[str, Column] = {
            "image": Column("image", self._files, annotated_sides=sides)
        }
        self.targets: dict[str, Any] = {}
        self.absent = {
            "label": 'COCO has a class for each box, in "labels"',
            **dict.fromkeys(("boxes", *_PER_BOX), 'no annotation has a "bbox"'),
            **dict.fromkeys(_MASKS, 'no annotation has a "segmentation"'),
            "keypoints": 'no annotation has "keypoints"',
            "captions": 'no annotation has a "caption"',
        }
        if "boxes" in index.arrays:
            self._add_objects(index)
        if "captions_text" in index.arrays:
            captions = Column("object", Values(_JsonValues(index.strings("captions"))))
            self._add("captions", captions, "labels" if "boxes" in self.columns else None)
        if "image_id" in index.arrays:
            self._add("image_id", Column("array", index.arrays["image_id"]))
        else:
            self._add("image_id", Column("object", Values(_JsonValues(index.strings("image_id")))))
        self.default_fields = tuple(name for name in self.columns if name not in _MASKS)
        self.unbatched = tuple(name for name in self.columns if name in _MASKS)

    def keys(self, samples: Indices) -> list[str]:
        return [self._names[sample] for sample in samples.tolist()]

    def locate(self, sample: int) -> str:
        return self._files.root + self._files.paths[sample]

    def _add(self, name: str, column: Column, target: object = None) -> None:
        self.columns[name] = column
        if target is not None:
            self.targets[name] = target

    def _add_objects(self, index: Index) -> None:
        self._add("boxes", _per_box(index, "boxes", 4), Boxes())
        for name in _PER_BOX:
            self._add(name, _per_box(index, name), "labels")
        if mirrored := index.facts.get("mirrored"):
            keypoints = _per_box(index, "keypoints", len(mirrored), 3)
            self._add("keypoints", keypoints, Keypoints(mirrored))
            self.joints = tuple(index.facts["joints"])
        if "shapes_text" in index.arrays:
            packed = index.strings("shapes")
            shapes = Ragged(packed.text, packed.ends)
            self._add("masks", Column("image", shapes, content="object planes"), "masks")
            self._add("mask", Column("image", shapes, content="object classes"), "mask")
