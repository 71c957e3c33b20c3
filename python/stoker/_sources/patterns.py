"""From what the user wrote to paths that exist."""

from __future__ import annotations

import glob
import math
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stoker._sources.names import first_few, is_junk
from stoker._sources.states import identity_of

MAX_EXPANSION = 1_000_000
_DEEPEST_BRACES = 32
_LONGEST_RANGE = 1024  # Python refuses to read numbers that are a few times as long.

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_SPOILT_URL = re.compile(r"(s3|gs|az|https?):/[^/]")
_PADDED_URL = re.compile(r"""[\s\ufeff"']+""" + _URL.pattern)
_WILDCARD = re.compile(r"[*?[]")
_NUMBER_RANGE = re.compile(r"(-?\d+)\.\.(-?\d+)(?:\.\.-?(\d+))?")
_LETTER_RANGE = re.compile(r"([A-Za-z])\.\.([A-Za-z])(?:\.\.-?\d+)?")


class Match(NamedTuple):
    path: str
    wildcard: str = ""  # the pattern that found it; then it need not be data


def expand(source: object) -> list[Match]:
    return [match for entry in entries_of(source) for match in _expand_entry(entry)]


def entries_of(source: object) -> list[str]:
    if isinstance(source, Iterator | set):
        raise TypeError("paths need a fixed order, which Path.glob lacks; pass sorted(paths)")
    entries: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not entries:
        raise ValueError("the list of paths is empty")
    for entry in entries:
        if not isinstance(entry, str | bytes | os.PathLike):
            raise TypeError(
                "a source is a path, a pattern, a list of them, or a dict of columns such as "
                f'{{"image": array}}; got {type(entry).__name__}'
            )
    return list(map(os.fsdecode, entries))


def refuse_remote(text: str) -> None:
    # The text is left out of these messages, since a URL or a command may hold a secret.
    if text.startswith("pipe:"):
        raise ValueError("pipe: sources are refused, as they run a shell; pass the shards' paths")
    if url := _URL.match(text):
        raise NotImplementedError(
            f"{url[0]} URLs work for tar shards and pictures, but COCO datasets and folders paired "
            "by name must be local; download or mount them, or pass a list of URLs for each column"
        )
    if _PADDED_URL.match(text):
        raise ValueError("a URL has a space, a quote or a byte order mark before it; strip that")
    if _SPOILT_URL.match(text):
        raise ValueError("a URL has lost a slash, as it does in a pathlib.Path; pass it as a str")


def _expand_entry(entry: str) -> Iterator[Match]:
    for part in [entry] if os.path.exists(entry) else entry.split("::"):
        if os.path.exists(part):
            yield Match(part)
            continue
        refuse_remote(part)
        if not part:
            raise ValueError(f"{entry!r} has an empty path")
        yield from _expand_pattern(os.path.expanduser(part))


def _expand_pattern(text: str) -> list[Match]:
    folder, pattern = split_pattern(text)
    names = expand_braces(pattern)
    matches = []
    missing = []
    for name in names:
        if os.path.exists(folder + name):
            matches.append(Match(folder + name))
        elif found := _glob(folder, name):
            matches.extend(Match(path, folder + name) for path in found)
        else:
            missing.append(folder + name)
    refuse_missing(missing, len(names), text, has_wildcard(pattern))
    return matches


def has_wildcard(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern))


def refuse_missing(missing: list[str], count: int, text: str, by_wildcard: bool = False) -> None:
    """`text` is what the user wrote for so many paths."""
    if count > 1 and missing:
        raise FileNotFoundError(
            f"{len(missing)} of the {count} paths in {text} are missing: {first_few(missing)}"
        )
    if missing:
        raise FileNotFoundError(
            f"nothing matches {text}" if by_wildcard else f"{text} does not exist"
        )


def split_pattern(text: str) -> tuple[str, str]:
    """The longest leading folder that exists, which is taken literally, and the rest."""
    end = text.rstrip("/").rfind("/")
    while end >= 0 and not os.path.isdir(text[: end + 1]):
        end = text.rfind("/", 0, end)
    return text[: end + 1], text[end + 1 :]


def _glob(folder: str, pattern: str) -> list[str]:
    found = set(_match(folder, pattern))
    return [folder + name for name in sorted(found) if not any(map(is_junk, name.split("/")))]


def _match(folder: str, pattern: str) -> Iterator[str]:
    """glob's own `**` goes round a link to a folder above it until the path has too many links."""
    parts = re.split("/+", pattern)
    if "**" not in parts:
        yield from glob.iglob(pattern, root_dir=folder or None)
        return
    place = parts.index("**")
    before = "".join(f"{part}/" for part in parts[:place])
    after = "/".join(parts[place + 1 :] or ["*"])
    for top in _match(folder, before) if before else [""]:
        if top and place == len(parts) - 1:
            yield top
        for below in _folders_from(folder, top):
            names = _match(folder + below, after) if after else [""]
            yield from (below + name for name in names if below + name)


def _folders_from(base: str, top: str) -> Iterator[str]:
    """The top and the visible folders below it, from the base. Each is empty or ends in a slash."""
    waiting: list[tuple[str, frozenset[tuple[int, int]]]] = [(top, frozenset())]
    while waiting:
        path, ancestors = waiting.pop()
        if (identity := identity_of(base + path or os.curdir)) not in ancestors:
            yield path
            children = glob.iglob("*/", root_dir=base + path or None)
            waiting += ((path + child, ancestors | {identity}) for child in children)


def expand_braces(pattern: str) -> list[str]:
    if "{" not in pattern:
        return [pattern]
    from braceexpand import braceexpand

    # Counted first, because the library builds each range in memory before it yields anything.
    if _count_expansions(pattern) > MAX_EXPANSION:
        raise ValueError(f"{pattern} expands to more than the limit of {MAX_EXPANSION:,} paths")
    try:
        return list(braceexpand(pattern, escape=False))
    except ValueError:
        raise ValueError(f"{pattern} does not exist, and its braces are unbalanced") from None


def _count_expansions(pattern: str) -> int:
    # For each open brace, how many names each of its alternatives gives.
    levels = [[1]]
    for token in re.split(r"(\{[^{},]*\}|[{},])", pattern):
        if token == "{":
            levels.append([1])
            if len(levels) > _DEEPEST_BRACES + 1:
                raise ValueError(
                    f"a pattern's braces nest deeper than the limit of {_DEEPEST_BRACES}"
                )
        elif token == "," and len(levels) > 1:
            levels[-1].append(1)
        elif token == "}" and len(levels) > 1:
            closed = levels.pop()
            levels[-1][-1] *= sum(closed)
        elif token.startswith("{"):
            levels[-1][-1] *= _count_range(token[1:-1])
    return math.prod(map(sum, levels))


def _count_range(text: str) -> int:
    if numbers := _NUMBER_RANGE.fullmatch(text):
        if len(text) > _LONGEST_RANGE:
            return MAX_EXPANSION + 1
        return abs(int(numbers[2]) - int(numbers[1])) // (int(numbers[3] or 1) or 1) + 1
    if letters := _LETTER_RANGE.fullmatch(text):
        return abs(ord(letters[2]) - ord(letters[1])) + 1
    return 1
