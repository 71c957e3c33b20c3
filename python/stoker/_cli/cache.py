"""Shows what the cache holds, by kind, or clears it.

Only Stoker's own files are touched. Clearing is safe while jobs run, which then lose only time.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from stoker import _cache
from stoker._cli.report import CommandError, Report
from stoker._cli.text import counted, in_bytes, table

EXAMPLES = """\
  stoker cache
  stoker cache clear
  stoker cache clear --kind data
"""

KINDS = {
    "claim": "marks of remote data that a process is indexing",
    "data": "copies of remote data",
    "entries": "entry points of JPEGs",
    "index": "indexes of datasets",
    "unpacked": "unpacked copies of compressed shards",
}


class _File(NamedTuple):
    kind: str
    path: str
    size: int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("action", nargs="?", choices=("show", "clear"), default="show", help="default: show")
    add("--kind", action="append", help=f"only this kind: {', '.join(KINDS)}; may be repeated")


def _own_files(folder: str) -> Iterator[_File]:
    with suppress(FileNotFoundError), os.scandir(folder) as files:
        for file in files:
            own = _cache._OWN_NAME.fullmatch(file.name)
            if own and file.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    yield _File(own["kind"], file.path, file.stat().st_blocks * _cache._DISK_BLOCK)


def _by_kind(files: list[_File]) -> dict[str, dict[str, int]]:
    kinds: dict[str, dict[str, int]] = {}
    for file in sorted(files):
        totals = kinds.setdefault(file.kind, {"files": 0, "bytes": 0})
        totals["files"] += 1
        totals["bytes"] += file.size
    return kinds


def run(arguments: argparse.Namespace) -> Report:
    folder, capacity = _cache.folder(), _cache.capacity()
    files = list(_own_files(folder))
    if arguments.kind:
        known = sorted({*KINDS, *(file.kind for file in files)})
        if unknown := [kind for kind in arguments.kind if kind not in known]:
            raise CommandError(f"--kind must be one of {', '.join(known)}, not {unknown[0]!r}")
        files = [file for file in files if file.kind in arguments.kind]
    clearing = arguments.action == "clear"
    for file in files if clearing else ():
        with suppress(FileNotFoundError):
            os.unlink(file.path)
    document = {
        "folder": folder,
        "capacity": capacity,
        "cleared": clearing,
        "files": len(files),
        "bytes": sum(file.size for file in files),
        "kinds": _by_kind(files),
    }
    return Report(document, list(_lines(document)))


def _lines(document: dict[str, Any]) -> Iterator[str]:
    amount = f"{counted(document['files'], 'file')}, {in_bytes(document['bytes'])}"
    if document["cleared"]:
        yield f"{document['folder']}: deleted {amount}"
    else:
        yield f"{document['folder']}: {amount} of {in_bytes(document['capacity'])}"
    rows = (
        [kind, counted(totals["files"], "file"), in_bytes(totals["bytes"]), KINDS.get(kind, "")]
        for kind, totals in document["kinds"].items()
    )
    yield from table(rows, "  ")
