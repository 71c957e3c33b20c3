"""Turns an annotation file into arrays, with each image's annotations together."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stoker._files import Strings
from stoker._sources.coco.document import (
    Category,
    Image,
    read_categories,
    read_document,
    read_each,
    read_images,
)
from stoker._sources.coco.files import leads_outside
from stoker._sources.coco.joints import Skeleton
from stoker._sources.coco.shapes import Shapes, pack_image, shapes_of
from stoker._sources.coco.values import (
    Entry,
    flag_of,
    id_of,
    number_of,
    numbers_of,
    text_of,
    wrong,
)
from stoker._sources.index import Index, fingerprint, string_arrays

Arrays = dict[str, NDArray[Any]]


class _Object(NamedTuple):
    box: tuple[float, float, float, float]
    label: int
    area: float
    iscrowd: int
    shapes: Shapes
    keypoints: NDArray[np.float32] | None


def _as_json(name: str, values: Iterable[Any]) -> Arrays:
    return string_arrays(name, Strings.pack([json.dumps(value).encode() for value in values]))


def _has(document: Entry, name: str) -> bool:
    return any(read_each(document, "annotations", lambda entry: entry.get(name) is not None))


class _Annotations:
    """Each image's objects and captions, in the file's order."""

    def __init__(self, document: Entry, images: Sequence[Image], skip_unpaired: bool) -> None:
        if _has(document, "segments_info"):
            raise ValueError(
                "it is a panoptic file, whose masks are pictures; open their folder, as in "
                'stoker.open({"image": "val2017", "mask": "panoptic_val2017"})'
            )
        self.categories = read_categories(document)
        self.skeleton = Skeleton([category.keypoints for category in self.categories])
        self.has_captions = _has(document, "caption")
        self.has_boxes = not self.has_captions or _has(document, "bbox")
        self.objects: list[list[_Object]] = [[] for _ in images]
        self.captions: list[list[str]] = [[] for _ in images]
        self._skip_unpaired = skip_unpaired
        self._samples = {image.id: sample for sample, image in enumerate(images)}
        self._labels = {category.id: label for label, category in enumerate(self.categories)}
        read_each(document, "annotations", self._add)

    def _add(self, entry: Entry) -> None:
        image = id_of(entry, "image_id")
        sample = self._samples.get(image)
        if sample is None and self._skip_unpaired:
            return
        if sample is None:
            raise ValueError(
                f'none of the "images" has its image_id, {image!r}; unpaired="skip" leaves such '
                "annotations out"
            )
        if self.has_boxes:
            self.objects[sample].append(self._object(entry))
        if self.has_captions:
            uncaptioned = self.has_boxes and entry.get("caption") is None
            self.captions[sample].append("" if uncaptioned else text_of(entry, "caption"))

    def _object(self, entry: Entry) -> _Object:
        box = numbers_of(entry, "bbox")
        if len(box) != 4:
            raise wrong("bbox", entry["bbox"], "left, top, width and height")
        category = id_of(entry, "category_id")
        if category not in self._labels:
            raise ValueError(f'none of the "categories" has its category_id, {category!r}')
        left, top, width, height = box
        return _Object(
            (left, top, left + width, top + height),
            self._labels[category],
            number_of(entry, "area", width * height),
            flag_of(entry, "iscrowd"),
            shapes_of(entry),
            self.skeleton.read(entry, self._labels[category]),
        )


def _image_arrays(images: Sequence[Image]) -> Arrays:
    ids = [image.id for image in images]
    names = [image.name.encode(errors="surrogateescape") for image in images]
    numbered = all(isinstance(each, int) for each in ids)
    return {
        **string_arrays("names", Strings.pack(names)),
        "sides": np.array([(image.height, image.width) for image in images], np.int32).ravel(),
        **({"image_id": np.array(ids, np.int64)} if numbered else _as_json("image_id", ids)),
    }


def _box_arrays(objects: Sequence[_Object], categories: Sequence[Category]) -> Arrays:
    labels = np.array([each.label for each in objects], np.int64)
    ids = np.array([category.id for category in categories], None if categories else np.int64)
    # A number past float32 becomes infinite, and its box a bad sample.
    with np.errstate(over="ignore"):
        return {
            "boxes": np.array([each.box for each in objects], np.float32).ravel(),
            "labels": labels,
            "category_ids": ids[labels],
            "area": np.array([each.area for each in objects], np.float32),
            "iscrowd": np.array([each.iscrowd for each in objects], np.int64),
        }


def _packed(image: Image, objects: Sequence[_Object], classes: int) -> bytes:
    # Small objects lie on top, so that a table does not hide its cups.
    planes = sorted(range(len(objects)), key=lambda plane: -objects[plane].area)
    layers = ((plane, objects[plane].label + 1, objects[plane].shapes) for plane in planes)
    return pack_image(image.height, image.width, classes, layers)


def _add_objects(index: Index, images: Sequence[Image], found: _Annotations) -> None:
    objects = [each for some in found.objects for each in some]
    index.arrays["box_ends"] = np.cumsum(list(map(len, found.objects)), dtype=np.uint64)
    index.arrays.update(_box_arrays(objects, found.categories))
    points = [each.keypoints for each in objects]
    if any(each is not None for each in points):
        labels = [each.label for each in objects]
        index.arrays["keypoints"] = found.skeleton.gather(points, labels).ravel()
        index.facts["mirrored"] = found.skeleton.mirrored()
        index.facts["joints"] = found.skeleton.names()
    shapeless = sum(not each.shapes for each in objects)
    if shapeless < len(objects):
        pairs = zip(images, found.objects, strict=True)
        packed = [_packed(image, some, len(found.categories)) for image, some in pairs]
        index.arrays.update(string_arrays("shapes", Strings.pack(packed)))
    if 0 < shapeless < len(objects):
        index.facts["notes"].append(
            f'{shapeless:,} of the {len(objects):,} annotations have no "segmentation", so their '
            "masks are empty"
        )


def _repeated_files(images: Sequence[Image]) -> list[str]:
    ((name, count),) = Counter(image.name for image in images).most_common(1)
    note = f"{name!r} is listed under {count} ids; each is a sample, with only its own annotations"
    return [note] if count > 1 else []


def build_index(path: str, skip_unpaired: bool) -> Index:
    document = read_document(path)
    images = read_images(document)
    found = _Annotations(document, images, skip_unpaired)
    notes = _repeated_files(images)
    if "annotations" not in document:
        notes.append('it has no "annotations", so no image has boxes')
    del document
    outside = (sample for sample, image in enumerate(images) if leads_outside(image.name))
    facts = {
        "classes": [category.name for category in found.categories],
        "outside": next(outside, None),
        "notes": notes,
    }
    index = Index(facts, _image_arrays(images))
    if found.has_boxes:
        _add_objects(index, images, found)
    if found.has_captions:
        index.arrays.update(_as_json("captions", found.captions))
    index.facts["fingerprint"] = fingerprint(facts["classes"], index.arrays.values())
    return index
