"""torchvision's v2 transforms on uint8 tensors, in the workers or on the GPU."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

from bench.job import SIZE
from bench.recipes.catalogue import SIZING_STAGES, Stages, fixed, from_one
from bench.recipes.cell import Cell
from bench.recipes.pipelines.data_loader import Pipeline, Planes, Work

BILINEAR = v2.InterpolationMode.BILINEAR

ON_ANY_DEVICE: Stages = {
    "Resize": lambda given: v2.Resize([given.target_size] * 2),
    "RandomCrop224": lambda _: v2.RandomCrop(SIZE, pad_if_needed=True),
    "RandomResizedCrop": lambda given: v2.RandomResizedCrop(given.size, given.scale, given.ratio),
    "HorizontalFlip": lambda _: v2.RandomHorizontalFlip(p=1),
    "VerticalFlip": lambda _: v2.RandomVerticalFlip(p=1),
    "Pad": lambda given: v2.Pad(given.padding, given.fill),
    "Rotate": lambda given: v2.RandomRotation(given.angle_range, fill=None),
    "Affine": lambda given: v2.RandomAffine(
        given.angle,
        [shift / SIZE for shift in given.shift],
        fixed(given.scale),
        [*fixed(given.shear[0]), *fixed(given.shear[1])],
        BILINEAR,
        fill=None,
    ),
    "Perspective": lambda given: v2.RandomPerspective(given.scale[1], p=1, fill=None),
    "Elastic": lambda given: v2.ElasticTransform(given.alpha, given.sigma, fill=None),
    "ColorJitter": lambda given: v2.ColorJitter(
        *map(fixed, (given.brightness, given.contrast, given.saturation, given.hue))
    ),
    "ChannelShuffle": lambda _: v2.RandomChannelPermutation(),
    "Grayscale": lambda given: v2.Grayscale(given.num_output_channels),
    "GaussianBlur": lambda given: v2.GaussianBlur(given.kernel_size, given.sigma),
    "GaussianNoise": lambda given: v2.GaussianNoise(given.mean, given.std),
    "Invert": lambda _: v2.RandomInvert(p=1),
    "Posterize": lambda given: v2.RandomPosterize(given.bits, p=1),
    "Solarize": lambda given: v2.RandomSolarize(round(255 * given.threshold), p=1),
    "Sharpen": lambda given: v2.RandomAdjustSharpness(1 + given.alpha[1], p=1),
    "AutoContrast": lambda _: v2.RandomAutocontrast(p=1),
    "Equalize": lambda _: v2.RandomEqualize(p=1),
    "Erasing": lambda given: v2.RandomErasing(1, given.scale, given.ratio, given.fill, True),
    "Brightness": lambda given: v2.ColorJitter(brightness=from_one(given.brightness_limit)),
    "Contrast": lambda given: v2.ColorJitter(contrast=from_one(given.contrast_limit)),
    "PhotoMetricDistort": lambda given: v2.RandomPhotometricDistort(
        given.brightness_range, given.contrast_range, given.saturation_range, given.hue_range, p=1
    ),
    "ColorJiggle": lambda given: v2.ColorJitter(**vars(given)),
}
STAGES: Stages = {**ON_ANY_DEVICE, "JpegCompression": lambda given: v2.JPEG(given.quality)}

# v2 draws once for a whole batch, so only these, which draw nothing, may be given one.
WITHOUT_DRAWS = frozenset(
    {"HorizontalFlip", "VerticalFlip", "Grayscale", "GaussianBlur", "GaussianNoise", "Invert"}
    | {"Posterize", "Solarize", "Sharpen", "AutoContrast", "Equalize", "Brightness", "Contrast"}
)


def _on_batches(stages: dict[str, Any]) -> Callable[[torch.Tensor], torch.Tensor]:
    def augment(images: torch.Tensor) -> torch.Tensor:
        for name, step in stages.items():
            whole = name in WITHOUT_DRAWS
            images = step(images) if whole else torch.stack([step(image) for image in images])
        return images

    return augment


def build(cell: Cell) -> Pipeline:
    on_device = cell.variant == "gpu"
    stages = cell.recipe.make(ON_ANY_DEVICE if on_device else STAGES)
    sizing = [step for name, step in stages.items() if name in SIZING_STAGES]
    rest = {name: step for name, step in stages.items() if name not in SIZING_STAGES}
    in_worker = {} if on_device else rest

    def load(file: str, planes: Planes) -> None:
        image = decode_image(file, ImageReadMode.RGB)
        for step in sizing:
            image = step(image)
        for name, step in in_worker.items():
            # The decoder leaves the channels interleaved. Most steps are faster on planes.
            if name != "JpegCompression":
                image = torch.from_numpy(np.ascontiguousarray(image.numpy()))
            image = step(image)
        np.copyto(planes, image.numpy())

    return Pipeline(cell, Work(load, _on_batches(rest) if on_device and rest else None, on_device))
