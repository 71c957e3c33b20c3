"""The arguments that commands share, above all those that name the data."""

from __future__ import annotations

import argparse
import math
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, get_args

import stoker
from stoker._cli.report import CommandError, Status, describe_error
from stoker._remote.options import SECONDS
from stoker._sources import Layout, Unpaired
from stoker._sources.names import is_picture, is_shard, suffix_of

# A file of any other suffix may be a shard, and must not go unread.
_NOT_DATA = {"parquet", "json", "jsonl", "csv", "tsv", "txt", "md", "yaml", "yml", "xml", "idx"}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number from 1 up, not {text!r}")
    return int(text)


def seconds(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"must be a number of seconds above 0, not {text!r}")
    return value


def setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        # The text is left out, since it may be a secret.
        raise argparse.ArgumentTypeError("takes a name and a value with = between them")
    return name, value


def add_threads(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads", type=positive, metavar="COUNT", help="default: the CPUs that may be used"
    )


def add_storage_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--storage-option",
        type=setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="for URLs, such as endpoint=https://host or region=eu-west-1; may be repeated",
    )


def _storage_value(name: str, text: str) -> Any:
    if name in SECONDS:
        with suppress(ValueError):
            return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def storage_options(arguments: argparse.Namespace) -> dict[str, Any] | None:
    """A name with a dot, such as headers.Authorization, is an item of a dict."""
    options: dict[str, Any] = {}
    for name, value in arguments.storage_option:
        group, dot, item = name.partition(".")
        if not dot:
            options[name] = _storage_value(name, value)
        elif isinstance(items := options.setdefault(group, {}), dict):
            items[item] = value
    return options or None


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the data")
    group.add_argument(
        "data",
        nargs="*",
        metavar="DATA",
        help="tar shards, a folder, pictures or a COCO file: paths, URLs, globs or brace patterns",
    )
    group.add_argument(
        "--column",
        type=setting,
        action="append",
        default=[],
        metavar="FIELD=PATH",
        help="instead of DATA, folders paired by name: --column image=photos --column mask=masks",
    )
    group.add_argument("--images", metavar="FOLDER", help="the folder of a COCO file's images")
    group.add_argument(
        "--layout", choices=get_args(Layout), help="how to read a tar that can be read in two ways"
    )
    group.add_argument(
        "--unpaired",
        choices=get_args(Unpaired),
        default="raise",
        help="what to do about a file or an annotation that lacks its partner (default: raise)",
    )
    add_storage_options(group)


def _beside_the_data(paths: Sequence[str]) -> list[str]:
    """The tables and documents that a wildcard would have ignored, had the shell left it alone."""
    beside = [path for path in paths if suffix_of(path) in _NOT_DATA and os.path.isfile(path)]
    return beside if any(is_shard(path) or is_picture(path) for path in paths) else []


def data_among(paths: Sequence[str]) -> list[str]:
    beside = set(_beside_the_data(paths))
    return [path for path in paths if path not in beside]


def by_name(settings: Sequence[tuple[str, Any]], option: str) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in settings).items():
        if count > 1:
            raise CommandError(f"{option} names {name!r} more than once")
    return dict(settings)


def source_of(arguments: argparse.Namespace) -> Any:
    """The first argument of `stoker.open`."""
    if bool(arguments.data) == bool(arguments.column):
        both = ", not both" if arguments.data else ""
        raise CommandError(f"name the data, by paths or URLs or else with --column{both}")
    if arguments.column:
        return by_name(arguments.column, "--column")
    paths = data_among(arguments.data)
    return paths[0] if len(paths) == 1 else paths


def open_data(arguments: argparse.Namespace) -> stoker.Dataset:
    source = source_of(arguments)
    options = {name: getattr(arguments, name) for name in ("images", "layout", "unpaired")}
    try:
        data = stoker.open(source, storage_options=storage_options(arguments), **options)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise CommandError(describe_error(error), Status.NO_DATASET) from error
    if beside := Counter(map(suffix_of, _beside_the_data(arguments.data))):
        data._source.ignored = dict(beside + Counter(data.ignored))
    return data
