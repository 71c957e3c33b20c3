"""From the URLs that the user wrote to objects and folders that exist."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from stoker._errors import StorageError
from stoker._files import Files
from stoker._parallel import Job
from stoker._remote import Bucket, MissingError, RefusedError, RemoteObject, is_url, locate
from stoker._sources.names import is_picture, is_shard, is_table, is_video, suffix_of
from stoker._sources.patterns import (
    Match,
    expand_braces,
    has_wildcard,
    refuse_missing,
    refuse_remote,
)
from stoker._sources.remote.files import as_remote_files
from stoker._sources.remote.globs import Matched, match_all
from stoker._sources.remote.lookup import Location, find_objects, listing_job
from stoker._sources.remote.place import RemotePlace

StorageOptions = Mapping[str, Any] | None

# An IPv6 address or a query may hold "::" too.
_BETWEEN_URLS = re.compile(r"::(?=[A-Za-z][A-Za-z0-9+.-]*://)")
_SLASHES = re.compile("//+")
_RANGE = re.compile(r"\{\w+\.\.\w+\}")
_NO_LISTING = (
    "web servers have no listings, so name the files in a list, or with braces as in "
    "train-{000..146}.tar"
)


class _Pattern(NamedTuple):
    bucket: Bucket
    path: str
    names: list[str]  # what its braces give


def urls_among(entries: Sequence[str]) -> list[str]:
    """Empty if the entries are local."""
    parts = [part for entry in entries for part in _BETWEEN_URLS.split(entry)]
    urls = [part for part in parts if is_url(part) and not os.path.exists(part)]
    if urls and len(urls) < len(parts):
        raise ValueError(
            "there are both URLs and local paths; open each kind by itself, and join the two "
            "with stoker.mix"
        )
    return urls


def expand_urls(urls: Sequence[str], options: StorageOptions, place: RemotePlace) -> list[Match]:
    with listing_job() as job:
        patterns = [_pattern(url, options, place, job) for url in urls]
        wanted = [(each.bucket, name) for each in patterns for name in each.names]
        found = _find(wanted, place, job)
        for number, (bucket, path, names) in enumerate(patterns):
            lacking = names != [path] and not all(found[bucket, name] for name in names)
            if lacking and (literal := _as_written(bucket, path, place, job)):
                patterns[number] = _Pattern(bucket, path, [path])
                found[bucket, path] = literal
    wanted = [(each.bucket, name) for each in patterns for name in each.names]
    missing = [location for location in wanted if not found[location]]
    _refuse_missing(missing, len(wanted), patterns)
    return [
        Match(place.add(found[bucket, name][path] or (bucket, path)), "" if path == name else name)
        for bucket, name in wanted
        for path in sorted(found[bucket, name])
    ]


def files_at(urls: Sequence[str], options: StorageOptions, column: str) -> Files:
    """Each URL is taken literally."""
    if not all(map(is_url, urls)):
        raise ValueError(f"column {column!r} has both URLs and local paths; use one kind")
    buckets: dict[Bucket, Bucket] = {}
    located = (locate(url, options) for url in urls)
    wanted = [(buckets.setdefault(bucket, bucket), path) for bucket, path in located]
    with listing_job() as job:
        found = find_objects(wanted, job)
    missing = [bucket.url(path) for bucket, path in wanted if (bucket, path) not in found]
    refuse_missing(missing, len(wanted), f"column {column!r}" if urls[1:] else "".join(missing))
    return as_remote_files([found[location] for location in wanted])


def _pattern(url: str, options: StorageOptions, place: RemotePlace, job: Job) -> _Pattern:
    bucket, path = locate(url, options)
    if bucket.can_list:
        path = _SLASHES.sub("/", path).removeprefix("/")
    if suffix_of(path) == "json":
        refuse_remote(url)
    if _RANGE.search(bucket.address.query):
        raise ValueError(f"{bucket.url(path)}: braces in a query are not expanded; pass a list")
    if not bucket.can_list and (not path or path.endswith("/") or "*" in path):
        raise ValueError(f"{bucket.url(path)} cannot be listed: {_NO_LISTING}")
    try:
        return _Pattern(bucket, path, expand_braces(path))
    except ValueError:
        if not _as_written(bucket, path, place, job):
            raise
        return _Pattern(bucket, path, [path])


def _as_written(bucket: Bucket, path: str, place: RemotePlace, job: Job) -> Matched:
    """For a name whose braces may be no pattern."""
    with suppress(StorageError):
        return _find([(bucket, path)], place, job)[bucket, path]
    return {}


def _find(wanted: Sequence[Location], place: RemotePlace, job: Job) -> dict[Location, Matched]:
    wild = [(bucket, path) for bucket, path in wanted if bucket.can_list and has_wildcard(path)]
    found = match_all(wild, place, job)
    plain = [location for location in dict.fromkeys(wanted) if location not in found]
    objects = find_objects([location for location in plain if _is_data(location[1])], job)
    others = [each for each in plain if each not in objects and _may_be_folder(*each)]
    found |= zip(others, job.map(lambda each: _find_other(*each, place, job), others), strict=True)
    for location in plain:
        found.setdefault(location, {location[1]: objects[location]} if location in objects else {})
    return found


def _is_data(path: str) -> bool:
    return is_shard(path) or is_picture(path) or is_table(path) or is_video(path)


def _may_be_folder(bucket: Bucket, path: str) -> bool:
    """Spark names its folders like tables."""
    return not _is_data(path) or (bucket.can_list and is_table(path))


def _find_other(bucket: Bucket, path: str, place: RemotePlace, job: Job) -> Matched:
    """A folder, or else a shard with an unusual name."""
    refusal = None
    try:
        if bucket.can_list and (place.entries(bucket, path, job) or not path):
            return {path: None}
    except MissingError:
        return {}
    except RefusedError as error:
        refusal = error
    found = None if not path or path.endswith("/") else _stat(bucket, path, job, refusal)
    if refusal and not found:
        raise refusal
    return {path: found} if found else {}


def _stat(bucket: Bucket, path: str, job: Job, refusal: Exception | None) -> RemoteObject | None:
    try:
        return bucket.stat(path, job.stop)
    except StorageError as error:
        if not bucket.can_list and not suffix_of(path):
            error.args = (f"{error}. If it is a folder: {_NO_LISTING}",)
        elif refusal or isinstance(error, MissingError):
            return None
        raise


def _refuse_missing(missing: list[Location], count: int, patterns: Sequence[_Pattern]) -> None:
    wild = [(bucket, path) for bucket, path in missing if has_wildcard(path)]
    for bucket, path in wild:
        if not bucket.can_list:
            raise FileNotFoundError(f"{bucket.url(path)} does not exist, and {_NO_LISTING}")
    text = "the list" if patterns[1:] else patterns[0].bucket.url(patterns[0].path)
    refuse_missing([bucket.url(path) for bucket, path in missing], count, text, bool(wild))
