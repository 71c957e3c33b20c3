"""Runs the checks of JAX, TensorFlow and Keras in processes that have neither torch nor forks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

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
    options = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "checks"]
    command = [sys.executable, "-m", "pytest", *options, *files]
    result = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
