"""Lists a folder: its pictures and shards in torchvision's order, or all of its files."""

from __future__ import annotations

import functools
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._parallel import Job
from stoker._sources import strings
from stoker._sources.directories import Directory, index_pictures
from stoker._sources.index import Index, cached, string_arrays
from stoker._sources.names import is_junk, is_picture, is_video, suffix_of
from stoker._sources.states import States, identity_of, read_states, settle

# Folders that all link to each other can be reached in a factorial number of ways.
MAX_VISITS = 1000

_ENTRIES_AT_ONCE = 4096

# Tells by its name whether a file is to be listed.
_Wanted = Callable[[str], bool]


@dataclass(eq=False)
class _Directory(Directory):
    ancestors: frozenset[tuple[int, int]] = frozenset()
    children: list[str] = field(default_factory=list)


def list_folder(base: str, top: str, videos: bool) -> Index:
    """Lists base + top, with paths from the base. Each is empty or ends in a slash.

    The index has the strings "paths" and the array "labels", which is empty for a flat folder.
    With `videos`, those take the place of the pictures.
    """
    build = functools.partial(_build, is_video if videos else is_picture)
    return _cached("videos" if videos else "folder", base, top, build)


def list_files(base: str, top: str) -> Index:
    """Likewise, with every file that is not junk among its "paths", and no labels."""
    return _cached("files", base, top, _build_files)


def list_every_file(base: str) -> list[str]:
    """Without the cache, and with those that have no dot in their name."""
    directories, _ = _walk(base, "", lambda name: True)
    return [path for one in directories for path in strings.unpack(one.files)]


def _cached(kind: str, base: str, top: str, build: Callable[[str, str], Index]) -> Index:
    def is_current(index: Index) -> bool:
        # Adding, removing or renaming an entry changes the times of its directory.
        states = read_states(base + path for path in strings.unpack(index.strings("watched")))
        return np.array_equal(states.ravel(), index.arrays["states"])

    return cached([kind, base, top], is_current, lambda: build(base, top))


def _watch(directories: list[_Directory], states: States) -> dict[str, NDArray[Any]]:
    # A link that leads nowhere may lead to a folder once a disk is mounted.
    dangling = sorted(path for one in directories for path in one.dangling)
    return {
        "states": np.concatenate([states.ravel(), np.zeros(len(dangling) * 4, np.int64)]),
        **string_arrays("watched", strings.pack([one.path for one in directories] + dangling)),
    }


def _build_files(base: str, top: str) -> Index:
    directories, states = _walk(base, top, lambda name: "." in name)
    paths = strings.join([one.files for one in directories])
    return Index({}, {**_watch(directories, states), **string_arrays("paths", paths)})


def _build(wanted: _Wanted, base: str, top: str) -> Index:
    directories, states = _walk(base, top, wanted)
    index, _ = index_pictures(directories, top)
    return Index(index.facts, index.arrays | _watch(directories, states))


def _walk(base: str, top: str, wanted: _Wanted) -> tuple[list[_Directory], States]:
    """Every directory, a level at a time, and its state from before it was read."""
    found: list[_Directory] = []
    states = []
    visits: Counter[tuple[int, int]] = Counter()
    level = [_Directory(top, ancestors=frozenset([identity_of(base + top)]))]
    with Job("Listing", None, " files") as job:
        while level:
            states.append(read_states(base + one.path for one in level))
            settle(states[-1])
            job.map(lambda one: _scan(base, one, wanted, job), level)
            found += level
            level = [child for one in level for child in _children(base, one, visits)]
    return found, np.concatenate(states)


def _children(base: str, parent: _Directory, visits: Counter[tuple[int, int]]) -> list[_Directory]:
    children = []
    for path in parent.children:
        identity = identity_of(base + path)
        if identity in parent.ancestors:
            continue
        visits[identity] += 1
        if visits[identity] > MAX_VISITS:
            raise ValueError(
                f"symbolic links lead to {os.path.realpath(base + path)} in more than the limit "
                f"of {MAX_VISITS} ways"
            )
        children.append(_Directory(path + "/", ancestors=parent.ancestors | {identity}))
    return children


def _scan(base: str, directory: _Directory, wanted: _Wanted, job: Job) -> None:
    files: list[str] = []
    with os.scandir(base + directory.path) as entries:
        while some := list(islice(entries, _ENTRIES_AT_ONCE)):
            for entry in some:
                if not is_junk(entry.name):
                    _sort_entry(entry, directory, wanted, files)
            job.advance(len(some))
    directory.files = strings.pack(sorted(files))


def _sort_entry(
    entry: os.DirEntry[str], directory: _Directory, wanted: _Wanted, files: list[str]
) -> None:
    path = directory.path + entry.name
    # A picture or a shard behind a broken link stays in the list, and fails when it is read.
    broken = entry.is_symlink() and not os.path.exists(entry.path)
    if not broken and entry.is_dir():
        directory.children.append(path)
    elif wanted(entry.name) and (broken or entry.is_file()):
        files.append(path)
    else:
        directory.add_other(entry.name)
        if broken and not suffix_of(entry.name):
            directory.dangling.append(path)
