"""Matches wildcards against objects, as `glob` does against files.

Only the folders that a pattern can reach are listed, a level of all patterns at a time.
"""

from __future__ import annotations

import fnmatch
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stoker._parallel import Job
from stoker._remote import Bucket, RemoteObject
from stoker._sources.names import is_junk
from stoker._sources.patterns import has_wildcard
from stoker._sources.remote.folders import Entries
from stoker._sources.remote.lookup import Location
from stoker._sources.remote.place import RemotePlace

# By path. A folder has no object.
Matched = dict[str, RemoteObject | None]


class _Step(NamedTuple):
    pattern: Location
    folder: str
    parts: tuple[str, ...]  # what is left of the pattern; the last is empty after a final slash

    @property
    def bucket(self) -> Bucket:
        return self.pattern[0]


def match_all(
    patterns: Sequence[Location], place: RemotePlace, job: Job
) -> dict[Location, Matched]:
    matched: dict[Location, Matched] = {pattern: {} for pattern in patterns}
    steps = [_Step(pattern, "", tuple(pattern[1].split("/"))) for pattern in matched]
    while steps := list(dict.fromkeys(map(_skip_plain_folders, steps))):
        folders = {(step.bucket, step.folder): None for step in steps}
        job.map(lambda folder: place.entries(*folder, job), folders)
        steps = [
            following
            for step in steps
            for following in _take(step, place.entries(step.bucket, step.folder, job), matched)
        ]
    return matched


def _skip_plain_folders(step: _Step) -> _Step:
    folder, parts = step.folder, step.parts
    while len(parts) > 1 and parts[1] and not has_wildcard(parts[0]):
        folder, parts = f"{folder}{parts[0]}/", parts[1:]
    return _Step(step.pattern, folder, parts)


def _take(step: _Step, entries: Entries, matched: dict[Location, Matched]) -> Iterator[_Step]:
    """Notes what the step matches, and gives the steps that follow it."""
    part, rest = step.parts[0], step.parts[1:]
    if part == "**":
        yield step._replace(parts=rest if any(rest) else ("*", *rest))
        deeper = (name for name in _names("*", entries) if name.endswith("/"))
        yield from (step._replace(folder=step.folder + name) for name in deeper)
        return
    for name in _names(part, entries):
        path = step.folder + name
        if not rest:
            matched[step.pattern][path.removesuffix("/")] = entries[name]
        elif name.endswith("/") and any(rest):
            yield _Step(step.pattern, path, rest)
        elif name.endswith("/"):
            matched[step.pattern][path] = None


def _names(part: str, entries: Entries) -> list[str]:
    if literal := [name for name in (part, f"{part}/") if name in entries]:
        return literal
    if not has_wildcard(part):
        return []
    return [
        name
        for name in entries
        if fnmatch.fnmatchcase(bare := name.removesuffix("/"), part)
        and not is_junk(bare)
        and (part.startswith(".") or not name.startswith("."))
    ]
