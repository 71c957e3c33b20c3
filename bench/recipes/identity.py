"""What a path's cells depend on. Each path has its own hash, so one can change without the rest."""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import platform
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bench.recipes.catalogue import Recipe
from bench.recipes.cell import Settings
from bench.recipes.paths import PACKAGES, PATHS
from bench.sources import Photo

BENCH = Path(__file__).resolve().parent.parent
# The code that takes part in a measurement. What only reports is left out.
HARNESS = (
    "job.py",
    "memory.py",
    "nursery.py",
    "prepare.py",
    "timing.py",
    "recipes/catalogue.py",
    "recipes/cell.py",
    "recipes/gpu.py",
)
SHARED_BY_PEERS = ("recipes/pipelines/data_loader.py", "recipes/pipelines/geometry.py")
VARIABLES = {"stoker": ("STOKER_SIMD", "STOKER_JPEG", "STOKER_CACHE_SIZE")}


def inputs(photos: list[Photo], recipes: list[Recipe]) -> dict[str, str]:
    return {
        "photos": digest(photo.read() for photo in photos),
        "recipes": hash_of([asdict(recipe) for recipe in recipes]),
    }


def describe(path: str, settings: Settings, given: dict[str, str]) -> dict[str, Any]:
    library = PATHS[path].library
    packages = ("numpy", "torch", *PACKAGES[library])
    return {
        "path": path,
        "inputs": given,
        "settings": asdict(settings),
        "versions": {"python": platform.python_version()}
        | {package: _version(package) for package in packages},
        "variables": {name: os.environ.get(name) for name in VARIABLES.get(library, ())},
        "code": digest(file.read_bytes() for file in code_files(library)),
    }


def code_files(library: str) -> list[Path]:
    files = [BENCH / name for name in (*HARNESS, f"recipes/pipelines/{library}.py")]
    if library != "stoker":
        return files + [BENCH / name for name in SHARED_BY_PEERS]
    package = importlib.util.find_spec("stoker")
    if package is None or package.origin is None:
        return files
    found = Path(package.origin).parent.rglob("*")
    return files + sorted(file for file in found if file.suffix in (".py", ".so"))


def hash_of(description: Any) -> str:
    return digest([json.dumps(description, sort_keys=True).encode()])


def digest(parts: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(len(part).to_bytes(8))
        total.update(part)
    return total.hexdigest()[:16]


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "absent"
