"""Pillow."""

import io
import math
import random
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from bench.job import SIZE
from bench.recipes.catalogue import Stages, either_way, from_one
from bench.recipes.cell import Cell
from bench.recipes.pipelines import geometry
from bench.recipes.pipelines.data_loader import Pipeline, Planes, Work

Step = Callable[[Image.Image], Image.Image]

BILINEAR = Image.Resampling.BILINEAR
UNSHARP_RADIUS = 1.1  # OpenCV's sigma for the middle of the recipe's kernel sizes.


def _random_crop(image: Image.Image) -> Image.Image:
    # Pillow fills what lies outside the image with zeros.
    left, top = (geometry.random_start(side) for side in image.size)
    return image.crop((left, top, left + SIZE, top + SIZE))


def _random_resized_crop(given: Any) -> Step:
    def step(image: Image.Image) -> Image.Image:
        box = (0, 0, *image.size)
        for _ in range(10):
            area = image.width * image.height * random.uniform(*given.scale)
            ratio = math.exp(random.uniform(*map(math.log, given.ratio)))
            width, height = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
            if 0 < width <= image.width and 0 < height <= image.height:
                left = random.randint(0, image.width - width)
                top = random.randint(0, image.height - height)
                box = (left, top, left + width, top + height)
                break
        return image.resize(given.size, BILINEAR, box)

    return step


def _warp(image: Image.Image, matrix: list[float]) -> Image.Image:
    return image.transform(image.size, Image.Transform.AFFINE, matrix, BILINEAR)


def _affine(given: Any) -> Step:
    def step(image: Image.Image) -> Image.Image:
        angle = random.uniform(*either_way(given.angle))
        return _warp(image, geometry.inverse_affine(given.shear, angle, given.scale, given.shift))

    return step


def _shear(given: Any) -> Step:
    matrix = geometry.inverse_affine([given.shear] * 2)
    return lambda image: _warp(image, matrix)


def _compress(given: Any) -> Step:
    def step(image: Image.Image) -> Image.Image:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=given.quality)
        return Image.open(file)

    return step


def _enhance(kind: Any, factors: tuple[float, float]) -> Step:
    return lambda image: kind(image).enhance(random.uniform(*factors))


def _filter(kind: Any) -> Step:
    return lambda image: image.filter(kind)


def _blend_with(kind: Any, alphas: list[float]) -> Step:
    return lambda image: Image.blend(image, image.filter(kind), random.uniform(*alphas))


def _unsharp_mask(given: Any) -> Step:
    def step(image: Image.Image) -> Image.Image:
        percent = round(100 * random.uniform(*given.alpha))
        return image.filter(ImageFilter.UnsharpMask(UNSHARP_RADIUS, percent, given.threshold))

    return step


STAGES: Stages = {
    "Resize": lambda given: lambda image: image.resize([given.target_size] * 2, BILINEAR),
    "RandomCrop224": lambda _: _random_crop,
    "RandomResizedCrop": _random_resized_crop,
    "HorizontalFlip": lambda _: ImageOps.mirror,
    "VerticalFlip": lambda _: ImageOps.flip,
    "Pad": lambda given: lambda image: ImageOps.expand(image, given.padding, given.fill),
    "Rotate": lambda given: lambda image: image.rotate(random.uniform(*given.angle_range)),
    "Affine": _affine,
    "Grayscale": lambda _: lambda image: image.convert("L").convert("RGB"),
    "GaussianBlur": lambda given: _filter(ImageFilter.GaussianBlur(given.sigma)),
    "Invert": lambda _: ImageOps.invert,
    "Posterize": lambda given: lambda image: ImageOps.posterize(image, given.bits),
    "Solarize": lambda given: lambda image: ImageOps.solarize(image, 255 * given.threshold),
    "AutoContrast": lambda _: ImageOps.autocontrast,
    "Equalize": lambda _: ImageOps.equalize,
    "JpegCompression": _compress,
    "MedianBlur": lambda given: _filter(ImageFilter.MedianFilter(given.blur_limit)),
    "Brightness": lambda given: _enhance(ImageEnhance.Brightness, from_one(given.brightness_limit)),
    "Contrast": lambda given: _enhance(ImageEnhance.Contrast, from_one(given.contrast_limit)),
    "Blur": lambda given: _filter(ImageFilter.BoxBlur(given.radius // 2)),
    "Saturation": lambda given: _enhance(
        ImageEnhance.Color, from_one(either_way(given.saturation_factor))
    ),
    "Shear": _shear,
    "Transpose": lambda _: lambda image: image.transpose(Image.Transpose.TRANSPOSE),
    "EnhanceEdge": lambda given: _blend_with(ImageFilter.EDGE_ENHANCE, given.alpha_range),
    "EnhanceDetail": lambda given: _blend_with(ImageFilter.DETAIL, given.alpha_range),
    "UnsharpMask": _unsharp_mask,
}


def build(cell: Cell) -> Pipeline:
    steps = cell.recipe.make(STAGES).values()

    def load(file: str, planes: Planes) -> None:
        with Image.open(file) as photo:
            # Converting copies the photo even when there is nothing to convert.
            image = photo if photo.mode == "RGB" else photo.convert("RGB")
            for step in steps:
                image = step(image)
            np.copyto(planes, np.asarray(image).transpose(2, 0, 1))

    return Pipeline(cell, Work(load))
