"""Prints the requirements of the named dependency groups, "project" or "build-system"."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())
groups = {
    "project": settings["project"]["dependencies"],
    "build-system": settings["build-system"]["requires"],
    **settings["dependency-groups"],
}
for name in sys.argv[1:]:
    print(*groups[name], sep="\n")
