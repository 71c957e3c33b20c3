"""What users have saved must load in every later version, and mean the same.

Each value was written by the version that brought its format. Add to them; never change them.
"""

import numpy as np
import pytest

import stoker
from samples import write_shard
from stoker import transforms as T

LEVELS = np.arange(10 * 4 * 6, dtype=np.uint8).reshape(10, 4, 6)
# PGM, because no encoder's version can change these bytes.
FILES = [b"P5 6 4 255\n" + levels.tobytes() for levels in LEVELS]


def make(kind, folder):
    if kind == "tar":
        source = write_shard(folder / "a.tar", {str(i): {"pgm": f} for i, f in enumerate(FILES)})
    elif kind == "folder":
        source = folder
        for index, file in enumerate(FILES):
            (folder / f"{index}.pgm").write_bytes(file)
    else:
        source = {"image": LEVELS}
    transform = T.Compose([T.RandomCrop(2), T.RandomHorizontalFlip()])
    return stoker.Loader(stoker.open(source), 4, transform=transform, shuffle=True, seed=7)


@pytest.mark.parametrize(
    ("kind", "fingerprint"),
    [
        ("tar", "e85d688ce2c08d5fa42b40fa73c5b956"),
        ("folder", "b4d63fa316ca7fe640f9d28d2ab69313"),
        ("arrays", "53b72f36d1eb5a2a3a310f6a67b4bfb1"),
    ],
)
def test_a_version_1_state_gives_the_same_samples_and_draws(tmp_path, kind, fingerprint):
    loader = make(kind, tmp_path)
    order = {"order": "shuffled", "order_version": 1, "seed": 7, "epoch": 3, "position": 4}
    loader.load_state_dict({"version": 1, **order, "samples": 10, "fingerprint": fingerprint})
    batches = [(batch["index"].tolist(), batch["image"][:, 0, 0, 0].tolist()) for batch in loader]
    assert batches == [([4, 3, 1, 6], [99, 80, 37, 152]), ([0, 8], [8, 208])]


def test_a_plain_loader_still_writes_version_1(tmp_path):
    order = {"order": "shuffled", "order_version": 1, "seed": 7, "epoch": 0, "position": 0}
    data = {"samples": 10, "fingerprint": "53b72f36d1eb5a2a3a310f6a67b4bfb1"}
    assert make("arrays", tmp_path).state_dict() == {"version": 1, **order, **data}


def sampled(kind):
    data = stoker.open({"image": LEVELS, "label": [0, 0, 0, 0, 0, 0, 1, 1, 1, 2]})
    if kind == "mix":
        parts = [data.subset([8, 9]), stoker.open({"image": LEVELS[::-1]}), data.subset([1])]
        data = stoker.mix(parts, [0.3, 0.6, 0.1])
    weights = {
        "weights": [0.1, 0, 3, 1e-3, 0.1, 2.5, 0.7, 0.1, 1, 1],
        "roots": np.sqrt(np.arange(10)),
        "balanced": "balanced",
    }
    options = {"weights": weights.get(kind), "samples_per_epoch": 10**9 + 7}
    return stoker.Loader(data, 12, transform=T.RandomCrop(2), shuffle=True, **options)


@pytest.mark.parametrize(
    ("kind", "samples", "fingerprint", "weights", "corners"),
    [
        (
            "length",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "none",
            [182, 49, 103, 0, 230, 129, 144, 206, 52, 182, 82, 109],
        ),
        (
            "weights",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "0a5d1d4723116ad2c3eb35c6450819a1",
            [158, 49, 127, 192, 62, 201, 120, 62, 124, 182, 58, 229],
        ),
        (
            "roots",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "4de0a2ea157225af7619ed21843b45a2",
            [182, 217, 127, 96, 62, 225, 144, 206, 52, 182, 226, 85],
        ),
        (
            "balanced",
            10,
            "2fd6d059b59521896d9e76d7a56d771e",
            "045ae91573c60f21d37a946a54c79d48",
            [230, 193, 223, 24, 230, 81, 168, 110, 196, 230, 154, 229],
        ),
        (
            "mix",
            13,
            "0d8d605aa344a0d1fdfcb0ca1dd218a7",
            "ce9e754235fdd6f8ed8b3c57c14c4594",
            [206, 25, 223, 120, 206, 81, 216, 230, 148, 14, 202, 109],
        ),
    ],
)
def test_a_version_2_state_gives_the_same_samples_and_draws(
    kind, samples, fingerprint, weights, corners
):
    order = {"order": "shuffled", "order_version": 1, "seed": 7, "epoch": 3, "position": 10**9 - 5}
    sampling = {"samples_per_epoch": 10**9 + 7, "weights": weights}
    state = {"version": 2, **order, **sampling, "samples": samples, "fingerprint": fingerprint}
    loader = sampled(kind)
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    assert [batch["image"][:, 0, 0, 0].tolist() for batch in loader] == [corners]
