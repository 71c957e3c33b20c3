"""Medians, Markdown tables and the files that a suite leaves."""

import json
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bench import machine
from bench.options import Options

MEGABYTE = 1e6


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def medians(rounds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The median of each figure over the rounds, at any depth, or the first error among them."""
    if failed := [each for each in rounds if "error" in each]:
        return {"error": failed[0]["error"]}
    merged = {}
    for name, value in rounds[0].items():
        values = [each[name] for each in rounds if name in each]
        merged[name] = medians(values) if isinstance(value, dict) else statistics.median(values)
    return merged


def rotated(items: Sequence[Any], turn: int) -> list[Any]:
    """Each round starts elsewhere, so that nothing always runs after the same neighbour."""
    start = turn % max(len(items), 1)
    return [*items[start:], *items[:start]]


def cell(value: float | None, digits: int = 0, unit: str = "") -> str:
    return "n/a" if value is None else f"{value:,.{digits}f}{unit}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A short row is filled with empty cells."""
    rule = ["---"] + ["--:"] * (len(header) - 1)
    lines = [[*row, *[""] * (len(header) - len(row))] for row in [header, rule, *rows]]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def failures(rows: dict[str, dict[str, Any]]) -> str:
    failed = {name: row["error"] for name, row in rows.items() if "error" in row}
    return bullets(f"{name} does not run: {reason}." for name, reason in failed.items())


def publish(name: str, options: Options, results: dict[str, Any], parts: Iterable[str]) -> None:
    """Writes a page of medians, with the machine that they came from."""
    host = machine.describe(options.cores)
    versions = ", ".join(f"{package} {version}" for package, version in host["versions"].items())
    footer = (
        f"Medians of {options.rounds} round{'s' * (options.rounds > 1)} of "
        f"`{options.command}`. CPU: {host['cpu']}. Cores: {host['cores']}. "
        f"{host['system']}, {versions}."
    )
    document = {"machine": host, "rounds": options.rounds, **results}
    write(options.out, options.name or name, document, [*parts, footer])


def write(folder: Path, name: str, document: dict[str, Any], parts: Iterable[str]) -> None:
    """Writes NAME.json and NAME.md, and prints the latter."""
    text = "\n\n".join(filter(None, parts)) + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(document, indent=1) + "\n")
    (folder / f"{name}.md").write_text(text)
    print(text)
