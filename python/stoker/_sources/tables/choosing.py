"""Which of the tables that were found make up the dataset, judged by their names."""

from __future__ import annotations

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stoker._sources import strings
from stoker._sources.index import Index
from stoker._sources.names import shared_folder, suffix_of

# How Hugging Face names the files of a split.
_NUMBERED = re.compile(r"(?P<split>.+)-(?P<number>\d{5})-of-(?P<count>\d{5})[-.]")
# What `datasets` leaves beside its files after a map, a filter or a shuffle.
_LEFT_BY_DATASETS = re.compile(r"cache-[0-9a-f]{16}.*\.arrow")
_PARTITION = re.compile(r"[^/=]+=[^/]*/")
_SPLIT_WORDS = frozenset(
    {"train", "training", "validation", "valid", "val", "dev"}
    | {"test", "testing", "eval", "evaluation"}
)
_MOST_ILLUSTRATIONS = 16


class Group(NamedTuple):
    """One table, or those of one folder."""

    paths: list[str]
    folder: str | None
    wildcard: str  # the pattern that found it, if any
    delta_log: bool = False


class Chosen(NamedTuple):
    paths: list[str]
    roots: list[str]  # for each, the folder that was opened, or else its own
    ignored: Counter[str]
    notes: list[str]


def tables_in(name: str, top: str, listing: Index) -> list[str]:
    inside = (path[len(top) :] for path in listing.facts["tables"])
    return [os.path.join(name, path) for path in inside if not _hidden_parts(path)]


def _hidden_parts(path: str) -> list[str]:
    """Those that Spark and pyarrow pass over, which a partition is not."""
    return [part for part in path.split("/") if part.startswith((".", "_")) and "=" not in part]


def illustrates_tables(name: str, top: str, listing: Index) -> bool:
    """Whether a folder is a Hugging Face repository, whose few pictures are for its README."""
    tables, pictures = tables_in(name, top, listing), listing.strings("paths")
    if len(pictures) > _MOST_ILLUSTRATIONS or "md" not in listing.facts["ignored"]:
        return False
    own = os.path.normpath(name)
    paths = (os.path.join(name, path[len(top) :]) for path in strings.unpack(pictures))
    of_pictures, of_tables = (
        {os.path.normpath(os.path.dirname(path)) for path in each} for each in (paths, tables)
    )
    # Several folders of pictures are classes, and a table among pictures describes them.
    apart = len(of_pictures - {own}) <= 1 and of_tables.isdisjoint({own, *of_pictures})
    return apart and are_numbered(tables)


def notes_of_ignoring(name: str, tables: Sequence[str]) -> list[str]:
    """For a folder that is opened for its pictures."""
    if not are_numbered(tables):
        return []
    pattern = _pattern_for(tables[0], tables[0])
    return [f"{name} was opened for its picture files; {pattern} opens its tables instead"]


def are_numbered(tables: Sequence[str]) -> bool:
    return bool(tables) and all(_NUMBERED.match(os.path.basename(path)) for path in tables)


def choose(groups: Sequence[Group], has_folder: Callable[[str], bool]) -> Chosen:
    chosen = Chosen([], [], Counter(), [])
    by_wildcard: dict[str, list[str]] = {}
    for group in groups:
        paths = [path for path in group.paths if not _is_left_over(path, group)]
        chosen.ignored.update(map(suffix_of, set(group.paths) - set(paths)))
        if group.folder is not None:
            _check_folder(group.folder, paths, group.delta_log)
            chosen.notes.extend(_notes_of_gaps(paths))
        if group.wildcard:
            by_wildcard.setdefault(group.wildcard, []).extend(paths)
        chosen.paths.extend(paths)
        chosen.roots.extend(group.folder or os.path.dirname(path) for path in paths)
    found = (path for group in groups if group.folder or group.wildcard for path in group.paths)
    for folder in sorted({_without_partitions(os.path.dirname(path)) for path in found}):
        if has_folder(os.path.join(folder, "_delta_log")):
            raise _delta_error(folder or ".")
    for wildcard, paths in by_wildcard.items():
        _refuse_splits(paths)
        gaps = _notes_of_gaps(paths)
        # A pattern with a number in it may well be meant to leave files out.
        if not re.search(r"\d", os.path.basename(wildcard)):
            chosen.notes.extend(note for note in gaps if note not in chosen.notes)
    if not chosen.paths:
        raise FileNotFoundError(
            f"{groups[0].paths[0]} and the tables beside it are only hidden files, or the cache of "
            "a Hugging Face dataset; name them one by one, or open the datasets.Dataset"
        )
    return chosen


def _is_left_over(path: str, group: Group) -> bool:
    if group.folder is None and not group.wildcard:
        return False
    spelt = _hidden_parts(group.wildcard)
    hidden = (
        not any(part == each or fnmatch.fnmatchcase(part, each) for each in spelt)
        for part in (_hidden_parts(path) if group.wildcard else ())
    )
    return any(hidden) or bool(_LEFT_BY_DATASETS.fullmatch(os.path.basename(path)))


def _delta_error(folder: str) -> ValueError:
    return ValueError(
        f"{folder} is a Delta Lake table, whose files may hold deleted rows; pass the list of its "
        "current files"
    )


def _check_folder(folder: str, paths: list[str], delta_log: bool) -> None:
    if delta_log:
        raise _delta_error(folder)
    _refuse_splits(paths)
    places = sorted({_without_partitions(os.path.dirname(path)) for path in paths})
    if len(places) > 1:
        raise ValueError(
            f"there are tables in {places[0]} and in {places[1]}; open one folder, or all of them "
            f"as {os.path.join(folder, '**', '*.' + suffix_of(paths[0]))}"
        )


def _without_partitions(folder: str) -> str:
    return re.sub(r"((^|/)[^/=]+=[^/]*)+$", "", folder)


def _split_words(name: str) -> frozenset[str]:
    return _SPLIT_WORDS.intersection(re.split(r"[^a-z]+", name.lower()))


def _split_of(name: str) -> tuple[object, ...]:
    numbered = _NUMBERED.match(os.path.basename(name))
    return _split_words(name), numbered and numbered["split"]


def _refuse_splits(paths: Sequence[str]) -> None:
    start = len(shared_folder(paths))
    names = [path[start:] for path in paths]
    # One such word among the partitions is a value like the others, as "train" among vehicles.
    if len(_split_words(" ".join({each for n in names for each in _PARTITION.findall(n)}))) < 2:
        names = [_PARTITION.sub("", name) for name in names]
    firsts: dict[tuple[object, ...], str] = {}
    for name, path in zip(names, paths, strict=True):
        firsts.setdefault(_split_of(name), path)
    if len(firsts) > 1:
        one, other = list(firsts.values())[:2]
        raise ValueError(
            f"{one} and {other} seem to be of different splits; open one, as in "
            f"{_pattern_for(one, other)}, or pass a list with a pattern for each to mix them"
        )


def _pattern_for(path: str, other: str) -> str:
    folder, name = os.path.split(path)
    if numbered := _NUMBERED.match(name):
        return os.path.join(folder, f"{numbered['split']}-*.{suffix_of(name)}")
    if folder != os.path.dirname(other):
        return folder
    return os.path.join(folder, re.sub(r"\d+", "*", name))


def _notes_of_gaps(paths: Sequence[str]) -> list[str]:
    """Also refuses a split that was saved over an older one with another number of files."""
    splits: dict[tuple[str, str], list[re.Match[str]]] = {}
    for folder, name in map(os.path.split, dict.fromkeys(paths)):
        if numbered := _NUMBERED.match(name):
            splits.setdefault((folder or ".", numbered["split"]), []).append(numbered)
    notes = []
    for (folder, split), names in splits.items():
        counts = [int(name["count"]) for name in names]
        least, most = min(counts), max(counts)
        if least != most:
            raise ValueError(
                f"{folder} holds a set of {least} files and one of {most}, of which one may be "
                f"stale; open one, as in {os.path.join(folder, f'{split}-*-of-{most:05}*')}"
            )
        if len(names) > (parts := min(len({name["number"] for name in names}), most)):
            raise ValueError(
                f"{folder} holds {len(names)} files for {parts} of a split's {most} parts, so some "
                "may be stale; pass a list of those that you want"
            )
        if len(counts) < most:
            notes.append(f"{folder} holds only {len(counts)} of the {most} files of its split")
    return notes
