"""What a loader is asked to do."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

BATCH_SIZE = 256
SIZE = 224
VAL_RESIZE = 256
MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

RANDAUGMENT = "randaugment"
RECIPES = {
    "train": "RandomResizedCrop(224) and a flip",
    "val": "Resize(256) and CenterCrop(224)",
    "crop": "RandomCrop(224, pad_if_needed=True) and a flip",
    RANDAUGMENT: "RandomResizedCrop(224) and RandAugment()",
}
DEFAULT_RECIPES = ("train", "val", "crop")

# Each call gives one epoch of (images, labels).
Epochs = Callable[[], Iterable[tuple[Any, Any]]]


class BenchError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass(frozen=True)
class Job:
    loader: str
    recipe: str
    paths: list[str]  # A class folder, the shards or the one tar, as the loader's layout says.
    images: int
    threads: int
    epochs: int = 1
    batch_size: int = BATCH_SIZE
    options: dict[str, Any] = field(default_factory=dict)  # More arguments of the loader.
    nhwc: bool = False  # The axes of its batches, which are otherwise NCHW.
    side: int = SIZE


def geometry(transforms: Any, recipe: str) -> list[Any]:
    """A recipe's steps before conversion, from a module that has torchvision's names."""
    if recipe == "train":
        return [transforms.RandomResizedCrop(SIZE), transforms.RandomHorizontalFlip()]
    if recipe == RANDAUGMENT:
        return [transforms.RandomResizedCrop(SIZE), transforms.RandAugment()]
    if recipe == "val":
        return [transforms.Resize(VAL_RESIZE), transforms.CenterCrop(SIZE)]
    return [transforms.RandomCrop(SIZE, pad_if_needed=True), transforms.RandomHorizontalFlip()]
