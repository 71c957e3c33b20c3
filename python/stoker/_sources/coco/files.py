"""Finds the image files that an annotation file names."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from stoker._files import Files, Strings
from stoker._sources import strings
from stoker._sources.names import shared_folder
from stoker._sources.patterns import refuse_remote

# So many names, spread over the file, are looked for.
_PROBES = 16


def leads_outside(name: str) -> bool:
    return name.startswith("/") or ".." in name.split("/")


def _usual_folders(path: str) -> list[str]:
    """Where COCO, Roboflow, CVAT, Label Studio and FiftyOne put the images."""
    here, name = os.path.split(os.path.abspath(path))
    stem = name.rpartition(".")[0]
    split = stem.rpartition("_")[2]
    inner = ("", "images", "data", stem, split, f"images/{stem}", f"images/{split}")
    bases = (here, os.path.dirname(here))
    return [os.path.join(base, folder) for base in bases for folder in inner]


def _given_folder(images: Any) -> str:
    if not isinstance(images, str | bytes | os.PathLike):
        raise TypeError(f"images must be the path of one folder, not {images!r:.80}")
    folder = os.fsdecode(images)
    refuse_remote(folder)
    folder = folder if os.path.exists(folder) else os.path.expanduser(folder)
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"images={folder!r} is not a folder")
    return folder


def _shortened(names: Strings) -> Iterator[Strings]:
    """Without the folders that the annotating machine had: first those that all names share, one
    at a time, and then all. Names that differ stay different, and none leads outside."""
    whole = unpacked = strings.unpack(names)
    for _ in range(shared_folder(whole).count("/")):
        unpacked = [name.partition("/")[2] for name in unpacked]
        if not any(map(leads_outside, unpacked)):
            yield strings.pack(unpacked)
    bare = [name.rpartition("/")[2] for name in whole]
    if bare != unpacked and len(set(bare)) == len(set(whole)) and ".." not in bare:
        yield strings.pack(bare)


def _holders(roots: list[str], names: Strings, probes: list[int], least: int) -> list[Files]:
    def count(root: str) -> int:
        return sum(os.path.isfile(root + names[sample]) for sample in probes)

    return [Files(root, names) for root in roots if count(root) >= least]


def find_files(path: str, images: object, names: Strings, outside: int | None) -> Files:
    """`outside` is a sample whose name leads outside any folder, if there is one."""
    folders = _usual_folders(path) if images is None else [_given_folder(images)]
    roots = list(dict.fromkeys(os.path.join(os.path.realpath(each), "") for each in folders))
    probes = np.linspace(0, len(names) - 1, min(len(names), _PROBES), dtype=int).tolist()
    probes += [] if outside is None else [outside]
    # A file that is missing fails when it is read. A guess must be borne out by more than one.
    least = 1 if images is not None else (len(probes) + 1) // 2
    found = _holders(roots, names, probes, least) if outside is None else []
    forms = _shortened(names)
    while not found and (shorter := next(forms, None)) is not None:
        found = _holders(roots, shorter, probes, len(probes))
    if len(found) > 1:
        raise ValueError(
            f"{path}: its images could be those in {found[0].root} or in {found[1].root}; name "
            "the folder with images="
        )
    if found:
        return found[0]
    for shorter in _shortened(names):
        for files in _holders(roots, shorter, probes, len(probes) // 2 + 1):
            missing = next(
                shorter[n] for n in probes if not os.path.isfile(files.root + shorter[n])
            )
            raise FileNotFoundError(
                f"{path}: its images seem to be those in {files.root}, but {missing!r} is not "
                "there; add it, or take it out of the file"
            )
    if outside is not None:
        raise ValueError(
            f"{path}: the file_name {names[outside]!r} leads outside the folder of images, which "
            "is never followed; pass images= a folder that holds every file"
        )
    place = "beside it or in COCO's layout" if images is None else f"in {roots[0]}"
    raise FileNotFoundError(
        f"{path}: its images, such as {names[0]!r}, are not {place}; pass their folder as images="
    )
