"""Transforms that mix the images of a batch."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from stoker._arguments import number, whole
from stoker._hook import default_seed
from stoker._mixing import Mix, mix_images, mix_labels, sides_of
from stoker._pixels import dtype_name, is_tensor, looks_channels_first
from stoker._program import Program
from stoker.transforms._base import Transform
from stoker.transforms._compose import Trial
from stoker.transforms._counterparts import COUNTERPARTS

LabelsGetter = str | Callable[[Any], Any] | None

MOST_CLASSES = 2**24


def concentration(alpha: float) -> float:
    """The parameter of a Beta or Dirichlet distribution."""
    return number("alpha", alpha, 1e-6, 1e6)


class Mixer(Transform):
    """Mixes each image and label with the one before it, so the data should be shuffled."""

    cuts: bool

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        num_classes: int | None = None,
        labels_getter: LabelsGetter = "default",
    ) -> None:
        self.alpha = concentration(alpha)
        self.num_classes = (
            None if num_classes is None else whole("num_classes", num_classes, 1, MOST_CLASSES)
        )
        if not (labels_getter is None or isinstance(labels_getter, str) or callable(labels_getter)):
            raise TypeError(
                'labels_getter must be "default", a field\'s name, a callable or None, '
                f"not {labels_getter!r}"
            )
        self.labels_getter = labels_getter

    def __call__(  # type: ignore[override]
        self,
        images: Any,
        labels: Any,
        seed: int | None = None,
        *,
        channels_first: bool | None = None,
    ) -> tuple[Any, Any]:
        """Mixes a copy of one batch, of arrays or of tensors. Without a seed, each call differs.

        Tensors are NCHW. Arrays are taken as a transform takes one image.
        """
        seed = default_seed() if seed is None else whole("seed", seed, 0, 2**64 - 1)
        rng = np.random.default_rng(seed)
        mixes = [self._draw(rng)]
        if getattr(images, "ndim", None) != 4 or not 0 < len(images) == len(labels):
            raise ValueError(
                f"{type(self).__name__} takes a batch of images with 4 axes, and a label for each"
            )
        if channels_first is None:
            channels_first = is_tensor(images) or looks_channels_first(images.shape[1:])
        weights = mix_labels(
            np.asarray(labels), self.num_classes, mixes, sides_of(images[0], channels_first)
        )
        dtype = dtype_name(images.dtype)
        if not is_tensor(images):
            return mix_images(np.copy(images), channels_first, dtype, mixes), weights
        import torch

        # NumPy takes no bfloat16 from torch.
        bits = images.clone().view(torch.int16 if dtype == "bfloat16" else images.dtype).numpy()
        mixed = torch.from_numpy(mix_images(bits, channels_first, dtype, mixes))
        return mixed.view(images.dtype), torch.from_numpy(weights)

    def _draw(self, rng: np.random.Generator) -> Mix:
        return Mix(self.cuts, rng.beta(self.alpha, self.alpha), rng.random(), rng.random())

    def _compile(self, program: Program) -> None:
        self._emit(program)

    def _emit(self, program: Program) -> None:
        if not isinstance(program, Trial):
            raise TypeError(
                f"{type(self).__name__} mixes the images of a batch, and cannot work on one; "
                "give it to the loader as batch_transform="
            )


class MixUp(Mixer):
    """Blends each image with its neighbour, by a share from Beta(alpha, alpha)."""

    cuts = False


class CutMix(Mixer):
    """Pastes a box of its neighbour over each image, with an area from Beta(alpha, alpha)."""

    cuts = True


def _arguments_of(given: Any) -> dict[str, Any]:
    getter = given._labels_getter
    default = getattr(getter, "__name__", None) == "_find_labels_default_heuristic"
    return {
        "alpha": given.alpha,
        "num_classes": given.num_classes,
        "labels_getter": "default" if default else getter,
    }


COUNTERPARTS |= {
    "MixUp": lambda given: MixUp(**_arguments_of(given)),
    "CutMix": lambda given: CutMix(**_arguments_of(given)),
}
