"""Which of the data's fields a loader's `clip` is for."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from stoker._source import Column, Source
from stoker._sources.folder import as_files
from stoker._sources.names import names_a_video
from stoker._sources.patterns import refuse_remote
from stoker._storage import Mapped, Values


def require_pyav() -> None:
    try:
        import stoker._video.reader  # noqa: F401
    except ModuleNotFoundError as error:
        raise ImportError("video needs PyAV (Stoker's `video` extra): pip install av") from error


def video_names(source: Source) -> list[str]:
    """The fields that hold videos' files, with "video" first."""
    names = (name for name, each in source.columns.items() if each.kind == "bytes")
    return sorted(filter(names_a_video, names), key=lambda name: name != "video")


def default_fields(source: Source) -> tuple[str, ...]:
    """The video comes once, under the name that it has whatever its format."""
    if (video := source.columns.get("video")) is None:
        return source.default_fields
    names = (name for name in source.default_fields if not names_a_video(name))
    return "video", *(name for name in names if source.columns.get(name) is not video)


def find_video(source: Source, asked: Sequence[str]) -> Column:
    videos = {source.columns[name]: name for name in asked if names_a_video(name)}
    if len(videos) > 1:
        raise ValueError(
            f"clip= could be for {' or for '.join(map(repr, videos.values()))}; ask for one of "
            "them in fields="
        )
    if not videos:
        reason = source.absent.get("video") or (
            f'none of the fields {", ".join(map(repr, asked))} is named "video" or ends in a '
            "video's extension"
        )
        raise ValueError(f"clip= needs a video, but {reason}")
    return next(iter(videos))


def as_frames(name: str, column: Column) -> Column:
    """The column as the core is to read it. To the rest of the package it holds bytes."""
    storage = column.storage
    kinds = set(map(type, storage.values)) if isinstance(storage, Values) else set()
    if isinstance(storage, Values) and all(issubclass(kind, str) for kind in kinds):
        refuse_remote(storage.values[0])
        if not os.path.exists(first := storage.values[0]):
            raise FileNotFoundError(f"{first}, the first path in column {name!r}, does not exist")
        return Column("image", as_files(storage.values))
    if column.kind == "bytes" or kinds == {bytes} or isinstance(storage, Mapped):
        return replace(column, kind="image")
    raise ValueError(
        f"clip= needs a video in every sample of {name!r}: a file's bytes, in a dict of columns "
        "also its path, and in a table also a struct<bytes, path>"
    )
