"""The files in one shard, without those that are not data."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from stoker import _core
from stoker._files import MEMBER, MEMBER_SIZE_BITS, Strings
from stoker._sources import strings
from stoker._sources.names import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from stoker._sources.tar_class_list import MEMBER_NAME, ClassList

TAG_SHIFT = np.uint64(MEMBER_SIZE_BITS)
SIZE_MASK = np.uint64((1 << MEMBER_SIZE_BITS) - 1)

Mask = NDArray[np.bool_]
Numbers = NDArray[np.uint32]

# The offset of a link to a folder, or to nothing in the archive.
_NO_DATA = 0

_DOCUMENT_SUFFIXES = frozenset({"md", "txt", "rst", "html", "pdf", "json", "jsonl", "csv"})
_LOOKALIKES = {
    b"PK\x03\x04": "it is a zip file, not a tar archive; unzip it and open the folder",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; unpack it to a plain .tar",
    b"version https://git-lfs": "it is a Git LFS pointer; fetch the data with git lfs pull",
    **dict.fromkeys((b"<!DOCTYPE", b"<!doctype", b"<html"), "it is a web page, not a tar archive"),
}
MAGIC_LENGTH = max(map(len, _LOOKALIKES))


class Role(IntEnum):
    """stoker_tar_role"""

    DATA = 0
    NOTE = 1
    OTHER = 2
    JUNK = 3
    FOLDER = 4


class Part(IntEnum):
    """stoker_tar_part"""

    NAME = 0
    FOLDER = 1
    KEY = 2
    EXTENSION = 3
    SUFFIX = 4


def group(names: Strings, part: Part) -> tuple[Numbers, Strings]:
    """Each name's group, numbered by first appearance, and the part that each group shares."""
    numbers, text, ends = _core.tar_group(names.text.data, names.ends.data, part)
    return np.frombuffer(numbers, np.uint32), _as_strings(text, ends)


@dataclass(frozen=True, eq=False)
class Listing:
    shard: str  # as the user knows it
    names: Strings
    members: NDArray[np.void]  # their tags are 0
    pictures: Mask
    keyed: Mask  # false for pictures that WebDataset skips, such as __background__/a.jpg
    directories: Strings  # the folders that have an entry or a file, in any number of spellings
    links: Strings  # those that were left out because they do not lead to a file
    ignored: Counter[str]
    class_list: ClassList | None = None

    def only(self, chosen: Mask) -> Listing:
        """The same with some members, and the others counted as ignored."""
        if chosen.all():
            return self
        return replace(
            self,
            names=strings.select(self.names, chosen),
            members=self.members[chosen],
            pictures=self.pictures[chosen],
            keyed=self.keyed[chosen],
            ignored=self.ignored + count_suffixes(strings.select(self.names, ~chosen)),
        )


def read_listing(shard: str, descriptor: int, report: Callable[[int], None]) -> Listing:
    return make_listing(shard, *parse_shard(shard, descriptor, report))


def parse_shard(
    shard: str, descriptor: int, report: Callable[[int], None]
) -> tuple[NDArray[np.void], Strings]:
    """`report` hears how far reading has come, and may raise to stop it."""
    try:
        parsed = _core.tar_list(descriptor, os.fstat(descriptor).st_size, report)
    except OSError as error:
        raise OSError(f"{shard}: {error}") from None
    except ValueError as error:
        raise explain_damage(shard, os.pread(descriptor, MAGIC_LENGTH, 0), error) from None
    return as_arrays(*parsed)


def with_videos_for_pictures(listing: Listing) -> Listing:
    suffixes, table = group(listing.names, Part.SUFFIX)
    videos = np.array([suffix in VIDEO_SUFFIXES for suffix in strings.unpack(table)], bool)
    return replace(listing, pictures=videos[suffixes])


def make_listing(shard: str, members: NDArray[np.void], names: Strings) -> Listing:
    """From what the parser found."""
    roles = (members["size_and_tag"] >> TAG_SHIFT).astype(np.uint8)
    if class_list := _find_class_list(members, names):
        roles[0] = Role.JUNK
    is_file = roles <= Role.OTHER
    files = strings.select(names, is_file)
    members = members[is_file]
    members["size_and_tag"] &= SIZE_MASK
    suffixes, table = group(files, Part.SUFFIX)
    known = strings.unpack(table)
    pictures = np.array([suffix in PICTURE_SUFFIXES for suffix in known], bool)[suffixes]
    documents = np.array([suffix in _DOCUMENT_SUFFIXES for suffix in known], bool)[suffixes]
    entries = strings.select(names, roles == Role.FOLDER)
    directories = strings.join([entries, group(files, Part.FOLDER)[1]])
    has_data = members["offset"] != _NO_DATA
    links = strings.select(files, ~has_data)
    keyed = roles[is_file] != Role.OTHER
    useful = (keyed | pictures) & has_data
    listing = Listing(
        shard, files, members, pictures, keyed, directories, links, Counter(), class_list
    )
    listing = listing.only(useful)
    notes = (documents & (roles[is_file] == Role.NOTE))[useful]
    if not notes.any():
        return listing
    # A README is data only if its key has other members.
    return listing.only(shared_with(group(listing.names, Part.KEY)[0], ~notes))


def _find_class_list(members: NDArray[np.void], names: Strings) -> ClassList | None:
    if not names or not MEMBER_NAME.fullmatch(names[0]):
        return None
    return ClassList(
        names[0], int(members["offset"][0]), int(members["size_and_tag"][0] & SIZE_MASK)
    )


def _as_strings(text: bytes, ends: bytes) -> Strings:
    return Strings(np.frombuffer(text, np.uint8), np.frombuffer(ends, np.uint64))


def as_arrays(members: bytes, text: bytes, ends: bytes) -> tuple[NDArray[np.void], Strings]:
    return np.frombuffer(members, MEMBER), _as_strings(text, ends)


def explain_damage(shard: str, start: bytes, error: ValueError) -> ValueError:
    cause = next((say for magic, say in _LOOKALIKES.items() if start.startswith(magic)), error)
    return ValueError(f"{shard}: {cause}")


def count_suffixes(names: Strings) -> Counter[str]:
    if not names:
        return Counter()
    numbers, suffixes = group(names, Part.SUFFIX)
    return Counter(dict(zip(strings.unpack(suffixes), np.bincount(numbers).tolist(), strict=True)))


def shared_with(groups: Numbers, marked: Mask) -> Mask:
    """Which members are in a group with a marked one."""
    found = np.zeros(int(groups.max(initial=0)) + 1, bool)
    found[groups[marked]] = True
    return found[groups]
