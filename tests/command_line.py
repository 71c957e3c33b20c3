"""Runs the `stoker` command in this process."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from stoker._cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def run(*words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            status = main([str(word) for word in words])
        except SystemExit as leaving:
            status = leaving.code
    return Outcome(status, out.getvalue(), err.getvalue())


def run_json(*words, status=0):
    outcome = run(*words, "--json")
    assert outcome.status == status, outcome
    return json.loads(outcome.out)
