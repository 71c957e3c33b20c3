"""A map's tensors, against torch's own collation."""

from collections import UserDict

import pytest

import stoker
from samples import picture
from stoker import transforms as T

pytestmark = pytest.mark.full


def test_values_are_collated_as_torch_collates_them():
    import torch

    def describe(sample):
        number = sample["index"]
        return {
            "image": torch.from_numpy(picture(5, 6, number)).permute(2, 0, 1),
            "tokens": UserDict(ids=torch.full((1, 3), number), seen=torch.ones(3, dtype=bool)),
            "weight": torch.tensor(number / 4, requires_grad=True),
            "label": number,
            "score": number / 3,
        }

    data, fields = stoker.open({"n": range(4)}), tuple(describe({"index": 0}))
    options = {"map": describe, "fields": fields, "transform": T.ToImage(), "output": "torch"}
    (batch,) = stoker.Loader(data, 4, **options)
    expected = torch.utils.data.default_collate([describe({"index": n}) for n in range(4)])
    torch.testing.assert_close(dict(zip(fields, batch, strict=True)), expected, rtol=0, atol=0)


def test_tensors_may_be_ragged_or_targets():
    import torch

    def describe(sample):
        count = sample["index"] + 1
        return sample | {
            "boxes": torch.tensor([[0.0, 1, 2, 3]] * count),
            "labels": torch.arange(count),
            "ragged": torch.full((count,), 1.5, dtype=torch.bfloat16),
        }

    ((boxes, labels, ragged),) = stoker.Loader(
        stoker.open({"image": [picture(5, 6)] * 2}),
        2,
        map=describe,
        fields=("boxes", "labels", "ragged"),
        targets={"boxes": "boxes"},
        transform=T.RandomHorizontalFlip(1),
        output="torch",
    )
    torch.testing.assert_close(boxes[1], torch.tensor([[4.0, 1, 6, 3]] * 2))
    torch.testing.assert_close(labels, [torch.arange(1), torch.arange(2)])
    torch.testing.assert_close(ragged, [torch.full((1,), 1.5), torch.full((2,), 1.5)])


def test_the_drop_in_refuses_to_ignore_a_mixs_weights():
    from stoker.torch import DataLoader

    data = stoker.open({"x": [1, 2]})
    with pytest.raises(TypeError, match="the mix's weights"):
        DataLoader(stoker.mix([data, data], [3, 1]))
