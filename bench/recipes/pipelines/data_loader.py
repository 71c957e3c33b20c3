"""PyTorch's DataLoader around a library's work, for the CPU and the GPU alike."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader

from bench import child
from bench.job import MEAN, SIZE, STD, BenchError
from bench.recipes.cell import Cell, in_batches

Planes = NDArray[np.uint8]
SHAPE = (3, SIZE, SIZE)
QUICK_WARM_UP_IMAGES = 8

torch.set_num_threads(1)


@dataclass(frozen=True)
class Work:
    # In a worker: decodes a file, transforms it, and leaves CHW pixels in the array.
    load: Callable[[str, Planes], Any]
    # From a uint8 batch to another, or to floats from 0 to 1.
    augment: Callable[[torch.Tensor], torch.Tensor] | None = None
    on_device: bool = False  # Whether `augment` runs after the transfer, or in a worker.
    group: int = 1  # How many images a worker takes through all the steps at once.


class Finisher:
    """Augments uint8 images and normalises them into a float16 target."""

    def __init__(self, work: Work, device: str) -> None:
        self._augment = work.augment or (lambda images: images)
        mean, deviation = (torch.tensor(each, device=device).view(3, 1, 1) for each in (MEAN, STD))
        self._scales = {torch.uint8: 1 / (255 * deviation), torch.float32: 1 / deviation}
        self._offset = -mean / deviation

    def __call__(self, images: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        augmented = self._augment(images)
        if augmented.shape != target.shape:
            raise BenchError(f"the recipe gives the shape {tuple(augmented.shape)}")
        scale = self._scales[augmented.dtype]
        return target.copy_(augmented.float().contiguous().mul_(scale).add_(self._offset))


class Batches(torch.utils.data.Dataset[Any]):
    """Makes a list of files into a batch, straight into shared memory to spare collation's copy."""

    def __init__(self, work: Work, finish: Finisher | None) -> None:
        self._work = work
        self._finish = finish

    def __getitem__(self, files: list[str]) -> torch.Tensor | str:
        try:
            return self._make(files)
        except Exception as error:
            # The DataLoader would bury the reason under a traceback.
            return child.reason(error)

    def _make(self, files: list[str]) -> torch.Tensor:
        if self._finish is None:
            return self._load(files, _shared(len(files), torch.uint8))
        batch = _shared(len(files), torch.float16)
        size = self._work.group
        scratch = torch.empty(size, *SHAPE, dtype=torch.uint8)
        for group, target in zip(in_batches(files, size), batch.split(size), strict=True):
            self._finish(self._load(group, scratch[: len(group)]), target)
        return batch

    def _load(self, files: list[str], images: torch.Tensor) -> torch.Tensor:
        for file, planes in zip(files, images.numpy(), strict=True):
            self._work.load(file, planes)
        return images


def _shared(images: int, dtype: torch.dtype) -> torch.Tensor:
    shape = (images, *SHAPE)
    storage = torch.UntypedStorage._new_shared(math.prod(shape) * dtype.itemsize)
    return torch.empty(0, dtype=dtype).set_(storage).view(shape)


class Pipeline:
    def __init__(self, cell: Cell, work: Work) -> None:
        torch.manual_seed(cell.seed)
        self._cell = cell
        device = cell.settings.device
        # A GPU is sent uint8 where it can be, which halves the bytes, and normalises it.
        late = work.on_device or (device == "cuda" and work.augment is None)
        self._finish = Finisher(work, device) if late else None
        self._plan: list[list[str]] = []
        self._loader = DataLoader(
            Batches(work, None if late else Finisher(work, "cpu")),
            batch_size=None,
            sampler=self._plan,
            num_workers=cell.settings.workers,
            persistent_workers=True,
            pin_memory=device == "cuda",
            multiprocessing_context="fork",
        )

    def warm_up(self) -> Iterator[torch.Tensor]:
        settings = self._cell.settings
        # On the CPU no buffer outlives a batch, so a short one warms as much as a whole one.
        short = settings.quick and settings.device == "cpu"
        size = min(QUICK_WARM_UP_IMAGES, settings.batch_size) if short else settings.batch_size
        return self._run(in_batches(self._cell.warm_up_files, size)[: settings.workers])

    def timed(self) -> Iterator[torch.Tensor]:
        return self._run(in_batches(self._cell.timed_files, self._cell.settings.batch_size))

    def _run(self, plan: list[list[str]]) -> Iterator[torch.Tensor]:
        self._plan[:] = plan
        return map(self._deliver, self._loader)

    def _deliver(self, batch: torch.Tensor | str) -> torch.Tensor:
        if isinstance(batch, str):
            raise BenchError(batch)
        batch = batch.to(self._cell.settings.device, non_blocking=True)
        if self._finish is None:
            return batch
        return self._finish(batch, torch.empty_like(batch, dtype=torch.float16))
