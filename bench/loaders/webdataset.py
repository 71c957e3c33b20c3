"""WebDataset."""

from collections.abc import Callable
from typing import Any

import webdataset
from torch.utils.data import DataLoader

from bench.job import Epochs, Job
from bench.loaders.torch_common import bytes_transform, data_loader, normalized_epochs

SHUFFLE_BUFFER = 1000
IMAGE_FIELDS = "jpg;jpeg;png;webp"


def make_loader(job: Job, load: Callable[[bytes], Any]) -> DataLoader[Any]:
    samples = (
        webdataset.WebDataset(
            job.paths,
            shardshuffle=len(job.paths),
            empty_check=False,
            nodesplitter=webdataset.split_by_node,
            **job.options,
        )
        .shuffle(SHUFFLE_BUFFER)
        .to_tuple(IMAGE_FIELDS, "cls")
        .map_tuple(load, int)
    )
    # DataLoader collates straight into shared memory, where `.batched()` would copy twice.
    return data_loader(samples, job)


def build(job: Job) -> Epochs:
    return normalized_epochs(make_loader(job, bytes_transform(job.recipe)))
