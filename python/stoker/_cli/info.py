"""Shows what this installation can do: its version, SIMD level, codecs, GPU support and extras."""

from __future__ import annotations

import argparse
import ctypes
import os
import platform
from collections.abc import Callable, Iterator
from importlib import metadata
from typing import Any

from stoker import _core
from stoker._cli.report import Report
from stoker._cli.text import counted, table
from stoker._cpus import available_cpus
from stoker._cuda import card
from stoker._engine import Engine, one_item
from stoker._fields import Field
from stoker._recipe import Recipe
from stoker._source import Column
from stoker._storage import Values

EXAMPLES = """\
  stoker info
  stoker info --json | jq .simd
"""

EXTRAS = {
    "arrow": ("pyarrow",),
    "store": ("numcodecs",),
    "video": ("av",),
    "cloud": ("obstore", "boto3"),
    "heif": ("pillow-heif",),
    "bfloat16": ("ml_dtypes",),
    "nvjpeg": ("cuda-pathfinder", "nvidia-nvjpeg"),
}
_LIBRARIES = ("numpy", "pillow", "torch", "torchvision", "jax", "tensorflow")
_ONE_PIXEL_WEBP = b"RIFF\x1a\0\0\0WEBPVP8L\x0e\0\0\0/\0\0\0\0\x07\x10\x11\xfd\x0fDD\xff\x03"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _webp_decoder() -> str | None:
    """A build without libwebp calls Python for it."""
    field = Field("image", Column("image", Values([_ONE_PIXEL_WEBP])), Recipe())
    engine = Engine([field], lambda *which: "a WebP")
    try:
        engine.load_one(one_item())
    except ImportError:
        return None
    return "Pillow" if engine.stats()["worker_seconds"]["python"] else "native"


def _codecs() -> dict[str, str | None]:
    from PIL import features

    forced = os.environ.get("STOKER_JPEG") == "libjpeg"
    return {
        "JPEG": "libjpeg-turbo" if forced else "native",
        **dict.fromkeys(("PNG", "GIF", "BMP"), "native"),
        "WebP": _webp_decoder(),
        **dict.fromkeys(("TIFF", "PPM", "TGA", "QOI"), "Pillow"),
        "AVIF": "Pillow" if features.check("avif") else None,
        "JPEG 2000": "Pillow" if features.check("jpg_2000") else None,
        "HEIC": version_of("pillow-heif") and "pillow-heif",
    }


def _obstacle(*steps: Callable[[], object]) -> str | None:
    """What the first step that fails has to say."""
    try:
        for step in steps:
            step()
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        return str(error)
    return None


def _find_driver() -> None:
    """Without one, there is no need to wait for torch to be imported."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise OSError("there is no NVIDIA driver (libcuda.so.1)") from None


def _gpu() -> dict[str, Any]:
    without_cuda = _obstacle(lambda: _core.check_cuda(False))
    without_nvjpeg = _obstacle(lambda: _core.check_cuda(True))
    for_batches = without_cuda or _obstacle(_find_driver, card.count_cards)
    return {
        "built_with_cuda": not without_cuda,
        "built_with_nvjpeg": not without_nvjpeg,
        "devices": 0 if for_batches else card.count_cards(),
        "batches_obstacle": for_batches,
        "decoding_obstacle": for_batches or without_nvjpeg or _obstacle(card.find_nvjpeg),
    }


def run(arguments: argparse.Namespace) -> Report:
    document = {
        "version": version_of("stoker"),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "cpus": available_cpus(),
        "simd": _core.simd_level(),
        "codecs": _codecs(),
        "gpu": _gpu(),
        "extras": {name: all(map(version_of, packages)) for name, packages in EXTRAS.items()},
        "libraries": {name: version for name in _LIBRARIES if (version := version_of(name))},
    }
    return Report(document, table(_rows(document)))


def _grouped(title: str, groups: dict[str, Any]) -> Iterator[list[str]]:
    for group in dict.fromkeys(groups.values()):
        names = ", ".join(name for name in groups if groups[name] == group)
        yield [title, f"{group or 'missing'}: {names}"]
        title = ""


def _rows(document: dict[str, Any]) -> Iterator[list[str]]:
    gpu = document["gpu"]
    yield ["stoker", document["version"] or "not installed, and run from its source"]
    yield ["system", f"{document['system']}, Python {document['python']}"]
    yield ["CPUs", str(document["cpus"])]
    yield ["SIMD", document["simd"]]
    yield from _grouped("codecs", document["codecs"])
    built = [name for name in ("CUDA", "nvJPEG") if gpu[f"built_with_{name.lower()}"]]
    yield ["GPU", f"built with {' and '.join(built)}" if built else "built without CUDA"]
    for use in ("batches", "decoding"):
        obstacle = gpu[f"{use}_obstacle"]
        state = f"no, {obstacle}" if obstacle else f"yes, on {counted(gpu['devices'], 'GPU')}"
        yield ["", f"{use}: {state}"]
    extras = {name: present and "installed" for name, present in document["extras"].items()}
    yield from _grouped("extras", extras)
    yield ["libraries", ", ".join(map(" ".join, document["libraries"].items()))]
