"""Datasets whose attributes were changed to something unusual still give torch's batches."""

from collections import UserList

import pytest

pytestmark = pytest.mark.full

NATIVE, TORCH = "natively on", "torch's own loader"


@pytest.fixture(scope="module")
def given():
    import torch_data

    return torch_data


def test_samples_that_are_no_plain_list(given, tmp_path):
    from torchvision.datasets import ImageFolder

    dataset = ImageFolder(given.write_folder(tmp_path, 6), given.fixed())
    dataset.samples = UserList(dataset.samples)
    assert "are a UserList" in given.assert_as_torch(dataset, TORCH, batch_size=4).explain()


def test_pixels_with_alpha(given):
    dataset = given.cifar(given.v1.ToTensor())
    dataset.data = dataset.data[..., [0, 1, 2, 0]]
    assert "grey or RGB bytes" in given.assert_as_torch(dataset, TORCH, batch_size=4).explain()


def test_a_subset_with_odd_indices_beside_its_own_dataset(given):
    from torch.utils.data import ConcatDataset, Subset

    first, second = given.cifar(given.fixed(), 5), given.cifar(given.fixed(), 7)
    dataset = ConcatDataset([Subset(first, UserList([3, 1])), second, first])
    loader = given.assert_as_torch(dataset, NATIVE, batch_size=4)
    assert "Subset: in Python" in loader.explain()
