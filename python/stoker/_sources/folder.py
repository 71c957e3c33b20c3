"""Picture or video files as a source: folders of them, or a list."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from stoker._files import Files
from stoker._source import Column, Indices, Source
from stoker._sources import strings
from stoker._sources.index import Index, fingerprint
from stoker._sources.names import count_videos, is_video, shared_folder

_SIDECARS = {"txt", "json", "npy", "cls"}


class PictureSource(Source):
    def __init__(
        self,
        files: Files,
        identity: str,
        ignored: Counter[str],
        classes: Sequence[str] = (),
        labels: Indices | None = None,
    ) -> None:
        self._files = files
        self.size = len(files.paths)
        videos = is_video(files.paths[0])
        self.columns = (
            {"video": Column("bytes", files)} if videos else {"image": Column("image", files)}
        )
        self.absent: dict[str, str] = {}
        if not videos and count_videos(ignored):
            self.absent["video"] = 'the pictures were opened; layout="videos" opens the videos'
        for suffix in ignored.keys() & _SIDECARS:
            self.absent[suffix] = (
                "files beside the pictures are read as columns that are paired by name, as in "
                f'stoker.open({{"image": "photos", "{suffix}": "photos/**/*.{suffix}"}})'
            )
        if labels is None:
            self.absent["label"] = "labels come from opening a folder of class folders"
        else:
            self.columns = {**self.columns, "label": Column("array", labels)}
        self.default_fields = tuple(self.columns)
        self.classes = tuple(classes) or None
        self.ignored = dict(ignored)
        self.fingerprint = identity

    def keys(self, samples: Indices) -> list[str]:
        return [self._files.paths[sample] for sample in samples.tolist()]

    def locate(self, sample: int) -> str:
        return self._files.root + self._files.paths[sample]


def as_files(paths: Sequence[str]) -> Files:
    """Fixes the paths against later changes of directory, and stores what they share once."""
    here = os.path.join(os.getcwd(), "")
    whole = [path if path.startswith("/") else here + path for path in paths]
    root = shared_folder(whole)
    return Files(root, strings.pack(path[len(root) :] for path in whole))


def from_files(files: Files, ignored: Counter[str]) -> PictureSource:
    return PictureSource(files, fingerprint(None, [files.paths.text, files.paths.ends]), ignored)


def from_folders(files: Files, listings: Sequence[Index], ignored: Counter[str]) -> PictureSource:
    """Several folders share their classes by name; labels need classes in all of them."""
    identity = fingerprint([listing.facts["fingerprint"] for listing in listings], [])
    if not all(listing.facts["classes"] for listing in listings):
        return PictureSource(files, identity, ignored)
    if len(listings) == 1:
        only = listings[0]
        return PictureSource(files, identity, ignored, only.facts["classes"], only.arrays["labels"])
    classes = sorted({name for listing in listings for name in listing.facts["classes"]})
    numbers = {name: number for number, name in enumerate(classes)}
    labels = [
        np.array([numbers[name] for name in one.facts["classes"]], np.int64)[one.arrays["labels"]]
        for one in listings
    ]
    return PictureSource(files, identity, ignored, classes, np.concatenate(labels))
