"""Turns a folder of pictures into WebDataset shards, with every file's bytes unchanged.

Each picture is a sample, with the files of its name beside it (a.txt, a.json, a.cls). Subfolders
are classes, as in stoker.open. A sample's key is its picture's path with dots written as %2E;
urllib.parse.unquote gives the path back. The shards get their names only once all are whole.
"""

from __future__ import annotations

import argparse
import math
import os
import re
import tarfile
import warnings
from collections import Counter, defaultdict
from typing import get_args

from stoker._cache import parse_size
from stoker._cli.options import positive
from stoker._cli.report import CommandError, Report, Status, describe_error
from stoker._cli.text import counted, in_bytes, table
from stoker._packing.destination import Destination
from stoker._packing.gathering import Gathered, Labels, gather
from stoker._packing.pack import Packed, Plan, write_pack
from stoker._remote import is_url
from stoker._sources.names import first_few, suffix_of

EXAMPLES = """\
  stoker pack imagenet/train shards/train
  stoker pack photos shards --name photos --shard-samples 1000 --overwrite
  stoker pack imagenet/val shards/val --no-shuffle
"""

_DEFAULT_SIZE = "250MB"
_SEEDS = 1 << 32


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= _SEEDS:
        raise argparse.ArgumentTypeError(f"must be from 0 to {_SEEDS - 1}, not {text!r}")
    return int(text)


def _name(text: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", text):
        raise argparse.ArgumentTypeError(f"takes letters, digits, '_', '.' and '-', not {text!r}")
    return text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="class folders, or a flat folder of pictures or videos")
    add("output", metavar="OUTPUT", help="the folder for the shards, which holds one pack")
    add("--name", type=_name, default="shard", help="shards are NAME-000000.tar (default: shard)")
    add(
        "--shard-size",
        metavar="SIZE",
        help=f"the most bytes a shard, as in 1GB (default: {_DEFAULT_SIZE}, without a count)",
    )
    add("--shard-samples", type=positive, metavar="COUNT", help="the most samples a shard")
    order = parser.add_mutually_exclusive_group()
    order.add_argument("--seed", type=_seed, default=0, help="of the shuffle (default: 0)")
    order.add_argument("--no-shuffle", action="store_true", help="keep the folder's order")
    add(
        "--labels",
        choices=get_args(Labels),
        help="take them from the class folders, or only from .cls files; needed if there are both",
    )
    add(
        "--index",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="write what `stoker index` would, as is the default",
    )
    add("--overwrite", action="store_true", help="replace an earlier pack of this name in OUTPUT")


def run(arguments: argparse.Namespace) -> Report:
    plan = _plan(arguments)
    _check_places(arguments.folder, arguments.output)
    destination = Destination(arguments.output, arguments.name, arguments.overwrite)
    destination.earlier_shards()
    try:
        found = gather(arguments.folder, arguments.labels)
    except FileNotFoundError as error:
        raise CommandError(describe_error(error), Status.NO_DATASET) from error
    for note in found.notes:
        warnings.warn(note, stacklevel=1)
    return _report(arguments.output, found, write_pack(found, destination, plan), plan)


def _plan(arguments: argparse.Namespace) -> Plan:
    size = arguments.shard_size or (None if arguments.shard_samples else _DEFAULT_SIZE)
    most_bytes = math.inf if size is None else parse_size(size, "--shard-size")
    if most_bytes < tarfile.RECORDSIZE:
        raise CommandError(
            f"no tar is as small as {most_bytes:,} bytes; give --shard-size a unit, as in 500MB, "
            "or count samples with --shard-samples"
        )
    seed = None if arguments.no_shuffle else arguments.seed
    return Plan(seed, most_bytes, arguments.shard_samples or math.inf, arguments.index)


def _check_places(folder: str, output: str) -> None:
    if is_url(folder) or is_url(output):
        raise CommandError("pack works on local folders; upload OUTPUT afterwards, all of it")
    if not os.path.isdir(folder):
        raise CommandError(f"{folder} is not a folder", Status.NO_DATASET)
    if not output or (os.path.lexists(output) and not os.path.isdir(output)):
        raise CommandError(f"{output!r} is not a folder")
    source, target = os.path.realpath(folder), os.path.realpath(output)
    if os.path.commonpath([source, target]) == source:
        raise CommandError(f"{output} is inside {folder}; put the shards outside the data")


def _report(output: str, found: Gathered, packed: list[Packed], plan: Plan) -> Report:
    fields = Counter(suffix_of(path) for sample in found.samples for path in sample.files)
    fields.update({"cls": len(found.samples)} if found.classes else {})
    size = sum(shard.size for shard in packed)
    document = {
        "samples": len(found.samples),
        "bytes": size,
        "fields": dict(fields.most_common()),
        "classes": found.classes or None,
        "seed": plan.seed,
        "indexed": plan.index,
        "shards": [
            {"path": os.path.join(output, each.name), "samples": each.samples, "bytes": each.size}
            for each in packed
        ],
        "left_out": [{"path": path, "reason": why} for path, why in sorted(found.left_out.items())],
    }
    rows = [
        ["samples", f"{len(found.samples):,}"],
        ["fields", ", ".join(f"{name} ({count:,})" for name, count in fields.most_common())],
        ["classes", f"{len(found.classes):,}"],
        ["shards", f"{len(packed):,} in {output}, {in_bytes(size)}"],
        ["order", "the folder's" if plan.seed is None else f"shuffled with seed {plan.seed}"],
        ["index", "written" if plan.index else "none"],
        *_left_out(found),
    ]
    return Report(document, table(rows))


def _left_out(found: Gathered) -> list[list[str]]:
    by_reason = defaultdict(list)
    for path, reason in sorted(found.left_out.items()):
        by_reason[reason].append(path)
    rows = [
        ["left out", f"{counted(len(paths), 'file')} ({reason}): {first_few(paths)}"]
        for reason, paths in by_reason.items()
    ]
    return rows or [["left out", "nothing"]]
