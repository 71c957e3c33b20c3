"""Writes an index beside tar shards, into a folder named _stoker.

It lists the shards' members and holds their JPEGs' entry points, so that training starts at once
and its first epoch is as fast as the later ones. Copy or upload the folder with the shards.
Shards that the index already describes are skipped.
"""

from __future__ import annotations

import argparse

from stoker._cli.options import add_storage_options, data_among, storage_options
from stoker._cli.report import CommandError, Report, Status, describe_error
from stoker._cli.text import counted, in_bytes, table
from stoker._sources import look_around
from stoker._sources.tar_shards import Shards
from stoker._stored_index.writing import update_indexes

EXAMPLES = """\
  stoker index shards
  stoker index 'train-{000..146}.tar'
  stoker index s3://bucket/train --force
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        nargs="+",
        metavar="SHARDS",
        help="tar shards or a folder of them: paths, URLs, globs or brace patterns",
    )
    parser.add_argument("--force", action="store_true", help="skip no shard")
    add_storage_options(parser)


def _find_shards(arguments: argparse.Namespace) -> Shards:
    try:
        found = look_around(data_among(arguments.data), storage_options(arguments))
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise CommandError(describe_error(error), Status.NO_DATASET) from error
    if not found.shards:
        raise CommandError("only tar shards have an index; `stoker pack` makes them from a folder")
    return found.place.shards(found.shards)


def run(arguments: argparse.Namespace) -> Report:
    outcome = update_indexes(_find_shards(arguments), arguments.force)
    failed = sorted(outcome.failed.items())
    document = {
        "indexes": outcome.files,
        "indexed": outcome.indexed,
        "current": outcome.current,
        "failed": [{"shard": shard, "cause": cause} for shard, cause in failed],
        "jpegs": outcome.recorded,
        "bytes": outcome.written,
    }
    rows = [
        ["indexed", counted(len(outcome.indexed), "shard")],
        ["current", counted(len(outcome.current), "shard")],
        ["entry points", f"for {counted(outcome.recorded, 'JPEG')}"],
        ["written", in_bytes(outcome.written)],
        *(["index", file] for file in outcome.files),
        *(["failed", f"{shard}: {cause}"] for shard, cause in failed),
    ]
    if not failed:
        return Report(document, table(rows))
    error = f"{counted(len(failed), 'shard')} could not be indexed; {': '.join(failed[0])}"
    return Report(document, table(rows), Status.NO_DATASET, error)
