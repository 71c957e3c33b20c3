"""Datasets as PyTorch users write them, for the drop-in."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from PIL import Image, ImageDraw
from torch.utils.data import Dataset, IterableDataset, get_worker_info
from torchvision import transforms
from torchvision.datasets import ImageFolder

from bench.job import MEAN, STD, Job, geometry

SIDE = 32
# About half a millisecond, all of it under the GIL.
LOOP_STEPS = 8000


def image_folder(job: Job, *further: Callable[[Image.Image], Image.Image]) -> ImageFolder:
    conversion = [transforms.ToTensor(), transforms.Normalize(MEAN, STD)]
    steps = [*geometry(transforms, job.recipe), *further, *conversion]
    return ImageFolder(job.paths[0], transforms.Compose(steps))


def stamp(image: Image.Image) -> Image.Image:
    """A step that nothing can translate."""
    ImageDraw.Draw(image).ellipse((8, 8, 40, 40), fill="white")
    return image


def _compute(index: int) -> tuple[torch.Tensor, int]:
    label = sum(step * index % 7 for step in range(LOOP_STEPS))
    return torch.full((3, SIDE, SIDE), float(index)), label


class Computed(Dataset[Any]):
    def __init__(self, count: int) -> None:
        self.count = count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return _compute(index)


class Streamed(IterableDataset[Any]):
    def __init__(self, count: int) -> None:
        self.count = count

    def __iter__(self) -> Iterator[tuple[torch.Tensor, int]]:
        worker = get_worker_info()
        first, step = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(_compute, range(first, self.count, step))
