"""Mixing on the device, where only a batch shows whether its images have one size."""

import pytest
from on_device import assert_as_on_cpu, labelled

import stoker
from stoker import transforms as T

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("gpu")]

MIXER = T.CutMix(num_classes=5)


def test_images_that_prove_alike_are_mixed():
    assert_as_on_cpu(labelled(), transform=lambda image: image[:40, :48], batch_transform=MIXER)


def test_images_that_differ_are_refused_only_if_they_are_to_be_mixed():
    options = {"transform": lambda image: image, "fields": ("image", "label")}
    assert_as_on_cpu(labelled(), batch_transform=T.RandomApply([MIXER], 0), **options)
    loader = stoker.Loader(labelled(), 4, device="cuda", batch_transform=MIXER, **options)
    with loader, pytest.raises(ValueError, match="'image' cannot make one array"):
        next(iter(loader))
