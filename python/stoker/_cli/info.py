"""Shows what this installation can do."""

from __future__ import annotations

import argparse
from importlib import metadata

from stoker import _core
from stoker._cli.report import Report
from stoker._cli.text import table

EXAMPLES = """\
  stoker info
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def run(arguments: argparse.Namespace) -> Report:
    document = {"version": version_of("stoker"), "simd": _core.simd_level()}
    return Report(document, table([name, str(value)] for name, value in document.items()))
