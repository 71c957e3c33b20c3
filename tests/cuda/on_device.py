"""Compares a loader on the device with the same on the CPU."""

import numpy as np

import stoker
from samples import MEAN, STD, photos
from stoker import transforms as T

FINISH = [T.ToTensor(), T.Normalize(MEAN, STD)]
TRAIN = T.Compose([T.RandomResizedCrop(56), T.RandomHorizontalFlip(), *FINISH])


def labelled(count=14, **options):
    return stoker.open({"image": photos(count, 64, 100, **options), "label": np.arange(count) % 5})


def assert_same(actual, expected):
    """Bit for bit, and laid out alike."""
    import torch

    assert type(actual) is type(expected)
    if isinstance(expected, torch.Tensor):
        assert actual.is_cuda == torch.cuda.is_available()
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        bits = [each.cpu().reshape(-1).view(torch.uint8) for each in (actual, expected)]
        assert torch.equal(*bits)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(list(actual.values()), list(expected.values()))
    elif isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair)
    else:
        assert actual == expected


def both(data, batch_size=4, decode="cpu", **options):
    """The batches of each, and the statistics of the one on the device."""
    with stoker.Loader(data, batch_size, output="torch", **options) as loader:
        expected = list(loader)
    with stoker.Loader(data, batch_size, device="cuda", decode=decode, **options) as loader:
        return list(loader), expected, loader.stats()


def assert_as_on_cpu(data, batch_size=4, **options):
    actual, expected, _ = both(data, batch_size, **options)
    assert expected
    assert_same(actual, expected)
    return actual
