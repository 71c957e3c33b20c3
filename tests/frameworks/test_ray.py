"""Runs check_ray.py where only loopback can be reached, and where no process can outlive it."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import ray_cluster

from loopback import isolated_python
from samples import run_python

pytestmark = pytest.mark.full

CHECKS = """
import sys, pytest, ray_cluster
ray_cluster.silence(sys.argv[1])
sys.exit(pytest.main(sys.argv[2:]))
"""
PATIENCE_SECONDS = 840


@pytest.mark.timeout(PATIENCE_SECONDS + 60)
def test_on_a_local_cluster(tmp_path):
    here = Path(__file__).parent
    checks = ["-q", "-x", "-p", "no:cacheprovider", "--basetemp", tmp_path, here / "check_ray.py"]
    # Ray's sockets lie in here, and their paths must be short.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp") as home:
        command = isolated_python("-c", CHECKS, home, *checks)
        result = subprocess.run(
            command, cwd=here, capture_output=True, text=True, timeout=PATIENCE_SECONDS
        )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("interfaces", "process"), [(["lo", "eth0"], 1), (["lo"], 2)])
def test_ray_is_not_started_outside_the_namespaces(monkeypatch, interfaces, process):
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="but loopback"):
        patch.setattr(socket, "if_nameindex", lambda: list(enumerate(interfaces)))
        patch.setattr(os, "getpid", lambda: process)
        # Should the guard let it pass, there is no Ray to start.
        patch.setitem(sys.modules, "ray", None)
        with ray_cluster.running():
            pass


def test_a_missing_ray_is_named():
    code = """
    import sys, pytest, stoker
    sys.modules["ray"] = None
    with pytest.raises(ImportError, match=r"pip install 'ray\\[data\\]'"):
        import stoker.ray
    """
    run_python(code)
