"""Pictures that a row only names. A name never reaches a file outside the dataset."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence

from stoker import _core
from stoker._blocks import Cells, Spans

# What such a picture is taken to fill in memory.
USUAL_BYTES = 256 << 10

_NAME_A_FOLDER = "if the pictures are in a folder that you trust, pass that as images="


class RefusedPathError(ValueError):
    """Says why a name leads to no picture."""


class Folders:
    """Where names are looked for, in this order. Use one briefly, as it remembers links."""

    def __init__(self, folders: Sequence[str]) -> None:
        self._folders = list(dict.fromkeys(folders))
        self._real = functools.cache(os.path.realpath)
        real = [self._real(folder) for folder in self._folders]
        self._allowed = tuple(os.path.join(each, "") for each in (*real, *_blobs_beside(real)))

    def resolve(self, name: str | None) -> str:
        """The real path of a file."""
        if not name:
            raise RefusedPathError("it is null")
        if "://" in name or "\0" in name:
            # The name is left out, since a URL may hold a secret.
            raise RefusedPathError("it has no bytes, and its path is a URL or is not valid")
        paths = [self._follow(os.path.join(folder, name)) for folder in self._folders]
        inside = [path for path in paths if path.startswith(self._allowed)]
        if not inside:
            raise RefusedPathError(
                f"it has no bytes, and its path {name!r} leads outside the dataset; "
                f"{_NAME_A_FOLDER}"
            )
        if found := next(filter(os.path.isfile, inside), None):
            return found
        raise RefusedPathError(
            f"it has no bytes, and there is no file {inside[0]}; {_NAME_A_FOLDER}"
        )

    def _follow(self, path: str) -> str:
        folder, name = os.path.split(path)
        path = os.path.join(self._real(folder), name)
        return os.path.realpath(path) if os.path.islink(path) else os.path.normpath(path)


def _blobs_beside(folders: Sequence[str]) -> list[str]:
    """The files of a snapshot in Hugging Face's cache are links to its repository's blobs."""
    repositories = (folder.rpartition("/snapshots/")[0] for folder in folders)
    own = (each for each in repositories if os.path.basename(each).startswith("datasets--"))
    return [os.path.join(each, "blobs") for each in own]


def fill_in(cells: Cells, names: Sequence[str | None], folders: Folders) -> Cells:
    """Reads the files of the rows that have no bytes."""
    assert isinstance(cells.values, Spans)
    spans, failures = cells.values, {}
    buffers, starts, sizes = spans.buffers.copy(), spans.starts.copy(), spans.sizes.copy()
    for row in cells.failures:
        try:
            data = _read(folders.resolve(names[row]))
        except RefusedPathError as reason:
            failures[row] = str(reason)
        else:
            buffers[row], starts[row], sizes[row] = memoryview(data), 0, len(data)
    return Cells(Spans(buffers, starts, sizes), failures)


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _core.MAX_BYTES:
            raise RefusedPathError(f"{path} has more than the limit of {_core.MAX_BYTES} bytes")
        return file.read()
