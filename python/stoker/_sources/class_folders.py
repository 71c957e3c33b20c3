"""Which of the nested folders in archives are the classes."""

from __future__ import annotations

import re
from collections import Counter

from stoker._sources.names import SPLIT_WORD

Folder = tuple[str, ...]

# The shape of a tree cannot tell cat/day1 from part0/cat; only the names can.
_WRAPPER = re.compile(
    rf"({SPLIT_WORD}|data(set)?|images)([-_ ]?(set|\d+))?"
    r"|(part|shard|chunk|batch|split|fold|archive)[-_ ]?\d+",
    re.IGNORECASE,
)


def find_classes(shards: list[set[Folder]], name: str, notes: list[str]) -> dict[Folder, Folder]:
    """For each folder of pictures in a class, the class's own folder."""
    # What remains of each folder once those that merely wrap the classes are taken off.
    rest = {folder: folder for shard in shards for folder in shard}
    while rest := {folder: left for folder, left in rest.items() if left}:
        if len(set(rest.values())) == 1:
            return {folder: folder for folder in rest}
        trees = [{rest[folder] for folder in shard if folder in rest} for shard in shards]
        wrappers = _find_wrappers(trees, name, notes)
        if not wrappers:
            break
        rest = {folder: left[1:] if left[0] in wrappers else left for folder, left in rest.items()}
    return {folder: folder[: len(folder) - len(left) + 1] for folder, left in rest.items()}


def _find_wrappers(trees: list[set[Folder]], name: str, notes: list[str]) -> set[str]:
    """The top folders that are not classes. In doubt they are classes, as they are on disk."""
    everywhere = set().union(*trees)
    tops = {folder[0] for folder in everywhere}
    if len(tops) == 1:
        return tops
    with_pictures = {folder[0] for folder in everywhere if len(folder) == 1}
    pairs = {folder[:2] for folder in everywhere if folder[0] not in with_pictures}
    named = {top for top, _ in pairs if _WRAPPER.fullmatch(top)}
    shard_tops = [{folder[0] for folder in tree} for tree in trees]
    alone = tops.difference(*(found for found in shard_tops if len(found) > 1))
    occurrences = Counter(inner for _, inner in pairs)
    recurring = len(occurrences) > 1 and max(occurrences.values()) > 1
    if with_pictures:
        # One shard has cat/, another has train/cat/.
        suspects = {top for top, inner in pairs if inner in with_pictures} & alone
        if suspects and suspects <= named:
            return suspects
    elif named == tops == alone:
        # Each shard has a top folder of its own: part0/cat/ and part1/dog/.
        return tops
    elif named == tops and recurring:
        notes.append(
            f"{name}: the folders {_some(tops)} have subfolders of the same names. Those "
            "subfolders were taken as the classes, and all their pictures as one dataset; make an "
            "archive of each folder to keep them apart"
        )
        return tops
    else:
        # cat/images/ and dog/images/ read only one way.
        suspects = tops if recurring or (alone == tops and len(occurrences) > 1) else set()
    if doubtful := suspects | named:
        inner = {inner for top, inner in pairs if top in doubtful}
        notes.append(
            f"{name}: the classes are the top folders ({_some(tops)}), as they would be on disk. "
            f"If their subfolders ({_some(inner)}) are meant, make the archives from inside, as "
            f"with tar -C {min(doubtful)}"
        )
    return set()


def _some(names: set[str]) -> str:
    return ", ".join(sorted(names)[:4])
