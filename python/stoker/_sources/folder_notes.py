"""Warnings about a folder of pictures that was probably not meant as it is read."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Sequence

from stoker._sources.index import Index
from stoker._sources.names import SPLIT_WORD

_SPLIT = re.compile(rf"({SPLIT_WORD})([-_ ]?(set|\d+))?", re.I)
_SPLIT_IN_A_NAME = re.compile(rf"(?<![a-z])(?i:{SPLIT_WORD})(?![a-z])")
_CONTAINER = re.compile(r"(.*[-_ ])?(jpeg)?(images|imgs)|image|img|jpe?g|png|data(set)?", re.I)
_IMAGES = re.compile(r"(jpeg)?(images?|imgs?)", re.I)
_MASKS = re.compile(r"masks?|labels?|annotations?|segmentations?(class)?", re.I)
_LISTED_LABELS = 'Labels from a file go in a dict, as in {"image": paths, "label": labels}'


def folder_notes(name: str, base: str, listing: Index, videos: bool) -> list[str]:
    facts = listing.facts
    kind, example = ("videos", "*.mp4") if videos else ("pictures", "*.jpg")
    notes = [f"the link {base}{path} leads nowhere and was ignored" for path in facts["dangling"]]
    if facts["loose"]:
        notes.append(
            f"{name}: {kind} outside the class folders are left out ({facts['loose']}), as in "
            f"torchvision; a pattern such as {example} opens those instead"
        )
    return notes + notes_of_leftovers(name, listing) + _notes_of_folders(name, listing, videos)


def notes_of_classes(name: str, listing: Index, videos: bool) -> list[str]:
    """For a folder that is the whole dataset."""
    return _notes_of_folders(name, listing, videos) + notes_of_one_class(name, [listing])


def notes_of_one_class(name: str, listings: Sequence[Index]) -> list[str]:
    """For all the folders of a dataset together."""
    classes = {each for listing in listings for each in listing.facts["classes"]}
    if len(classes) != 1 or not all(listing.facts["classes"] for listing in listings):
        return []
    (only,) = classes
    paths = listings[0].strings("paths")
    # The paths are sorted by folder, so those directly in the class come first.
    first, last = os.path.dirname(paths[0]), os.path.dirname(paths[len(paths) - 1])
    if len(listings) == 1 and first not in (only, last):
        advice = "if the folders inside it are the classes, open it instead"
    elif _names_no_class(only):
        advice = f"if that is no class, open it or the folder of the classes. {_LISTED_LABELS}"
    else:
        return []
    return [f"{name}: every label is 0, because the only subfolder is {only}; {advice}"]


def notes_of_archived_classes(shard: str, classes: Sequence[str]) -> list[str]:
    if len(classes) == 1 and _names_no_class(classes[0]):
        effect = "every label is 0"
    elif _splits_among(classes):
        effect = "if those are splits, make an archive of each"
    elif any(map(_IMAGES.fullmatch, classes)) and any(map(_MASKS.fullmatch, classes)):
        effect = "to pair images with masks, unpack it and open a dict of the two folders"
    else:
        return []
    return [
        f"{shard}: the classes are its folders ({', '.join(classes[:5])}); {effect}. Pass "
        'layout="folders" if this is right'
    ]


def _notes_of_folders(name: str, listing: Index, videos: bool) -> list[str]:
    notes = _doubt_classes(name, listing.facts["classes"])
    if empty := ", ".join(listing.facts["empty"][:5]):
        kind = "videos" if videos else "pictures"
        return [f"{name}: folders without {kind} still have a class number: {empty}", *notes]
    return notes


def notes_of_leftovers(name: str, listing: Index) -> list[str]:
    if not (leftovers := listing.facts.get("leftovers")):
        return []
    return [
        f"{name}: a phone's hidden files ({' and '.join(leftovers)}) are among the samples, as in "
        "torchvision; remove them, since they are deleted or small copies"
    ]


def _names_no_class(folder: str) -> bool:
    return bool(_CONTAINER.fullmatch(folder) or _SPLIT.fullmatch(folder))


def _splits_among(classes: Sequence[str]) -> list[str]:
    """Several or none: "train" alone may be a vehicle, and so is bullet_train beside test_tube."""
    alike = defaultdict(list)
    for each in classes:
        alike["/" if _SPLIT.fullmatch(each) else _SPLIT_IN_A_NAME.sub("/", each)].append(each)
    return next((names for names in alike.values() if len(names) > 1), [])


def _doubt_classes(name: str, classes: list[str]) -> list[str]:
    images, masks = (
        [os.path.join(name, each) for each in classes if pattern.fullmatch(each)]
        for pattern in (_IMAGES, _MASKS)
    )
    start = f"{name}: the classes are its subfolders ({', '.join(classes[:5])})"
    if splits := _splits_among(classes):
        return [f"{start}; if those are splits, open one, such as {os.path.join(name, splits[0])}"]
    # "mask" alone may be a thing to wear.
    if images and masks:
        pair = {"image": images[0], "mask": masks[0]}
        return [f"{start}; to pair images with masks, open {pair}"]
    return []
