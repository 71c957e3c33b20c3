"""PyTorch's DataLoader with Pillow, as most training scripts have it."""

from torchvision import transforms
from torchvision.datasets import ImageFolder

from bench.job import MEAN, STD, Epochs, Job, geometry
from bench.loaders.torch_common import data_loader


def build(job: Job) -> Epochs:
    conversion = [transforms.ToTensor(), transforms.Normalize(MEAN, STD, inplace=True)]
    transform = transforms.Compose(geometry(transforms, job.recipe) + conversion)
    loader = data_loader(ImageFolder(job.paths[0], transform), job)
    return lambda: loader
