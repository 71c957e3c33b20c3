"""The benchmark runs, and refuses to time a loader that does not deliver."""

import json
import subprocess
import sys

import numpy as np
import pytest

from samples import REPOSITORY

pytestmark = pytest.mark.full


def test_a_small_run_writes_its_results(tmp_path, shared_data):
    options = ["--images", "256", "--rounds", "1", "--recipes", "train"]
    folders = ["--out", tmp_path, "--prepared", tmp_path / "data", "--data", shared_data / "photos"]
    command = [sys.executable, "-m", "bench", *options, *folders, "--loaders", "stoker", "pillow"]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    text = (tmp_path / "loaders.json").read_text()
    assert json.loads(text) and "images_per_second" in text
    assert '"error"' not in text and str(tmp_path) not in text
    assert "Stoker" in (tmp_path / "loaders.md").read_text()
    assert "<svg" in (tmp_path / "loaders.svg").read_text()


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (np.zeros((2, 3, 224, 224), np.uint8), "not float32"),
        (np.zeros((2, 224, 224, 3), np.float32).transpose(0, 3, 1, 2), "not contiguous"),
        (np.full((2, 3, 224, 224), np.nan, np.float32), "not finite"),
    ],
)
def test_a_wrong_batch_is_refused(monkeypatch, images, message):
    monkeypatch.syspath_prepend(REPOSITORY)
    from bench.job import BenchError
    from bench.timing import consume

    with pytest.raises(BenchError, match=message):
        consume(images, [0, 1], 2)
