"""Runs the checks of JAX, TensorFlow and Keras in processes that have neither torch nor forks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jobs import run_job

pytestmark = pytest.mark.full


@pytest.mark.parametrize(
    ("backend", "checks"),
    [("tensorflow", ["outputs", "tf_data", "keras"]), ("jax", ["keras"])],
)
def test_in_a_process_of_their_own(tmp_path, backend, checks):
    files = [Path(__file__).with_name(f"check_{name}.py") for name in checks]
    variables = {
        "KERAS_BACKEND": backend,
        "KERAS_HOME": str(tmp_path),
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "2",
        "CUDA_VISIBLE_DEVICES": "",
    }
    options = ["-q", "--timeout=100", "-p", "no:cacheprovider", "--basetemp", tmp_path / "checks"]
    command = [sys.executable, "-m", "pytest", *options, *files]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


JAX_RANK = """
import os, sys
import jax, numpy as np, pytest, stoker

address, rank = "127.0.0.1:{MASTER_PORT}".format_map(os.environ), int(sys.argv[1])
data = stoker.open({"x": np.arange(6)})
early = stoker.Loader(data, 6)
jax.distributed.initialize(
    address, 2, rank, coordinator_bind_address=address, cluster_detection_method="deactivate"
)
with pytest.raises(ValueError, match="jax.distributed is initialised"):
    stoker.Loader(data, 6)
with pytest.raises(RuntimeError, match=f"runs in rank {rank} of 2"):
    next(iter(early))
(batch,) = stoker.Loader(data, 6, distributed=True)
assert batch["x"].tolist() == list(range(rank, 6, 2))
"""
TWO_RANKS = """
import subprocess, sys

ranks = [subprocess.Popen([sys.executable, "-c", sys.argv[1], rank]) for rank in "01"]
assert [rank.wait() for rank in ranks] == [0, 0]
"""


def test_jax_processes_know_their_ranks():
    run_job("-c", TWO_RANKS, JAX_RANK)
