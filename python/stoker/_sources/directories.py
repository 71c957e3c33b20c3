"""From the directories of a folder to its pictures and classes, in torchvision's order."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from stoker._files import Strings
from stoker._sources import strings
from stoker._sources.index import Index, fingerprint, string_arrays
from stoker._sources.names import is_shard, is_table, suffix_of

# How Android names deleted photos, and its gallery's folder of small copies.
_LEFTOVERS = (".trashed-", ".thumbnails/")


@dataclass(eq=False)
class Directory:
    path: str  # from the base: empty, or ending in a slash
    files: Strings = field(default_factory=lambda: strings.pack([]))  # those wanted, sorted
    shards: list[str] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)  # which also count as ignored
    dangling: list[str] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)

    def add_other(self, name: str) -> None:
        """For a file that is not among those wanted."""
        if is_table(name):
            self.tables.append(self.path + name)
        if is_shard(name):
            self.shards.append(self.path + name)
        else:
            self.ignored["zarr" if name == "zarr.json" else suffix_of(name)] += 1


Listed = TypeVar("Listed", bound=Directory)


def index_pictures(directories: Sequence[Listed], top: str) -> tuple[Index, list[Listed]]:
    """Also gives the directories whose pictures the index has, in its order. The top is first."""
    root, *nested = directories
    # torchvision sorts the classes by name, and the directories in each by their whole path.
    nested.sort(key=lambda one: (_class_of(one, top), one.path[:-1]))
    filled = [one for one in nested if one.files]
    with_pictures = {_class_of(one, top) for one in filled}
    visible = {name for one in nested if not (name := _class_of(one, top)).startswith(".")}
    classes = sorted(with_pictures | visible) if filled else []
    numbers = {name: number for number, name in enumerate(classes)}
    labels = np.array([numbers[_class_of(one, top)] for one in filled], np.int64)
    ignored: Counter[str] = Counter()
    for one in directories:
        ignored.update(one.ignored)
    if filled:
        ignored.update(map(suffix_of, strings.unpack(root.files)))
    dangling = sorted(path for one in directories for path in one.dangling)
    paths = strings.join([one.files for one in filled or [root]])
    facts = {
        "fingerprint": fingerprint(classes, [paths.text, paths.ends]),
        "classes": classes,
        "empty": sorted(set(classes) - with_pictures),
        "shards": sorted(path for one in directories for path in one.shards),
        "tables": sorted(path for one in directories for path in one.tables),
        "delta_log": any(one.path.endswith("_delta_log/") for one in directories),
        "ignored": dict(ignored),
        "dangling": dangling[:1],
        "loose": len(root.files) if filled else 0,  # pictures beside the class folders
        "leftovers": [f"{mark}*" for mark in _LEFTOVERS if _holds(paths, mark)],
    }
    arrays = {
        "labels": np.repeat(labels, np.array([len(one.files) for one in filled], np.intp)),
        **string_arrays("paths", paths),
    }
    return Index(facts, arrays), filled or [root]


def _class_of(directory: Directory, top: str) -> str:
    return directory.path[len(top) :].partition("/")[0]


def _holds(paths: Strings, text: str) -> bool:
    return re.search(re.escape(text.encode()), paths.text.data) is not None
