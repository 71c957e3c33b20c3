"""Finds the size and version of many named objects."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from stoker._errors import StorageError
from stoker._parallel import Job
from stoker._remote import Bucket, MissingError, RemoteObject

Location = tuple[Bucket, str]

REQUESTS_AT_ONCE = 128

# So many names in one folder are looked for in its listing. Its pages of 1,000 come one after
# another, so it is given up once asking for each name would have been as quick.
_FEWEST_LISTED = 16
_LISTED_A_NAME = 1000 // REQUESTS_AT_ONCE
# Bounds the tasks that wait in the job's queue.
_QUEUED = 16384


def listing_job() -> Job:
    return Job("Listing", None, " files", REQUESTS_AT_ONCE)


def find_objects(locations: Sequence[Location], job: Job) -> dict[Location, RemoteObject]:
    """Those that exist."""
    by_folder: defaultdict[Location, set[str]] = defaultdict(set)
    for bucket, path in locations:
        if bucket.can_list:
            by_folder[bucket, path.rpartition("/")[0]].add(path)
    crowded = [item for item in by_folder.items() if len(item[1]) >= _FEWEST_LISTED]
    listed = job.map(lambda item: _list_some(*item, job), crowded)
    found = {(each.bucket, each.path): each for some in listed for each in some}
    rest = [location for location in dict.fromkeys(locations) if location not in found]
    for start in range(0, len(rest), _QUEUED):
        stated = job.map(lambda location: _stat(location, job), rest[start : start + _QUEUED])
        found |= {(each.bucket, each.path): each for each in stated if each}
    return found


def _list_some(folder: Location, paths: set[str], job: Job) -> list[RemoteObject]:
    bucket, prefix = folder
    found = []
    # Whoever may read objects need not be able to list them, or their oddly named neighbours.
    with suppress(StorageError):
        listed = bucket.list(prefix, job.stop, most=len(paths) * _LISTED_A_NAME)
        found = [each for each in listed if each.path in paths]
    job.advance(len(found))
    return found


def _stat(location: Location, job: Job) -> RemoteObject | None:
    job.advance(1)
    try:
        return location[0].stat(location[1], job.stop)
    except MissingError:
        return None
