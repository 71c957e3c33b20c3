"""Runs jobs of several processes on the loopback interface, and leaves none of them behind."""

import os
import socket
import subprocess
import tempfile
import time
import tomllib

from loopback import isolated_python
from samples import REPOSITORY

PATIENCE_SECONDS = 280
# Each job has a network to itself.
PORT = 29500


def declare_entry_points(folder):
    """Writes what installing Stoker would tell Lightning, into a folder for the path."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    lines = []
    for group, points in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    metadata = folder / "stoker-0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: stoker\nVersion: 0\n")
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    return folder


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(ranks):
    addresses = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={PORT}"]
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *addresses]


def run_job(*arguments, kill_when=None, **variables):
    """Runs Python to its end, or until `kill_when()` and then sends every process SIGKILL.

    Returns what it printed.
    """
    environment = {
        **os.environ,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(PORT),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        **{name: str(value) for name, value in variables.items()},
    }
    command = isolated_python(*arguments)
    deadline = time.monotonic() + PATIENCE_SECONDS
    with tempfile.TemporaryFile("w+") as log:
        job = subprocess.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        try:
            while job.poll() is None and time.monotonic() < deadline:
                if kill_when is not None and kill_when():
                    break
                time.sleep(0.2)
            status = job.poll()
        finally:
            job.kill()
            job.wait()
        log.seek(0)
        output = log.read()
    assert (status is None and kill_when()) if kill_when else status == 0, output
    return output
