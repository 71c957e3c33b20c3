"""The benchmark's recipes and its census of transforms, read from where they are published."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from bench.job import BenchError

# Makes a library's version of one stage from a recipe's parameters.
Stages = Mapping[str, Callable[[Any], Any]]

# These see whole photos, whose sizes differ, so they cannot run on a batch.
SIZING_STAGES = frozenset(
    ("Resize", "RandomCrop224", "RandomResizedCrop", "Pad", "LongestMaxSize", "SmallestMaxSize")
)


class UnsupportedError(Exception):
    """A library has no operation for a stage."""


@dataclass(frozen=True)
class Recipe:
    name: str
    stages: list[str]
    parameters: dict[str, Any]
    common: bool = False

    def make(self, table: Stages) -> dict[str, Any]:
        """One library's stages, in order and by name."""
        if missing := [stage for stage in self.stages if stage not in table]:
            raise UnsupportedError(f"it has no {' or '.join(missing)}")
        given = SimpleNamespace(**self.parameters)
        return {stage: table[stage](given) for stage in self.stages}


def recipes(folder: Path) -> list[Recipe]:
    entries = json.loads(_read(folder / "recipes.json"))["recipes"]
    return [
        Recipe(entry["name"], entry["stages"], entry["parameters"], entry["common"])
        for entry in entries
    ]


def census(folder: Path) -> list[str]:
    return _read(folder / "coverage.txt").split()


def select(known: list[Recipe], names: list[str] | None) -> list[Recipe]:
    """The named recipes in the file's order; "common" names all that every path supports."""
    if names is None:
        return known
    choices = ["common", *(recipe.name for recipe in known)]
    if unknown := [name for name in names if name not in choices]:
        raise BenchError(f"no recipe is called {unknown[0]}; there are {', '.join(choices)}")
    return [each for each in known if each.name in names or (each.common and "common" in names)]


def fixed(value: float) -> tuple[float, float]:
    return value, value


def either_way(limit: float) -> tuple[float, float]:
    return -limit, limit


def from_one(limits: list[float]) -> tuple[float, float]:
    """Factors, from limits on their difference from 1."""
    return 1 + limits[0], 1 + limits[1]


def _read(path: Path) -> str:
    if not path.is_file():
        raise BenchError(f"{path} is missing; name the folder that holds it with --catalogue")
    return path.read_text()
