"""stoker.torch.DataLoader on a machine with a CUDA device."""

import pytest

pytestmark = pytest.mark.full

# Of the GPU's clock: long enough for the loader to run far ahead of the copies.
BUSY_CYCLES = 10**9


def as_list(samples):
    return samples


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "collate_fn": as_list}], ids=str
)
def test_pinned_batches_outlive_copies_that_are_still_queued(options):
    import torch

    if not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    import torch_data as given

    dataset = given.cifar(given.fixed(), 96)
    expected = torch.stack([image for image, _ in dataset])
    loader = given.DataLoader(dataset, 4, pin_memory=True, **options)
    assert "natively" in loader.explain()
    copies = []
    torch.cuda._sleep(BUSY_CYCLES)
    for batch in loader:
        images = [image[None] for image, _ in batch] if "collate_fn" in options else batch[:1]
        assert all(each.is_pinned() for each in images)
        assert "collate_fn" in options or batch[1].is_pinned()
        copies += [each.to("cuda", non_blocking=True) for each in images]
        del batch, images
    assert torch.equal(torch.cat(copies).cpu(), expected)
