"""Kornia's augmentations on float batches, in the workers or on the GPU."""

from collections.abc import Callable
from typing import Any

import kornia.augmentation as K
import numpy as np
import torch
from kornia.io import ImageLoadType, load_image

from bench.job import SIZE
from bench.recipes.catalogue import SIZING_STAGES, Stages, either_way, fixed, from_one
from bench.recipes.cell import Cell
from bench.recipes.pipelines import geometry
from bench.recipes.pipelines.data_loader import Pipeline, Planes, Work

Step = Callable[[torch.Tensor], torch.Tensor]

# Enough to share the cost of a call, and few enough to stay in the cache.
GROUP = 8
# The recipe gives no count, and Kornia's default of 1,000 or more would hide the photo.
DROPS = 80


def _random_crop(image: torch.Tensor) -> torch.Tensor:
    """Slices, since Kornia's own crop needs the whole photo in floats, which costs far more."""
    height, width = image.shape[-2:]
    top, left = geometry.random_start(height), geometry.random_start(width)
    if height >= SIZE and width >= SIZE:
        return image[..., top : top + SIZE, left : left + SIZE]
    return torch.nn.functional.pad(image, (-left, left + SIZE - width, -top, top + SIZE - height))


def _on_photo(resize: Step) -> Step:
    return lambda image: resize(image.float())[0]


def _elastic(given: Any) -> Step:
    # Kornia's alpha is a share of half the image, and its default kernel suits a far larger sigma.
    side = 2 * round(3 * given.sigma) + 1
    return K.RandomElasticTransform(fixed(side), fixed(given.sigma), fixed(given.alpha / SIZE), p=1)


def _fisheye(given: Any) -> Step:
    centre = torch.zeros(2)
    gamma = torch.tensor(from_one(either_way(given.distort_limit)))
    return K.RandomFisheye(centre, centre, gamma, p=1)


STAGES: Stages = {
    "Resize": lambda given: _on_photo(K.Resize(fixed(given.target_size))),
    "RandomCrop224": lambda _: _random_crop,
    "RandomResizedCrop": lambda given: _on_photo(
        K.RandomResizedCrop(tuple(given.size), given.scale, given.ratio)
    ),
    "HorizontalFlip": lambda _: K.RandomHorizontalFlip(p=1),
    "VerticalFlip": lambda _: K.RandomVerticalFlip(p=1),
    "Rotate": lambda given: K.RandomRotation(given.angle_range, "nearest", p=1),
    "Affine": lambda given: K.RandomAffine(
        given.angle,
        tuple(shift / SIZE for shift in given.shift),
        fixed(given.scale),
        (*fixed(given.shear[0]), *fixed(given.shear[1])),
        p=1,
    ),
    "Perspective": lambda given: K.RandomPerspective(given.scale[1], p=1),
    "Elastic": _elastic,
    "ColorJitter": lambda given: K.ColorJitter(
        *map(fixed, (given.brightness, given.contrast, given.saturation, given.hue)), p=1
    ),
    "ChannelShuffle": lambda _: K.RandomChannelShuffle(p=1),
    "Grayscale": lambda _: K.RandomGrayscale(p=1),
    "RGBShift": lambda given: K.RandomRGBShift(*[given.pixel_shift / 255] * 3, p=1),
    "GaussianBlur": lambda given: K.RandomGaussianBlur(
        tuple(given.kernel_size), fixed(given.sigma), p=1
    ),
    "GaussianNoise": lambda given: K.RandomGaussianNoise(given.mean, given.std, p=1),
    "Invert": lambda _: K.RandomInvert(p=1),
    "Posterize": lambda given: K.RandomPosterize(fixed(given.bits), p=1),
    "Solarize": lambda given: K.RandomSolarize(fixed(given.threshold), 0.0, p=1),
    "Sharpen": lambda given: K.RandomSharpness(from_one(given.alpha), p=1),
    "AutoContrast": lambda _: K.RandomAutoContrast(p=1),
    "Equalize": lambda _: K.RandomEqualize(p=1),
    "Erasing": lambda given: K.RandomErasing(given.scale, given.ratio, float(given.fill), p=1),
    "JpegCompression": lambda given: K.RandomJPEG(fixed(given.quality), p=1),
    "RandomGamma": lambda given: K.RandomGamma(fixed(given.gamma / 100), p=1),
    "PlankianJitter": lambda given: K.RandomPlanckianJitter(given.mode, p=1),
    "MedianBlur": lambda given: K.RandomMedianBlur(fixed(given.blur_limit), p=1),
    "MotionBlur": lambda given: K.RandomMotionBlur(
        given.kernel_size, given.angle_range, given.direction_range, p=1
    ),
    "CLAHE": lambda given: K.RandomClahe(
        tuple(map(float, given.clip_limit)), tuple(given.tile_grid_size), p=1
    ),
    "Brightness": lambda given: K.RandomBrightness(from_one(given.brightness_limit), p=1),
    "Contrast": lambda given: K.RandomContrast(from_one(given.contrast_limit), p=1),
    "Blur": lambda given: K.RandomBoxBlur(fixed(given.radius), given.border_mode, p=1),
    "ChannelDropout": lambda _: K.RandomChannelDropout(p=1),
    "LinearIllumination": lambda given: K.RandomLinearIllumination(tuple(given.gain), p=1),
    "CornerIllumination": lambda given: K.RandomLinearCornerIllumination(tuple(given.gain), p=1),
    "GaussianIllumination": lambda given: K.RandomGaussianIllumination(tuple(given.gain), p=1),
    # The recipe's hue is in OpenCV's units, of which a turn has 180.
    "Hue": lambda given: K.RandomHue(either_way(given.hue / 180), p=1),
    "PlasmaBrightness": lambda given: K.RandomPlasmaBrightness(fixed(given.roughness), p=1),
    "PlasmaContrast": lambda given: K.RandomPlasmaContrast(fixed(given.roughness), p=1),
    "PlasmaShadow": lambda given: K.RandomPlasmaShadow(fixed(given.roughness), p=1),
    "Rain": lambda given: K.RandomRain(
        number_of_drops=fixed(DROPS),
        drop_height=fixed(given.drop_height),
        drop_width=fixed(given.drop_width),
        p=1,
    ),
    "SaltAndPepper": lambda given: K.RandomSaltAndPepperNoise(
        tuple(given.amount), tuple(given.salt_vs_pepper), p=1
    ),
    "Saturation": lambda given: K.RandomSaturation(
        from_one(either_way(given.saturation_factor)), p=1
    ),
    "Snow": lambda given: K.RandomSnow(tuple(given.snow_point_range), p=1),
    "OpticalDistortion": _fisheye,
    "Shear": lambda given: K.RandomShear(fixed(given.shear) * 2, p=1),
    "ThinPlateSpline": lambda given: K.RandomThinPlateSpline(given.distortion_scale, p=1),
    "ColorJiggle": lambda given: K.ColorJiggle(**vars(given), p=1),
    "LongestMaxSize": lambda given: _on_photo(K.LongestMaxSize(given.max_size)),
    "SmallestMaxSize": lambda given: _on_photo(K.SmallestMaxSize(given.max_size)),
    "RandomRotate90": lambda given: K.RandomRotation90(tuple(given.times), p=1),
    "RandomJigsaw": lambda given: K.RandomJigsaw(tuple(given.grid), p=1),
}


def build(cell: Cell) -> Pipeline:
    on_device = cell.variant == "gpu"
    stages = cell.recipe.make(STAGES)
    early = [step for name, step in stages.items() if name in SIZING_STAGES]
    late = torch.nn.Sequential(*(stages[name] for name in stages if name not in SIZING_STAGES))
    late.to(cell.settings.device if on_device else "cpu")

    def load(file: str, planes: Planes) -> None:
        image = load_image(file, ImageLoadType.RGB8)
        for step in early:
            image = step(image)
        rounded = image.round() if image.is_floating_point() else image
        np.copyto(planes, rounded.numpy(), casting="unsafe")

    def augment(images: torch.Tensor) -> torch.Tensor:
        return late(images.float().div_(255))

    if not late:
        return Pipeline(cell, Work(load, on_device=on_device))
    return Pipeline(cell, Work(load, augment, on_device, GROUP))
