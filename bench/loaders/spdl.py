"""Meta's SPDL."""

import random
from collections.abc import Iterator

import torch
from spdl.pipeline import PipelineBuilder
from torchvision.datasets import ImageFolder

from bench.job import SIZE, Epochs, Job
from bench.loaders.torch_common import decode, normalize_into, uint8_transform

Batch = tuple[torch.Tensor, torch.Tensor]

PREFETCH = 2


def build(job: Job) -> Epochs:
    # Any function that releases the GIL may be a stage. On JPEG, torchvision's are faster than
    # spdl.io, which sets up an FFmpeg decoder and filter graph for every image.
    dataset = ImageFolder(job.paths[0], uint8_transform(job.recipe), loader=decode)

    def load(indices: list[int]) -> Batch:
        batch = torch.empty(len(indices), 3, SIZE, SIZE)
        for target, index in zip(batch, indices, strict=True):
            normalize_into(target, dataset[index][0])
        return batch, torch.tensor([dataset.targets[index] for index in indices])

    def epoch() -> Iterator[Batch]:
        pipeline = (
            PipelineBuilder()
            .add_source(random.sample(range(len(dataset)), len(dataset)))
            .aggregate(job.batch_size)
            .pipe(load, concurrency=job.threads)
            .add_sink(PREFETCH)
            .build(num_threads=job.threads)
        )
        with pipeline.auto_stop():
            yield from pipeline

    return epoch
