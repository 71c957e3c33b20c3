"""Writes two pictures into the given folder, and loads them with the installed package."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import stoker
from stoker import transforms as T

package = Path(stoker.__file__).parent
assert package.is_relative_to(sys.prefix), f"{package} is not the installed package"
assert (package / "py.typed").exists()

folder = Path(sys.argv[1])
for colour, name in (("blue", "0.png"), ("red", "0.jpg")):
    (folder / colour).mkdir(parents=True)
    Image.new("RGB", (320, 240), colour).save(folder / colour / name)

transform = T.Compose([T.RandomResizedCrop(32), T.ToTensor()])
loader = stoker.Loader(stoker.open(folder), 2, fields=("image", "label"), transform=transform)
[(images, labels)] = loader
assert images.shape == (2, 3, 32, 32)
assert labels.tolist() == [0, 1]
np.testing.assert_allclose(images.mean(axis=(2, 3)), [[0, 0, 1], [1, 0, 0]], atol=0.01)
