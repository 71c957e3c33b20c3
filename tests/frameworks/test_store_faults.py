"""A store's writer is killed, or finds the disk full, at each call that changes the disk."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.full
HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "disk_faults.so"
    command = [
        "cc",
        "-shared",
        "-fPIC",
        "-D_GNU_SOURCE",
        "-o",
        path,
        HERE / "disk_faults.c",
        "-ldl",
    ]
    subprocess.run(command, check=True)
    return path


@pytest.mark.parametrize(
    "checks",
    [
        "kill_appends kill_tidying",
        "fill_disk_under_appends go_on_after_one_failure",
        "kill_assignments kill_replacements fork_under_a_writer",
    ],
)
def test_a_store_has_exactly_its_committed_rows(library, tmp_path, checks):
    command = [sys.executable, HERE / "check_store_faults.py", tmp_path, *checks.split()]
    environment = {**os.environ, "LD_PRELOAD": str(library)}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
