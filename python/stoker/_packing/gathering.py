"""Which of a folder's files make which samples, and what they are called in a shard."""

from __future__ import annotations

import functools
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote

from stoker._sources import strings
from stoker._sources.folder_listing import list_every_file, list_folder
from stoker._sources.folder_notes import notes_of_classes, notes_of_leftovers
from stoker._sources.names import (
    count_videos,
    describe_ignored,
    is_picture,
    is_shard,
    is_video,
    suffix_of,
)

Labels = Literal["folders", "files"]

# A dot would end the key, readers skip names that start with "__", and bytes that are not UTF-8
# would not survive every one of them.
_ESCAPED = re.compile(r"[%.\\\x00-\x1f\x7f\udc80-\udcff]|^_(?=_)")
_FIELD = re.compile(r"[a-z0-9_-]+")


class Sample(NamedTuple):
    files: tuple[str, ...]  # the picture and then its companions, from the folder
    label: int | None

    @property
    def key(self) -> str:
        """urllib.parse.unquote gives the picture's path back."""
        path = os.fsencode(self.files[0]).decode("utf-8", "surrogateescape")
        return _ESCAPED.sub(lambda found: _escape(found[0]), path)


@dataclass(eq=False)
class Gathered:
    base: str  # ends in a slash
    classes: list[str]
    samples: list[Sample] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by path
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def lists_classes(self) -> bool:
        """An empty list keeps readers from taking the folders in the keys for classes."""
        return bool(self.classes) or any("/" in sample.files[0] for sample in self.samples)


def _escape(character: str) -> str:
    plain = {".": "%2E", "_": "%5F"}  # which `quote` never escapes
    return plain.get(character) or quote(character, errors="surrogateescape")


def gather(folder: str, labels: Labels | None) -> Gathered:
    """The pictures or videos, order and classes are those that `stoker.open` finds there."""
    base = os.path.join(os.path.realpath(folder), "")
    listing = list_folder(base, "", videos=False)
    videos = not len(listing.strings("paths")) and count_videos(listing.facts["ignored"]) > 0
    listing = list_folder(base, "", videos=True) if videos else listing
    pictures = strings.unpack(listing.strings("paths"))
    if not pictures:
        ignored = describe_ignored(listing.facts["ignored"])
        raise FileNotFoundError(f"{folder} holds no pictures or videos{ignored}")
    if labels == "folders" and not listing.facts["classes"]:
        raise ValueError(f"{folder} has no class folders to take labels from")
    found = Gathered(base, [] if labels == "files" else listing.facts["classes"])
    every = set(list_every_file(base))
    if labels == "files":
        loose = filter(is_video if videos else is_picture, every.difference(pictures))
        pictures = [*sorted(loose), *pictures]
    else:
        found.notes += notes_of_classes(folder, listing, videos)
    found.notes += notes_of_leftovers(folder, listing)
    others = sorted(every.difference(pictures))
    companions = _find_companions(pictures, others, found, labels)
    numbers = listing.arrays["labels"].tolist() if found.classes else [None] * len(pictures)
    found.samples = [
        Sample((picture, *companions[picture].values()), number)
        for picture, number in zip(pictures, numbers, strict=True)
    ]
    found.left_out |= dict.fromkeys(listing.facts["dangling"], "a link that leads nowhere")
    return found


def _find_companions(
    pictures: list[str], others: list[str], found: Gathered, labels: Labels | None
) -> dict[str, dict[str, str]]:
    """Each picture's, by suffix. Both a.txt and a.jpg.txt belong to a.jpg."""
    kind, is_kind = ("video", is_video) if is_video(pictures[0]) else ("picture", is_picture)
    named: dict[str, list[str]] = defaultdict(list)
    for picture in pictures if others else ():
        named[picture].append(picture)
        named[picture.rpartition(".")[0]].append(picture)
    companions: dict[str, dict[str, str]] = defaultdict(dict)
    # Of a.jpg.txt and a.txt, the one that names its picture in full comes first.
    for path in sorted(others, key=lambda path: not is_kind(path.rpartition(".")[0])):
        suffix = suffix_of(path)
        owners = named.get(path.rpartition(".")[0], []) if _FIELD.fullmatch(suffix) else []
        lacking = [owner for owner in owners if suffix not in companions[owner]]
        if is_kind(path):
            found.left_out[path] = f"a {kind} outside the class folders"
        elif not owners or is_shard(path):
            found.left_out[path] = f"no {kind} has its name"
        elif suffix == "cls" and found.classes:
            _check_labels_are_chosen(path, labels)
            found.left_out[path] = "the folders give the labels"
        elif not lacking:
            found.left_out[path] = f"its {kind} already has a file of this kind"
        else:
            for owner in lacking:
                companions[owner][suffix] = path
    return companions


def _check_labels_are_chosen(example: str, labels: Labels | None) -> None:
    if labels is None:
        raise ValueError(
            f"both the folders and files such as {example} could be the labels; choose with "
            "--labels folders or --labels files"
        )
