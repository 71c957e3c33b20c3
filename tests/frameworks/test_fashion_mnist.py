"""The Fashion-MNIST example, on a few generated images."""

import gzip
import re
import runpy

import numpy as np
import pytest

from samples import REPOSITORY

pytestmark = pytest.mark.full


@pytest.fixture(scope="module")
def example():
    import torch

    threads = torch.get_num_threads()
    yield runpy.run_path(str(REPOSITORY / "examples" / "fashion_mnist.py"))
    torch.set_num_threads(threads)


@pytest.fixture
def folder(tmp_path):
    """Class 1 is bright in its upper half, and class 0 in its lower."""
    rng = np.random.default_rng(0)
    for part, count in (("train", 160), ("t10k", 40)):
        labels = rng.integers(0, 2, count, np.uint8)
        images = rng.integers(0, 60, (count, 28, 28), np.uint8)
        images[labels == 1, :14] += 150
        images[labels == 0, 14:] += 150
        for kind, array in (("images", images), ("labels", labels)):
            header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
            path = tmp_path / f"{part}-{kind}-idx{array.ndim}-ubyte.gz"
            path.write_bytes(gzip.compress(header + array.tobytes()))
    return tmp_path


def test_both_loaders_teach_the_model(example, folder, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["fashion_mnist.py", str(folder), "--epochs", "4"])
    example["main"]()
    printed = capsys.readouterr().out
    assert re.findall(r"(\w+), seed (\d): 100.00%", printed) == [
        (name, seed) for name in ("torch", "stoker") for seed in "012"
    ]
    assert "within the seeds' spread" in printed


def test_the_verdict_can_go_either_way(example):
    assert example["agree"]({"torch": [88.0, 88.5, 88.1], "stoker": [88.6, 88.6, 88.6]})
    assert not example["agree"]({"torch": [88.0, 88.5, 88.1], "stoker": [87.6, 87.6, 87.6]})


def test_a_step_in_python_is_refused(example, folder):
    datasets = example["open_datasets"](folder)
    datasets[0].transform.transforms.append(lambda image: image + 1)
    with pytest.raises(SystemExit, match="does not run all of this natively"):
        example["run"]("stoker", datasets, seed=0, epochs=1)
