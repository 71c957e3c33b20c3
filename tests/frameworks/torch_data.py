"""Small torchvision datasets, and comparisons with torch's own loader.

This imports torch, so tests import it inside their fixtures.
"""

import numpy as np
import torch
from PIL import Image
from torchvision import datasets
from torchvision import transforms as v1

from samples import MEAN, STD, encode, picture
from stoker.torch import DataLoader

TorchLoader = torch.utils.data.DataLoader


def write_folder(root, count=14):
    sizes = np.random.default_rng(count).integers(40, 70, (count, 2))
    for index, size in enumerate(sizes):
        kind = "PNG" if index % 5 == 4 else "JPEG"
        path = root / "abc"[index % 3] / f"{index:02}.{kind.lower()}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode(picture(*size, index, 1 if index == 3 else 3), kind))
    return root


def fixed():
    return v1.Compose([v1.Resize(36), v1.CenterCrop(32), v1.ToTensor(), v1.Normalize(MEAN, STD)])


def drawn():
    return v1.Compose([v1.RandomResizedCrop(16), v1.RandomHorizontalFlip(), v1.ToTensor()])


def _in_memory(kind, data, targets, transform):
    """Without the files that the constructor would ask for."""
    dataset = kind.__new__(kind)
    datasets.VisionDataset.__init__(dataset, "", transform=transform)
    dataset.data, dataset.targets = data, targets
    return dataset


def cifar(transform, count=10, kind=datasets.CIFAR100):
    data = np.stack([picture(32, 32, seed + count) for seed in range(count)])
    return _in_memory(kind, data, list(range(count)), transform)


def mnist(transform, count=10):
    data = np.stack([picture(28, 28, seed, 1)[:, :, 0] for seed in range(count)])
    return _in_memory(datasets.FashionMNIST, torch.from_numpy(data), torch.arange(count), transform)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        assert torch.equal(ours, theirs)
    elif isinstance(theirs, Image.Image):
        assert (ours.mode, ours.size, ours.tobytes()) == (
            theirs.mode,
            theirs.size,
            theirs.tobytes(),
        )
    elif isinstance(theirs, list | tuple):
        for mine, reference in zip(ours, theirs, strict=True):
            assert_same(mine, reference)
    else:
        assert np.array_equal(ours, theirs)


def assert_as_torch(dataset, runs, options=dict, epochs=1, **more):
    """The batches and what is left of the generator. `options` makes those that have a state."""
    results = []
    for kind in (TorchLoader, DataLoader):
        torch.manual_seed(5)
        loader = kind(dataset, **options(), **more)
        results.append([len(loader), [list(loader) for _ in range(epochs)], torch.rand(1)])
    assert runs in loader.explain().splitlines()[0], loader.explain()
    assert_same(results[1], results[0])
    return loader


def labels(batches):
    return [label for _, targets in batches for label in targets.tolist()]
