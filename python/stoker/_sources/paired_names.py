"""Which part of a file's path is the name that it is paired by."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from stoker._sources.names import is_picture
from stoker._sources.paired_files import VARYING, Listed

# A suffix starts at a separator, or where a word follows a number or, capitalised, another word.
_SUFFIX_START = re.compile(r"(?=[-_. (])|(?<=\d)(?=[^\W\d_])|(?<=[a-z])(?=[A-Z])")
_NUMBERED = re.compile(r"[\W_]*\d")


class _Reading(NamedTuple):
    """One way to name a column's files."""

    prefix: str
    suffix: str
    # The suffix starts with a number that the user did not spell out, and so may be the name's.
    doubtful: bool
    names: list[str]
    distinct: set[str]


def _without_extension(path: str, gzipped: bool) -> str:
    for _ in range(1 + gzipped):
        path = path.rpartition(".")[0]
    # Some tools name a sidecar after the whole of its picture's name, as in a.jpg.json.
    return path.rpartition(".")[0] if is_picture(path) else path


def _affixes(listed: Listed, files: Sequence[str]) -> tuple[list[str], dict[str, bool]]:
    """The prefixes and suffixes that may be left out, and whether each suffix is doubtful."""
    head, *rest = VARYING.split(listed.pattern.rpartition("/")[2])
    head = head.rpartition(".")[0] or head
    tail = next((text.rpartition(".")[0] for text in reversed(rest) if "." in text), "")
    endings = (files[0][start.start() :] for start in _SUFFIX_START.finditer(files[0]))
    suffixes = {"": False, **{end: bool(_NUMBERED.match(end)) for end in endings}, tail: False}
    return (
        ["", head] if head and all(name.startswith(head) for name in files) else [""],
        {end: suffixes[end] for end in suffixes if all(name.endswith(end) for name in files)},
    )


def _readings(listed: Listed) -> list[_Reading]:
    stems = (_without_extension(listed.found[path], listed.gzipped) for path in listed.paths)
    parts = [stem.rpartition("/") for stem in stems]
    files = [file for _, _, file in parts]
    prefixes, suffixes = _affixes(listed, files)
    shortest = min(map(len, files))
    readings = []
    for prefix in prefixes:
        for suffix, doubtful in suffixes.items():
            if not suffix or len(prefix + suffix) < shortest:
                start, end = len(prefix), -len(suffix) or None
                names = [f"{folder}/{file[start:end]}".strip("/") for folder, _, file in parts]
                readings.append(_Reading(prefix, suffix, doubtful, names, set(names)))
    return readings


def _merit(readings: Sequence[_Reading]) -> tuple[int, int]:
    """As many pairs as can be, with as little as can be left out of the names. Frames a_1 and b_1
    are not taken to belong to a_2 and b_2."""
    numbers = {each.suffix for each in readings if _NUMBERED.match(each.suffix)}
    clash = len(numbers) > 1 and any(each.doubtful for each in readings)
    pairs = 0 if clash else len(set.intersection(*(each.distinct for each in readings)))
    return pairs, -sum(len(each.prefix + each.suffix) for each in readings)


def _best_partner(first: _Reading, readings: Sequence[_Reading]) -> _Reading:
    return max(readings, key=lambda reading: _merit([first, reading]))


def choose_names(columns: Sequence[Listed]) -> list[list[str]]:
    """For each column, the name of each of its files."""
    firsts, *others = map(_readings, columns)
    choices = ([first, *(_best_partner(first, each) for each in others)] for first in firsts)
    return [reading.names for reading in max(choices, key=_merit)]
