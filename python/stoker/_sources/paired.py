"""Folders or patterns, whose files are paired by name, as a source."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import permutations
from typing import Any

from stoker._files import Files
from stoker._source import IDENTITY, Column, Indices, Source
from stoker._sources import strings
from stoker._sources.index import fingerprint
from stoker._sources.names import first_few, names_a_video, suffix_of
from stoker._sources.paired_files import Listed, list_column
from stoker._sources.paired_names import choose_names


def holds_paths(columns: Mapping[Any, Any]) -> bool:
    return any(isinstance(value, str | os.PathLike) for value in columns.values())


def _check_column(name: object, given: object) -> None:
    if not isinstance(name, str) or name in IDENTITY:
        raise ValueError(
            f'a folder\'s column must be named by a string other than "key" and "index", '
            f"not {name!r}"
        )
    if not isinstance(given, str | os.PathLike):
        raise TypeError(
            f"column {name!r} is not a folder or a pattern, as others are, so it has no names to "
            "be paired by; give every column as a path, or every column as a list in one order"
        )


def _share_out(listed: dict[str, Listed]) -> None:
    """`*.png` beside `*_mask.png` means the other PNGs."""
    files = {name: {each.root + path for path in each.paths} for name, each in listed.items()}
    for wide, narrow in permutations(listed, 2):
        if files[narrow] < files[wide]:
            root, paths = listed[wide].root, listed[wide].paths
            paths[:] = [path for path in paths if root + path not in files[narrow]]
        elif not files[wide] < files[narrow] and (shared := files[wide] & files[narrow]):
            raise ValueError(
                f"the columns {wide!r} and {narrow!r} both take {min(shared)}; tell them apart "
                'with patterns such as "folder/*.jpg" and "folder/*_mask.png"'
            )


def _refuse_strangers(listed: Mapping[str, Listed]) -> None:
    held = "; ".join(
        f"{name!r} has {first_few(sorted(each.paths))}" for name, each in listed.items()
    )
    raise ValueError(
        f"no name is in every column: {held}. Names must agree but for the extension and a suffix "
        'that a whole column shares; pick files with a pattern such as "masks/**/*_labelIds.png"'
    )


def _refuse_unpaired(column: str, files: dict[str, str], others: dict[str, dict[str, str]]) -> None:
    for other, partners in others.items():
        if lone := sorted(path for name, path in files.items() if name not in partners):
            raise ValueError(
                f"{len(lone):,} of the {len(files):,} files of {column!r} have no partner in "
                f'{other!r}: {first_few(lone)}; pass unpaired="skip" to keep only complete samples'
            )


def _refuse_twins(column: str, listed: Listed, names: Sequence[str], wanted: set[str]) -> None:
    seen: dict[str, str] = {}
    for name, path in zip(names, listed.paths, strict=True):
        if name in wanted and seen.setdefault(name, path) != path:
            raise ValueError(
                f"{seen[name]} and {path} in {listed.root} both have the name {name!r}; remove "
                f'one, or give {column!r} a pattern such as "{listed.root}**/*.{suffix_of(path)}"'
            )


def _pair(listed: dict[str, Listed], skip_unpaired: bool) -> tuple[list[str], dict[str, list[str]]]:
    """The complete samples' names, and each column's file for them."""
    names = dict(zip(listed, choose_names(list(listed.values())), strict=True))
    files = {name: dict(zip(names[name], each.paths, strict=True)) for name, each in listed.items()}
    complete = set.intersection(*map(set, names.values()))
    if not complete:
        _refuse_strangers(listed)
    for column in listed:
        _refuse_twins(column, listed[column], names[column], complete)
        if not skip_unpaired:
            _refuse_unpaired(column, files[column], files)
    keys = sorted(complete)
    return keys, {column: [files[column][key] for key in keys] for column in listed}


class PairedSource(Source):
    def __init__(self, given: Mapping[Any, Any], skip_unpaired: bool) -> None:
        for name, path in given.items():
            _check_column(name, path)
        listed = {name: list_column(name, os.fsdecode(path)) for name, path in given.items()}
        _share_out(listed)
        keys, paths = _pair(listed, skip_unpaired)
        files = {name: Files(each.root, strings.pack(paths[name])) for name, each in listed.items()}
        self._keys = strings.pack(keys)
        self._files = files.get("image") or files[max(files, key=names_a_video)]
        self.size = len(keys)
        self.columns = {
            name: Column(each.kind, files[name], each.gzipped) for name, each in listed.items()
        }
        self.default_fields = tuple(self.columns)
        self.absent = {name: f'no column is named "{name}"' for name in ("image", "label")}
        self.classes = None
        if "image" in listed and "mask" in listed and listed["mask"].kind in ("image", "npy"):
            self.targets = {"mask": "mask"}
        seen = {each.root + path for each in listed.values() for path in each.found}
        taken = {each.root + path for name, each in listed.items() for path in paths[name]}
        self.ignored = dict(Counter(map(suffix_of, seen - taken)))
        packed = (files[name].paths for name in sorted(files))
        self.fingerprint = fingerprint(
            sorted(files), (part for each in packed for part in (each.text, each.ends))
        )

    def keys(self, samples: Indices) -> list[str]:
        return [self._keys[sample] for sample in samples.tolist()]

    def locate(self, sample: int) -> str:
        return self._files.root + self._files.paths[sample]
