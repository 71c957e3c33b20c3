"""PyPI's turboloader."""

import itertools
from collections.abc import Iterator
from typing import Any

import turboloader

from bench.job import SIZE, BenchError, Epochs, Job


def build(job: Job) -> Epochs:
    if job.recipe == "crop":
        raise BenchError("its batched paths resize every photo to a fixed size before any crop")
    # For the same reason the nearest that it comes to val is a plain resize.
    loader = turboloader.DataLoader(
        job.paths[0],
        batch_size=job.batch_size,
        num_workers=job.threads,
        image_size=SIZE,
        output_format="pytorch",
        transform=turboloader.ImageNetNormalize(),
        shuffle=True,
        train_aug=job.recipe == "train",
    )
    numbers = itertools.count()

    def epoch() -> Iterator[tuple[Any, Any]]:
        loader.set_epoch(next(numbers))
        return ((images, details["indices"]) for images, details in loader)

    return epoch
