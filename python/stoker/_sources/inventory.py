"""Sorts matched paths into shards, tables, Zarr, pictures and folders of pictures."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from stoker._sources import strings
from stoker._sources.folder_notes import folder_notes, notes_of_one_class
from stoker._sources.index import Index
from stoker._sources.names import (
    INDEX_FOLDER,
    ZARR_FILES,
    count_videos,
    describe_ignored,
    is_picture,
    is_shard,
    is_table,
    is_video,
    shared_folder,
    suffix_of,
)
from stoker._sources.patterns import Match
from stoker._sources.places import Place
from stoker._sources.tables.choosing import (
    Group,
    are_numbered,
    illustrates_tables,
    notes_of_ignoring,
    tables_in,
)
from stoker._zarr.metadata import Node


@dataclass(eq=False)
class Inventory:
    """Exactly one of the five lists ends up filled."""

    place: Place
    base: str  # where the folders' paths start
    videos: bool  # whether those are what is called pictures here
    shards: list[str] = field(default_factory=list)
    pictures: list[str] = field(default_factory=list)
    folders: list[Index] = field(default_factory=list)
    tables: list[Group] = field(default_factory=list)
    zarr: list[Node] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)


class _OnlyVideosError(FileNotFoundError):
    pass


def take_inventory(matches: Sequence[Match], place: Place, videos: bool = False) -> Inventory:
    """Videos take the place of pictures if they are asked for, or if there is nothing else."""
    try:
        return _take(matches, place, videos)
    except _OnlyVideosError:
        pass
    return _take(matches, place, videos=True)


def _take(matches: Sequence[Match], place: Place, videos: bool) -> Inventory:
    # A shell's wildcard also matches a stored index.
    matches = [each for each in matches if not _is_stored_index(each.path)] or matches
    folders = {path: place.real_folder(path) for path, _ in matches if place.is_folder(path)}
    _refuse_nesting(folders)
    found = Inventory(place, shared_folder(list(folders.values())), videos)
    wanted = is_video if videos else is_picture
    # A wildcard also matches what lies beside the data, such as img2dataset's statistics.
    named_data = any(path in folders or _is_data(path) or wanted(path) for path, _ in matches)
    for path, wildcard in matches:
        if path in folders and (node := place.zarr_node(path)):
            found.zarr.append(node)
        elif path in folders:
            _add_folder(found, path, folders[path], wildcard)
        elif is_table(path):
            found.tables.append(Group([path], None, wildcard))
        elif wanted(path):
            found.pictures.append(path)
        elif wildcard and named_data and not is_shard(path):
            found.ignored[suffix_of(path)] += 1
        elif is_video(path):
            raise _OnlyVideosError
        else:
            _add_shard(found, path)
    kinds: dict[str, Sequence[object]] = {
        "shards": found.shards,
        "pictures": found.pictures,
        "picture folders": found.folders,
        "Zarr data": found.zarr,
    }
    if any(kinds.values()):
        _ignore_matched_tables(found)
    present = [kind for kind, items in {**kinds, "tables": found.tables}.items() if items]
    if not present:
        _refuse_empty(matches[0].path, found.ignored, videos)
    if present == ["tables"] and not videos and _describe_videos(found):
        raise _OnlyVideosError
    _note_videos(found, matches[0].path)
    found.notes += notes_of_one_class(matches[0].wildcard or matches[0].path, found.folders)
    if len(present) > 1:
        raise ValueError(f"the paths hold both {' and '.join(present)}; open one kind at a time")
    return found


def _is_data(path: str) -> bool:
    return is_shard(path) or is_table(path) or is_video(path)


def _ignore_matched_tables(found: Inventory) -> None:
    matched = (path for group in found.tables if group.wildcard for path in group.paths)
    found.ignored.update(map(suffix_of, matched))
    found.tables = [group for group in found.tables if not group.wildcard]


def _describe_videos(found: Inventory) -> bool:
    """Whether the tables merely lie beside videos, as a metadata.parquet does."""
    tables = [path for group in found.tables for path in group.paths]
    return count_videos(found.ignored) > len(tables) and not are_numbered(tables)


def _note_videos(found: Inventory, name: str) -> None:
    videos = count_videos(found.ignored)
    pictures = len(found.pictures) + sum(len(each.strings("paths")) for each in found.folders)
    if videos > pictures > 0:
        found.notes.append(
            f"{name} holds more videos ({videos}) than pictures ({pictures}), and only the "
            'pictures were opened; layout="videos" opens the videos'
        )


def _is_stored_index(path: str) -> bool:
    *_, folder, name = f"/{path.rstrip('/')}".split("/")
    return name == INDEX_FOLDER or (folder == INDEX_FOLDER and not is_shard(name))


def _refuse_nesting(folders: dict[str, str]) -> None:
    for outer, inner in pairwise(sorted(set(folders.values()))):
        if inner.startswith(outer):
            raise ValueError(f"{inner} is inside {outer}, so its files would be taken twice")


def _refuse_empty(path: str, ignored: Counter[str], videos: bool) -> None:
    if not videos and count_videos(ignored):
        raise _OnlyVideosError
    if ignored.keys() & {"zarr", "zarray", "zgroup"}:
        raise FileNotFoundError(
            f"{path} has Zarr data further down, but is no Zarr group; open the folder that has "
            "the zarr.json, .zgroup or .zarray"
        )
    kind = "videos" if videos else "pictures"
    raise FileNotFoundError(f"{path} holds no {kind} or tar shards{describe_ignored(ignored)}")


def _add_shard(found: Inventory, path: str) -> None:
    if os.path.basename(path) in ZARR_FILES:
        raise ValueError(f"{path}: Zarr data is opened by its folder")
    if path.lower().endswith(".zarr.zip"):
        raise ValueError(f"{path}: zipped Zarr data is not read; unzip it, and open the folder")
    if suffix_of(path) == "json":
        raise ValueError(f"{path}: a COCO file is opened alone and by its whole name")
    if not found.place.is_file(path):
        raise FileNotFoundError(f"{path} is a broken link, a pipe or a device, not a file")
    found.shards.append(path)


def _add_folder(found: Inventory, name: str, path: str, wildcard: str) -> None:
    top = path[len(found.base) :]
    listing = found.place.list_folder(found.base, top, found.videos)
    ignored = Counter(listing.facts["ignored"])
    pictures = listing.strings("paths")
    shards = [os.path.join(name, shard[len(top) :]) for shard in listing.facts["shards"]]
    tables = tables_in(name, top, listing)
    if shards and pictures:
        found.notes.append(
            f"{name} holds both tar shards ({len(shards)}) and pictures ({len(pictures)}), and "
            f"only the {'shards' if len(shards) >= len(pictures) else 'pictures'} were opened; a "
            "pattern such as *.tar or *.jpg opens either"
        )
    if shards and len(shards) >= len(pictures):
        _add_folder_shards(found, name, shards)
        ignored.update(map(suffix_of, strings.unpack(pictures)))
    elif tables and (not pictures or illustrates_tables(name, top, listing)):
        found.tables.append(Group(tables, name, wildcard, listing.facts["delta_log"]))
        ignored.subtract(map(suffix_of, tables))
        ignored.update(map(suffix_of, [*strings.unpack(pictures), *shards]))
    elif pictures:
        found.folders.append(listing)
        found.notes += folder_notes(name, found.base, listing, found.videos)
        found.notes += notes_of_ignoring(name, tables)
        ignored.update(map(suffix_of, shards))
    elif not wildcard:
        _refuse_empty(name, ignored, found.videos)
    found.ignored += ignored


def _add_folder_shards(found: Inventory, name: str, shards: list[str]) -> None:
    # Subfolders of shards are usually splits, which must not be mixed by accident.
    places = sorted({os.path.dirname(shard) for shard in shards})
    if len(places) > 1:
        raise ValueError(
            f"there are shards in {places[0]} and in {places[1]}; open one folder, or all of them "
            f"as {os.path.join(name, '**', '*.' + suffix_of(shards[0]))}"
        )
    for shard in shards:
        _add_shard(found, shard)
