"""What users have saved must load in every later version, and mean the same.

The values here were written by version 0.1.0. Add to them; never change them.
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
