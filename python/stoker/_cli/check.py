"""Decodes every field of every sample, and lists each bad sample with its cause.

The exit code is 0 if all are sound, 1 if some are bad, and 4 if storage failed, so that some
samples could not be judged.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from stoker._cli.examination import Examination
from stoker._cli.options import add_data_arguments, add_threads, open_data
from stoker._cli.report import Report, Status, describe_error
from stoker._cli.targets import add_targets, given_targets
from stoker._cli.text import counted
from stoker._errors import StorageError

EXAMPLES = """\
  stoker check photos/train
  stoker check shards/*.tar --target seg.png=mask
  stoker check s3://bucket/train --json | jq -r '.bad[].key'
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_targets(parser)
    add_threads(parser)


def run(arguments: argparse.Namespace) -> Report:
    source = open_data(arguments)._source
    examination = Examination(source, given_targets(arguments), arguments.threads)
    error = None
    try:
        examination.run()
    except StorageError as failure:
        error = f"the check ended early: {describe_error(failure)}"
    bad = [finding for _, finding in sorted(examination.bad.items())]
    document = {
        "samples": source.size,
        "checked": examination.checked,
        "bad_samples": len({finding.index for finding in bad}),
        "bad": [asdict(finding) for finding in bad],
        "storage_failures": [asdict(each) for each in examination.unreadable.values()],
    }
    status = Status.BAD_SAMPLES if bad else Status.SUCCESS
    if error or examination.unreadable:
        status = Status.STORAGE
    return Report(document, list(_lines(document)), status, error)


def _lines(document: dict[str, Any]) -> Iterator[str]:
    for each in document["bad"]:
        key = "" if each["location"].endswith(f"/{each['key']}") else f" sample {each['key']},"
        yield f"bad: {each['location']}:{key} field {each['field']}: {each['cause']}"
    for each in document["storage_failures"]:
        yield f"storage: {each['location']}: {each['cause']}"
    samples, checked = document["samples"], document["checked"]
    summary = f"{counted(checked, 'sample')} checked: {document['bad_samples']:,} bad"
    if checked < samples:
        summary += f"; storage failed for the other {samples - checked:,}"
    yield summary
