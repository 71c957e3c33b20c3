"""Pictures that the workers can read one at a time, so that they need no blocks."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterator

import numpy as np

from stoker._files import MEMBER, STAMP, Files, Members
from stoker._parallel import Job
from stoker._source import Indices
from stoker._sources import strings
from stoker._sources.folder import as_files
from stoker._sources.index import Index, cached
from stoker._sources.states import MODIFIED, SIZE
from stoker._sources.tables import formats, ipc, linked
from stoker._sources.tables.blocks import TableBlocks
from stoker._sources.tables.catalogue import Catalogue
from stoker._sources.tables.fields import TableField
from stoker._sources.tables.trees import Path

# If some name is refused, the others are read with their blocks, which must stay small.
_MOST_IN_A_BLOCK = 4096


def as_members(catalogue: Catalogue, path: Path, mapped: bool) -> Members | None:
    """For a binary leaf without nulls. None unless the files are local, uncompressed Arrow."""
    parts = map(catalogue.part, range(len(catalogue.rows)))
    if any(file.remote or place.get("compressed", True) for file, place in parts):
        return None
    key = catalogue.key("table members", path)
    arrays = cached(key, catalogue.is_current, lambda: _index_members(catalogue, path)).arrays
    if "members" not in arrays:
        return None
    files = catalogue.files
    stamps = np.array([(file.state[SIZE], file.state[MODIFIED]) for file in files], STAMP)
    counts = np.bincount(catalogue.file_numbers, catalogue.rows, len(files)).astype(np.uint64)
    ends = counts.cumsum(), arrays["sample_ends"]
    paths = strings.pack(file.path for file in files)
    return Members(paths, stamps, *ends, arrays["members"].view(MEMBER), (0,), mapped)


def _index_members(catalogue: Catalogue, path: Path) -> Index:
    def members_of(number: int) -> Indices | None:
        job.advance(1)
        file, place = catalogue.part(number)
        with file.open(job.stop) as reader, formats.explaining_damage(file):
            edges = ipc.edges_of(reader, place, path)
        return None if edges is None else np.stack([edges[:-1], np.diff(edges)], axis=1)

    with Job("Indexing", len(catalogue.rows), " batches") as job:
        found = job.map(members_of, range(len(catalogue.rows)))
    usable = [each for each in found if each is not None]
    if len(usable) < len(found):
        return Index({}, {"states": catalogue.states})
    members = np.concatenate(usable)
    ends = np.arange(1, len(members) + 1, dtype=np.uint64)
    return Index({}, {"states": catalogue.states, "members": members.ravel(), "sample_ends": ends})


def as_named_files(
    blocks: TableBlocks, names: TableField, locate: Callable[[int], str]
) -> Files | None:
    """For a column in which no row has bytes. None if some name is refused."""
    paths: list[str] = []
    refusal = None
    for sample, outcome in enumerate(_resolve_all(blocks, names)):
        if isinstance(outcome, str):
            paths.append(outcome)
        elif refusal is None:
            refusal = f"column {names.path[-2]!r} in {locate(sample)}: {outcome}"
    if refusal is None:
        return as_files(paths)
    if min(len(paths), blocks.counts.max()) > _MOST_IN_A_BLOCK:
        raise ValueError(refusal)
    return None


def _resolve_all(blocks: TableBlocks, names: TableField) -> Iterator[str | Exception]:
    stop = threading.Event()
    for folders, some in itertools.groupby(range(len(blocks.ends)), blocks.folders):
        allowed = linked.Folders(folders)
        for block in some:
            for name in blocks.file_names(block, names, stop):
                try:
                    yield allowed.resolve(name)
                except linked.RefusedPathError as reason:
                    yield reason
