"""A local Ray that calls nowhere. It starts only in the namespaces of loopback.py."""

import contextlib
import os
import sys
from pathlib import Path

from loopback import require_isolation

STORE_BYTES = 100 << 20
CPUS = 3

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Otherwise Ray finds its own address by aiming a socket at a public name server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "GLOO_SOCKET_IFNAME": "lo",
}
FRUGAL = {
    "OMP_NUM_THREADS": "1",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    # Starting a worker costs seconds, so an idle one stays; and the machine may be busy.
    "RAY_kill_idle_workers_interval_ms": "0",
    "RAY_worker_register_timeout_seconds": "240",
    "RAY_raylet_start_wait_time_s": "240",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "240",
}


def silence(home):
    """Comes before Ray is imported."""
    require_isolation()
    assert "ray" not in sys.modules
    for name in list(os.environ):
        if name.startswith("RAY_"):
            del os.environ[name]
    # Without this file, Ray asks three clouds' metadata services where it is, reports on or off.
    Path(home, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(QUIET, HOME=str(home), RAY_TMPDIR=str(home), **FRUGAL)


@contextlib.contextmanager
def running():
    """It comes from ray.init, since any other sends one report even when they are off. It has one
    node, since `ray start` adds none to a cluster that keeps to loopback."""
    require_isolation()
    assert QUIET.items() <= os.environ.items()
    import ray

    ray.init("local", num_cpus=CPUS, object_store_memory=STORE_BYTES, include_dashboard=False)
    try:
        yield
    finally:
        ray.shutdown()
