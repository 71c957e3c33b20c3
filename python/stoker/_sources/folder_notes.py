"""Warnings about a folder of pictures that was probably not meant as it is read."""

from __future__ import annotations

import os
import re

from stoker._sources.index import Index

_SPLIT = re.compile(r"(train(ing)?|val(id(ation)?)?|test(ing)?|dev|eval)([-_ ]?(set|\d+))?", re.I)
_IMAGES = re.compile(r"(jpeg)?(images?|imgs?)", re.I)
_MASKS = re.compile(r"masks?|labels?|annotations?|segmentations?(class)?", re.I)


def folder_notes(name: str, base: str, listing: Index, videos: bool) -> list[str]:
    facts = listing.facts
    kind, example = ("videos", "*.mp4") if videos else ("pictures", "*.jpg")
    notes = [f"the link {base}{path} leads nowhere and was ignored" for path in facts["dangling"]]
    if facts["loose"]:
        notes.append(
            f"{name}: {kind} outside the class folders are left out ({facts['loose']}), as in "
            f"torchvision; a pattern such as {example} opens those instead"
        )
    return notes + notes_of_leftovers(name, listing) + notes_of_classes(name, listing, videos)


def notes_of_classes(name: str, listing: Index, videos: bool) -> list[str]:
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


def _doubt_classes(name: str, classes: list[str]) -> list[str]:
    splits, images, masks = (
        [os.path.join(name, each) for each in classes if pattern.fullmatch(each)]
        for pattern in (_SPLIT, _IMAGES, _MASKS)
    )
    start = f"{name}: the classes are its subfolders ({', '.join(classes[:5])})"
    # "train" alone may be a vehicle, and "mask" a thing to wear.
    if len(splits) > 1:
        return [f"{start}; if those are splits, open one, such as {splits[0]}"]
    if images and masks:
        pair = {"image": images[0], "mask": masks[0]}
        return [f"{start}; to pair images with masks, open {pair}"]
    return []
