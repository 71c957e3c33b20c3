"""The store beside zarr-python, tensorstore and TileDB: the parts of the suite `store`."""

from pathlib import Path

PARTS = ("local", "local-iteration", "remote", "remote-iteration", "png")
FASHION_FOLDER = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
