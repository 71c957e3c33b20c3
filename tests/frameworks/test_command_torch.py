"""`stoker bench` beside PyTorch's DataLoader."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import stoker
from command_line import run_json
from samples import labelled_shard, photos
from stoker._cli import rival
from stoker._cli.recipes import make_recipe
from stoker._cli.workload import Workload

pytestmark = pytest.mark.full

OWN = """
from torchvision import transforms
def halve(image):
    return image.reduce(2)
train = transforms.Compose([transforms.Resize((16, 16)), halve, transforms.ToTensor()])
"""


@pytest.fixture
def shard(tmp_path):
    return labelled_shard(tmp_path / "a.tar", photos(4))


def test_the_dataloader_does_the_same_work(shard):
    transform = make_recipe("val", 32)
    work = Workload(stoker.open(shard), ("image", "label"), {}, "val", 32, transform, 4, 1)
    with work.loader() as loader:
        ((images, labels, indices),) = loader
    for way in (work, replace(work, recipe="own.py:val")):
        for prepare in rival._ways(way).values():
            samples = rival.Samples(way, prepare)
            theirs, their_labels, _ = rival._collate([samples[each] for each in indices.tolist()])
            theirs = theirs[0] if isinstance(theirs, list) else theirs
            np.testing.assert_allclose(theirs, images, atol=2.1 / 255 / 0.224)
            assert their_labels.tolist() == labels.tolist()


@pytest.mark.parametrize("transform", ["randaugment", "none", "own.py:train"])
def test_bench_measures_the_dataloader(shard, monkeypatch, transform):
    monkeypatch.chdir(shard.parent)
    monkeypatch.setattr(sys, "path", list(sys.path))
    shard.with_name("own.py").write_text(OWN)
    words = ("--seconds=0.05", "--batch-size=2", "--threads=1", "--transform", transform)
    document = run_json("bench", shard, *words)
    assert document["torch"]["samples_per_second"] > 0
    if transform.startswith("own"):
        assert [step["name"] for step in document["steps"]] == ["Resize", "halve", "ToTensor"]
