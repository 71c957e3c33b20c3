"""Describes the hardware and software that a result came from."""

import importlib.metadata
import os
import platform
import tomllib
from pathlib import Path
from typing import Any

from PIL import features

PROJECT = Path(__file__).parents[1] / "pyproject.toml"

PACKAGES = (
    "stoker",
    "numpy",
    "pillow",
    "torch",
    "torchvision",
    "webdataset",
    "ray",
    "pyarrow",
    "datasets",
    "litdata",
    "obstore",
    "zarr",
    "tensorstore",
    "tiledb",
    "nvidia-dali-cuda120",
    "spdl",
    "tensorflow-cpu",
    "jax",
    "turboloader",
    "opencv-python-headless",
    "albumentationsx",
    "av",
    "torchcodec",
    "decord",
)


def describe(cores: list[int]) -> dict[str, Any]:
    return {
        "cpu": _cpu_model(),
        "cores": len(cores),
        "cores_in_machine": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "versions": _versions(),
    }


def _cpu_model() -> str:
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    pairs = (line.partition(":") for line in first.splitlines())
    facts = {name.strip(): value.strip() for name, _, value in pairs}
    # Virtual machines often hide the product's name, but not its family and model.
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    numbers = ", ".join(f"{key} {facts[key]}" for key in keys if key in facts)
    return f"{facts.get('model name', platform.machine())} ({numbers})"


def _versions() -> dict[str, str]:
    project = tomllib.loads(PROJECT.read_text())["project"]
    versions = {"python": platform.python_version(), "stoker": project.get("version", "checkout")}
    for package in PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
    versions["libjpeg-turbo in Pillow"] = features.version("libjpeg_turbo") or "absent"
    return versions
