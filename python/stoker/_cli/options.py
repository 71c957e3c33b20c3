"""The arguments that commands share, above all those that name the data."""

from __future__ import annotations

import argparse
import math
from typing import Any, get_args

import stoker
from stoker._cli.report import CommandError, Status, describe_error
from stoker._sources import Layout, Unpaired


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


def add_storage_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--storage-option",
        type=setting,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="for URLs, such as endpoint=https://host or region=eu-west-1; may be repeated",
    )


def storage_options(arguments: argparse.Namespace) -> dict[str, Any] | None:
    flags = {"true": True, "false": False}
    given = arguments.storage_option
    return {name: flags.get(value.lower(), value) for name, value in given} or None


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


def source_of(arguments: argparse.Namespace) -> Any:
    """The first argument of `stoker.open`."""
    if bool(arguments.data) == bool(arguments.column):
        both = ", not both" if arguments.data else ""
        raise CommandError(f"name the data, by paths or URLs or else with --column{both}")
    if arguments.column:
        return dict(arguments.column)
    return arguments.data[0] if len(arguments.data) == 1 else arguments.data


def open_data(arguments: argparse.Namespace) -> stoker.Dataset:
    options = {name: getattr(arguments, name) for name in ("images", "layout", "unpaired")}
    try:
        return stoker.open(source_of(arguments), **options)
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise CommandError(describe_error(error), Status.NO_DATASET) from error
