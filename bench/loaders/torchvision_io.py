"""PyTorch's DataLoader with torchvision's decoder."""

from torchvision.datasets import ImageFolder

from bench.job import Epochs, Job
from bench.loaders.torch_common import data_loader, decode, normalized_epochs, uint8_transform


def build(job: Job) -> Epochs:
    dataset = ImageFolder(job.paths[0], uint8_transform(job.recipe), loader=decode)
    return normalized_epochs(data_loader(dataset, job))
