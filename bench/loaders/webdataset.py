"""WebDataset."""

import torch
import webdataset

from bench.job import Epochs, Job
from bench.loaders.torch_common import data_loader, decode, normalized_epochs, uint8_transform

SHUFFLE_BUFFER = 1000
IMAGE_FIELDS = "jpg;jpeg;png;webp"


def build(job: Job) -> Epochs:
    transform = uint8_transform(job.recipe)

    def load(encoded: bytes) -> torch.Tensor:
        return transform(decode(torch.frombuffer(bytearray(encoded), dtype=torch.uint8)))

    samples = (
        webdataset.WebDataset(job.paths, shardshuffle=len(job.paths), empty_check=False)
        .shuffle(SHUFFLE_BUFFER)
        .to_tuple(IMAGE_FIELDS, "cls")
        .map_tuple(load, int)
    )
    # DataLoader collates straight into shared memory, where `.batched()` would copy twice.
    return normalized_epochs(data_loader(samples, job))
