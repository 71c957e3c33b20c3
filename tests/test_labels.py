"""Reading every label, to balance or to stratify by them."""

import numpy as np
import pytest

import stoker
from samples import write_shard

CLASSES = [0, 0, 0, 1, 0, 2, 0, 0, 1, 0, 0]
BAD = (2, 8)
PICKED = [10, 8, 5, 3, 2, 1, 0, 7]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setattr("stoker._labels._BATCH_SIZE", 3)
    texts = [b"?" if index in BAD else b"%d" % label for index, label in enumerate(CLASSES)]
    members = {f"{index:02}": {"cls": text} for index, text in enumerate(texts)}
    return stoker.open(write_shard(tmp_path / "a.tar", members))


def test_a_subset_is_balanced_without_its_bad_labels(data):
    options = {"weights": "balanced", "on_error": "skip", "samples_per_epoch": 12}
    with stoker.Loader(data.subset(PICKED), 12, fields=("index",), **options) as loader:
        ((drawn,),) = loader
    assert sorted(drawn) == [0, 1, 3, 3, 3, 3, 5, 5, 5, 5, 7, 10]


def test_stratifying_names_a_bad_label(data):
    with pytest.raises(stoker.BadSampleError, match="'label' of sample '08'"):
        data.subset(PICKED).split([0.5, 0.5], stratify=True)


def test_a_subset_is_stratified_by_its_own_labels(monkeypatch):
    monkeypatch.setattr("stoker._labels._BATCH_SIZE", 7)
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 10
    picked = rng.permutation(np.flatnonzero(labels < 4))
    parts = stoker.open({"label": labels}).subset(picked).split([0.75, 0.25], stratify=True)
    counts = [np.bincount([sample["label"] for sample in part]).tolist() for part in parts]
    assert counts == [[15] * 4, [5] * 4]
