"""The files of one column that is given as a folder or a pattern."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from stoker._source import Kind
from stoker._sources import strings
from stoker._sources.folder_listing import list_files
from stoker._sources.names import describe_ignored, is_video, kind_of, names_a_video, suffix_of
from stoker._sources.patterns import expand, split_pattern

VARYING = re.compile(r"\[.*\]|\{.*\}|[*?[\]{}]")  # the parts of a pattern that are not literal

# How files are read and whether they are gzipped; for plain bytes, also their extension.
_Form = tuple[Kind, bool, str]
_VIDEO: _Form = "bytes", False, "of any video"


@dataclass(frozen=True, eq=False)
class Listed:
    root: str  # absolute, and ending in a slash
    pattern: str  # from the root; empty for a folder
    # Every file's path from the root, and that path without the folders that the pattern fixes.
    found: dict[str, str]
    paths: list[str]  # those that are the column's
    kind: Kind
    gzipped: bool


def _fixed_places(pattern: str) -> set[int]:
    """Of the components that the pattern spells out, like the `masks` of `*/masks/*.png`. Those
    after `**` count from the end."""
    parts = pattern.rstrip("/").split("/")
    crossing = [place for place, part in enumerate(parts) if part == "**"]
    fixed = [place for place, part in enumerate(parts) if not VARYING.search(part)]
    if not crossing:
        return set(fixed)
    after = (place - len(parts) for place in fixed if place > crossing[-1])
    return {*(place for place in fixed if place < crossing[0]), *after}


def _files_of(root: str, match: str, fixed: set[int]) -> dict[str, str]:
    is_folder = os.path.isdir(root + match)
    parts = match.rstrip("/").split("/")
    folders = enumerate(parts if is_folder else parts[:-1])
    kept = "".join(f"{part}/" for place, part in folders if not fixed & {place, place - len(parts)})
    if not is_folder:
        return {match: kept + parts[-1]}
    top = os.path.join(match, "")
    paths = strings.unpack(list_files(root, top).strings("paths"))
    return {path: kept + path[len(top) :] for path in paths}


def _find(column: str, text: str) -> tuple[str, str, dict[str, str]]:
    """The root, the pattern and the files."""
    matches = expand(text)
    text = text if os.path.exists(text) else os.path.expanduser(text)
    if os.path.isfile(text):
        raise ValueError(
            f"column {column!r} is the one file {text}; pass a folder, a pattern, or the values "
            "that the file holds"
        )
    if "::" in text and not os.path.exists(text):
        raise ValueError(f"column {column!r} must be one folder or one pattern, not {text}")
    folder, pattern = (text, "") if os.path.isdir(text) else split_pattern(text)
    root = os.path.join(os.path.realpath(folder), "")
    fixed = _fixed_places(pattern)
    found: dict[str, str] = {}
    for path, _ in matches:
        found |= _files_of(root, path[len(folder) :], fixed)
    return root, pattern, found


def _form_of(path: str) -> _Form:
    if is_video(path):
        return _VIDEO
    suffix = suffix_of(path)
    kind, gzipped = kind_of(f"{suffix_of(path[:-3])}.gz" if suffix == "gz" else suffix)
    return kind, gzipped, suffix if kind == "bytes" else ""


def list_column(column: str, text: str) -> Listed:
    """A column is of one kind: pictures if it is the image, videos if it is named for them and
    has some, and otherwise the commonest."""
    root, pattern, found = _find(column, text)
    groups: dict[_Form, list[str]] = defaultdict(list)
    for path in found:
        form = _form_of(path)
        if suffix_of(path) and (column != "image" or form[0] == "image"):
            groups[form].append(path)
    if names_a_video(column) and _VIDEO in groups:
        groups = {_VIDEO: groups[_VIDEO]}
    if not groups:
        ignored = describe_ignored(Counter(map(suffix_of, found)))
        wanted = "pictures" if column == "image" else "files with an extension"
        raise FileNotFoundError(f"{text}, the column {column!r}, holds no {wanted}{ignored}")
    ranks = {form: (len(paths), form[0] != "bytes") for form, paths in groups.items()}
    best, *tied = (form for form in groups if ranks[form] == max(ranks.values()))
    if tied:
        one, other = groups[best][0], groups[tied[0]][0]
        raise ValueError(
            f"the column {column!r} could be files like {one} or like {other}; choose with a "
            f'pattern such as "{root}**/*.{suffix_of(one)}"'
        )
    return Listed(root, pattern, found, groups[best], *best[:2])
