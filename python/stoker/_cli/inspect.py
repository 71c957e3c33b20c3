"""Shows a dataset's samples, fields, classes, formats and sizes, and what was ignored.

What the index knows is exact. The rest comes from some samples picked at random, and says so.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from typing import Any

from stoker._cli import census
from stoker._cli.options import add_data_arguments, open_data, positive
from stoker._cli.report import Report
from stoker._cli.stored import named_columns, pick_samples
from stoker._cli.text import counted, in_bytes, table

EXAMPLES = """\
  stoker inspect photos/train
  stoker inspect 'shards/train-{000..146}.tar' --sample 5000
  stoker inspect s3://bucket/train --storage-option region=eu-west-1 --json
"""

# Of more classes than this, only the commonest and the rarest are shown.
_CLASSES_SHOWN = 10


def _count_or_all(text: str) -> int:
    return sys.maxsize if text == "all" else positive(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument(
        "--sample",
        type=_count_or_all,
        default=500,
        metavar="COUNT",
        help="how many samples to read, or `all` (default: %(default)s)",
    )


def run(arguments: argparse.Namespace) -> Report:
    source = open_data(arguments)._source
    document = {
        "samples": source.size,
        "shards": None if source.shards is None else len(source.shards.paths),
        "fields": [
            census.describe_field(source, column, names, arguments.sample)
            for column, names in named_columns(source).items()
        ],
        "classes": census.describe_classes(source, pick_samples(source.size, arguments.sample)),
        "ignored": dict(sorted(source.ignored.items(), key=lambda item: -item[1])),
    }
    return Report(document, list(_lines(document)))


def _basis(facts: dict[str, Any]) -> str:
    return "exact" if facts["exact"] else f"sampled from {facts['read']:,}"


def _spread(facts: dict[str, int]) -> str:
    if facts["least"] == facts["most"]:
        return f"{facts['least']:,}"
    return f"{facts['least']:,} to {facts['most']:,}, median {facts['median']:,}"


def _shares(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    return ", ".join(f"{name} {100 * count / total:.3g}%" for name, count in counts.items())


def _field_row(field: dict[str, Any]) -> list[str]:
    row = [", ".join(field["names"]), field["kind"], f"{field['samples']:,}"]
    if size := field["bytes"]:
        each = " to ".join(dict.fromkeys(in_bytes(size[end]) for end in ("least", "most")))
        row += [in_bytes(size["total"]), in_bytes(size["mean"]), each, _basis(size)]
    return row


def _picture_lines(name: str, pictures: dict[str, Any]) -> Iterator[str]:
    yield ""
    yield f"pictures in {name} ({_basis(pictures)})"
    rows = []
    if pictures["formats"]:
        rows += [[title, _shares(pictures[title])] for title in ("formats", "modes")]
        rows += [[title, _spread(pictures[title])] for title in ("width", "height")]
    if pictures["unreadable"]:
        rows.append(["unreadable", f"{pictures['unreadable']:,}; `stoker check` says why"])
    yield from table(rows, "  ")


def _class_lines(classes: dict[str, Any]) -> Iterator[str]:
    ranked = sorted(classes["counts"], key=lambda each: -each["count"])
    amount = counted(len(ranked), "class", "classes")
    amount = amount if classes["exact"] else f"at least {amount}"
    yield ""
    yield f"{amount}, with their {classes['unit']} ({_basis(classes)})"
    rows = [[str(each["label"]), each["name"] or "", f"{each['count']:,}"] for each in ranked]
    if len(rows) > _CLASSES_SHOWN:
        rows[_CLASSES_SHOWN // 2 : -_CLASSES_SHOWN // 2] = [["..."]]
    yield from table(rows, "  ")


def _lines(document: dict[str, Any]) -> Iterator[str]:
    shards = f" in {counted(document['shards'], 'shard')}" if document["shards"] else ""
    yield counted(document["samples"], "sample") + shards
    yield ""
    titles = ["field", "kind", "samples", "bytes", "mean", "each", "sizes are"]
    yield from table([titles, *map(_field_row, document["fields"])])
    for field in document["fields"]:
        if field["pictures"]:
            yield from _picture_lines(field["names"][0], field["pictures"])
    if document["classes"]:
        yield from _class_lines(document["classes"])
    ignored = (
        f"{count:,} " + (f".{suffix}" if suffix else "without an extension")
        for suffix, count in document["ignored"].items()
    )
    yield ""
    yield f"ignored: {', '.join(ignored) or 'nothing'}"
