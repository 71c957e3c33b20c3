"""What the loaders built on PyTorch share."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from bench.job import MEAN, SIZE, STD, Epochs, Job, geometry

SCALE = 1 / (255 * torch.tensor(STD).view(3, 1, 1))
OFFSET = -255 * torch.tensor(MEAN).view(3, 1, 1) * SCALE

# The workers already fill the cores; more threads inside each operation would only spin.
torch.set_num_threads(1)


def decode(source: str | torch.Tensor) -> torch.Tensor:
    return decode_image(source, mode=ImageReadMode.RGB)


def uint8_transform(recipe: str) -> Callable[[torch.Tensor], torch.Tensor]:
    return v2.Compose(geometry(v2, recipe))


def bytes_transform(recipe: str) -> Callable[[bytes], torch.Tensor]:
    transform = uint8_transform(recipe)

    def load(encoded: bytes) -> torch.Tensor:
        return transform(decode(torch.frombuffer(bytearray(encoded), dtype=torch.uint8)))

    return load


def normalize_into(target: torch.Tensor, image: torch.Tensor) -> None:
    """One image at a time, so that the three passes stay in the cache."""
    target.copy_(image).mul_(SCALE).add_(OFFSET)


def data_loader(dataset: Dataset[Any], job: Job) -> DataLoader[Any]:
    return DataLoader(
        dataset,
        batch_size=job.batch_size,
        shuffle=not isinstance(dataset, IterableDataset),
        num_workers=job.threads,
        persistent_workers=True,
    )


def normalized_epochs(loader: DataLoader[Any]) -> Epochs:
    """Normalising on arrival is faster: uint8 takes a quarter of the shared memory."""

    def normalize(images: torch.Tensor) -> torch.Tensor:
        batch = torch.empty(len(images), 3, SIZE, SIZE)
        for target, image in zip(batch, images, strict=True):
            normalize_into(target, image)
        return batch

    return lambda: ((normalize(images), labels) for images, labels in loader)
