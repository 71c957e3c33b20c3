"""Cells on disk: a JSON file for each path, recipe and seed, written once."""

import json
import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.job import BenchError
from bench.recipes import identity

Record = dict[str, Any]


class Store:
    """The cells under `root` that have the given identities, one for each path."""

    def __init__(self, root: Path, identities: dict[str, dict[str, Any]]) -> None:
        self._identities = identities
        self._folders = {
            path: root / f"{path}-{identity.hash_of(described)}"
            for path, described in identities.items()
        }

    def has(self, path: str, recipe: str, seed: int) -> bool:
        return self._file(path, recipe, seed).exists()

    def add(self, record: Record) -> None:
        """A cell appears whole or not at all. One that exists raises FileExistsError."""
        target = self._file(record["path"], record["recipe"], record["seed"])
        target.parent.mkdir(parents=True, exist_ok=True)
        whole = record | {"identity": self._identities[record["path"]]}
        with tempfile.NamedTemporaryFile("w", dir=target.parent, suffix=".draft") as draft:
            json.dump(whole, draft, indent=1)
            draft.flush()
            os.fsync(draft.fileno())
            os.chmod(draft.name, 0o444)
            os.link(draft.name, target)

    def records(self) -> list[Record]:
        files = (file for folder in self._folders.values() for file in folder.glob("*.json"))
        return [_read(file) for file in sorted(files)]

    def _file(self, path: str, recipe: str, seed: int) -> Path:
        return self._folders[path] / f"{recipe}-{seed}.json"


def require_one_machine(machines: Iterable[dict[str, Any]]) -> None:
    distinct = sorted({json.dumps(machine, sort_keys=True) for machine in machines})
    if len(distinct) > 1:
        raise BenchError(
            f"rates from different machines cannot be compared: {' and '.join(distinct)}. "
            "Give each machine its own --cells folder."
        )


def _read(file: Path) -> Record:
    try:
        return dict(json.loads(file.read_text()))
    except ValueError as error:
        raise BenchError(f"{file} is damaged; delete it to have it measured again") from error
