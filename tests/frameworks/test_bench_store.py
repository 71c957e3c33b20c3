"""The benchmark of the store runs, and refuses a side that gives other data."""

import gzip
import json
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest

from samples import REPOSITORY

pytestmark = pytest.mark.full


def test_a_small_run_compares_the_sides(tmp_path, shared_data):
    rng = np.random.default_rng(0)
    for part in ("train", "t10k"):
        for kind, size in (("images-idx3", 16 + 500 * 784), ("labels-idx1", 8 + 500)):
            (tmp_path / f"{part}-{kind}-ubyte.gz").write_bytes(gzip.compress(rng.bytes(size), 1))
    options = ["--quick", "--rounds", "1", "--parts", "local", "png", "--images", "10"]
    folders = ["--out", tmp_path, "--prepared", tmp_path / "data", "--fashion", tmp_path]
    command = [sys.executable, "-m", "bench", "store", *options, *folders]
    command += ["--data", shared_data / "photos"]
    result = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    text = (tmp_path / "store.json").read_text()
    assert '"error"' not in text and str(tmp_path) not in text
    sides = json.loads(text)["parts"]["local"]["photos"]["tasks"]["read whole"]
    assert {"Stoker", "zarr-python", "tensorstore"} <= set(sides)
    assert "local whole reads, over the fastest peer" in (tmp_path / "store.md").read_text()


@pytest.mark.parametrize("url", ["shuffled", "s3://in-order"])
@pytest.mark.parametrize("fault", ["pixel", "label", "short epoch"])
def test_a_feed_of_other_samples_is_refused(monkeypatch, url, fault):
    monkeypatch.syspath_prepend(REPOSITORY)
    from bench.job import BenchError
    from bench.store.data import Data
    from bench.store.iteration import Feed, Run, Timer

    data = Data("data", np.arange(32, dtype=np.uint8).reshape(8, 2, 2), np.arange(8))
    run = Run(data, url, "", "", size=4, depth=1)

    def timed(batches):
        return Timer(data, 0)({"feed": Feed(lambda _: nullcontext(batches), (0,))}, run, "feed", 0)

    batches = [(data.images[rows], data.labels[rows]) for rows in run.batches()]
    assert timed(batches)["rate"] > 0
    spoiled = [(x + (fault == "pixel"), y + (fault == "label")) for x, y in batches]
    with pytest.raises(BenchError, match=r"differs|does not have|held 4 samples"):
        timed(spoiled[:1] if fault == "short epoch" else spoiled)
