"""Runs jobs of several processes on the loopback interface, and leaves none of them behind."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PATIENCE_SECONDS = 280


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
    addresses = ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1"]
    port = f"--master-port={free_port()}"
    return ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}", *addresses, port]


def _kill(processes):
    import psutil

    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()


def run_job(*arguments, kill_when=None, **variables):
    """Runs Python to its end, or until `kill_when()` and then sends every process SIGKILL.

    Returns what it printed.
    """
    import psutil

    environment = {
        **os.environ,
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        **{name: str(value) for name, value in variables.items()},
    }
    command = [sys.executable, *map(str, arguments)]
    deadline = time.monotonic() + PATIENCE_SECONDS
    with tempfile.TemporaryFile("w+") as log:
        job = psutil.Popen(command, env=environment, stdout=log, stderr=subprocess.STDOUT)
        # torchrun's ranks are in sessions of their own, and outlive it, so each is remembered.
        family = {job}
        try:
            while job.poll() is None and time.monotonic() < deadline:
                due = kill_when is not None and kill_when()
                family.update(job.children(recursive=True))
                if due:
                    break
                time.sleep(0.2)
            status = job.poll()
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                job.suspend()
                family.update(job.children(recursive=True))
            _kill(family)
            job.wait()
        log.seek(0)
        output = log.read()
    assert (status is None and kill_when()) if kill_when else status == 0, output
    return output
