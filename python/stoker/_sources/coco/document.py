"""Reads an annotation file's JSON, and its images and categories."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from stoker._sources.coco.shapes import pack_early
from stoker._sources.coco.values import Entry, Id, id_of, number_of, text_of, wrong

Result = TypeVar("Result")

_LONGEST_SIDE = 2**31 - 1


class Image(NamedTuple):
    id: Id
    name: str
    height: int  # 0, as is the width, if the file does not give both
    width: int


class Category(NamedTuple):
    id: Id
    name: str
    keypoints: tuple[str, ...]


def read_document(path: str) -> Entry:
    with open(path, "rb") as file:
        try:
            document = json.load(file, object_hook=pack_early)
        except UnicodeDecodeError as error:
            raise ValueError(f"it is not UTF-8 or UTF-16 ({error}); save it as UTF-8") from None
        except (ValueError, RecursionError) as error:
            raise ValueError(f"it is not valid JSON: {error}") from None
    if isinstance(document, list):
        first = document[0] if document else None
        if isinstance(first, dict) and "image_id" in first:
            raise ValueError(
                "it is a list of results, which names no image files; put it as the "
                '"annotations" of a file that has the dataset\'s "images" and "categories"'
            )
    if not isinstance(document, dict) or "images" not in document:
        raise ValueError(
            'it is not in COCO\'s format, an object with "images" and "annotations"; export it '
            "as COCO"
        )
    return document


def read_each(document: Entry, section: str, read: Callable[[Entry], Result]) -> list[Result]:
    """A failure says which entry it is about."""
    entries = document.get(section) or []
    if not isinstance(entries, list):
        raise wrong(section, entries, "a list")
    results = []
    for position, entry in enumerate(entries):
        if not isinstance(entry, dict):
            raise ValueError(f"{section}[{position}] must be an object, not {entry!r:.80}")
        try:
            results.append(read(entry))
        except ValueError as error:
            named = f" (id {entry['id']!r:.40})" if "id" in entry else ""
            raise ValueError(f"{section}[{position}]{named}: {error}") from None
    return results


def _by_id(items: list[Any], section: str) -> list[Any]:
    """An entry that is merely listed twice counts once."""
    found: dict[Id, Any] = {}
    for item in items:
        if (other := found.setdefault(item.id, item)) != item:
            raise ValueError(
                f"two {section}, {other.name!r} and {item.name!r}, have the id {item.id!r}, so "
                "annotations could mean either; renumber the ids when merging files"
            )
    return list(found.values())


def _side(entry: Entry, name: str) -> int:
    side = number_of(entry, name, 0.0)
    if not side.is_integer() or side > _LONGEST_SIDE:
        raise wrong(name, entry[name], "a whole number of pixels")
    return max(int(side), 0)


def _file_name(entry: Entry) -> str:
    if "file_name" not in entry and "coco_url" in entry:  # LVIS
        name = "/".join(text_of(entry, "coco_url").split("/")[-2:])
    else:
        name = text_of(entry, "file_name")
    if not name or "\0" in name:
        raise wrong("file_name", name, "the name of a file")
    return re.sub(r"^(\./)+", "", name.replace("\\", "/"))


def _image(entry: Entry) -> Image:
    sides = _side(entry, "height"), _side(entry, "width")
    return Image(id_of(entry, "id"), _file_name(entry), *(sides if all(sides) else (0, 0)))


def read_images(document: Entry) -> list[Image]:
    images = _by_id(read_each(document, "images", _image), "images")
    if not images:
        raise ValueError('its "images" are empty')
    return images


def _category(entry: Entry) -> Category:
    joints = entry.get("keypoints") or []
    if not isinstance(joints, list):
        raise wrong("keypoints", joints, "a list of names")
    category = id_of(entry, "id")
    name = entry.get("name")
    return Category(category, str(category if name is None else name), tuple(map(str, joints)))


def read_categories(document: Entry) -> list[Category]:
    """In the order of their ids, with numbers before strings."""
    categories = _by_id(read_each(document, "categories", _category), "categories")
    return sorted(categories, key=lambda category: (isinstance(category.id, str), category.id))
