"""AlbumentationsX, with OpenCV's decoder."""

from typing import Any

import albumentations as A
import cv2
import numpy as np

from bench.job import SIZE, BenchError
from bench.recipes.catalogue import Stages, either_way, fixed
from bench.recipes.cell import Cell
from bench.recipes.pipelines.data_loader import Pipeline, Planes, Work

if not hasattr(A, "Enhance"):
    raise BenchError("the albumentations that is installed is not AlbumentationsX")

cv2.setNumThreads(0)

NONE = (0, 0)

STAGES: Stages = {
    "Resize": lambda given: A.Resize(given.target_size, given.target_size),
    "RandomCrop224": lambda _: A.RandomCrop(SIZE, SIZE, pad_if_needed=True),
    "RandomResizedCrop": lambda given: A.RandomResizedCrop(given.size, given.scale, given.ratio),
    "HorizontalFlip": lambda _: A.HorizontalFlip(p=1),
    "VerticalFlip": lambda _: A.VerticalFlip(p=1),
    "Pad": lambda given: A.Pad(given.padding, given.fill),
    "Rotate": lambda given: A.Rotate(given.angle_range, cv2.INTER_NEAREST, p=1),
    "Affine": lambda given: A.Affine(
        scale=fixed(given.scale),
        translate_px=dict(zip("xy", map(fixed, given.shift), strict=True)),
        rotate=either_way(given.angle),
        shear=dict(zip("xy", map(fixed, given.shear), strict=True)),
        p=1,
    ),
    "Perspective": lambda given: A.Perspective(given.scale, p=1),
    # It takes no alpha or sigma, and draws its displacements on a coarse grid.
    "Elastic": lambda _: A.ElasticTransform(p=1),
    "ColorJitter": lambda given: A.ColorJitter(
        *map(fixed, (given.brightness, given.contrast, given.saturation, given.hue)), p=1
    ),
    "ChannelShuffle": lambda _: A.ChannelShuffle(p=1),
    "Grayscale": lambda given: A.ToGray(given.num_output_channels, p=1),
    "RGBShift": lambda given: A.RGBShift(*[either_way(given.pixel_shift)] * 3, p=1),
    "GaussianBlur": lambda given: A.GaussianBlur(given.kernel_size, fixed(given.sigma), p=1),
    "GaussianNoise": lambda given: A.GaussNoise(
        fixed(given.std), fixed(given.mean), given.per_channel, p=1
    ),
    "Invert": lambda _: A.InvertImg(p=1),
    "Posterize": lambda given: A.Posterize(fixed(given.bits), p=1),
    "Solarize": lambda given: A.Solarize(fixed(given.threshold), p=1),
    "Sharpen": lambda given: A.Sharpen(given.alpha, given.lightness, p=1),
    "AutoContrast": lambda _: A.AutoContrast(method="pil", p=1),
    "Equalize": lambda given: A.Equalize(given.mode, p=1),
    "Erasing": lambda given: A.Erasing(given.scale, given.ratio, given.fill, p=1),
    "JpegCompression": lambda given: A.ImageCompression("jpeg", fixed(given.quality), p=1),
    "RandomGamma": lambda given: A.RandomGamma(fixed(given.gamma), p=1),
    "PlankianJitter": lambda given: A.PlanckianJitter(given.mode, p=1),
    "MedianBlur": lambda given: A.MedianBlur(fixed(given.blur_limit), p=1),
    "MotionBlur": lambda given: A.MotionBlur(
        fixed(given.kernel_size),
        angle_range=given.angle_range,
        direction_range=given.direction_range,
        p=1,
    ),
    "CLAHE": lambda given: A.CLAHE(given.clip_limit, given.tile_grid_size, p=1),
    "Brightness": lambda given: A.RandomBrightnessContrast(given.brightness_limit, NONE, p=1),
    "Contrast": lambda given: A.RandomBrightnessContrast(NONE, given.contrast_limit, p=1),
    "Blur": lambda given: A.Blur(fixed(given.radius), p=1),
    "ChannelDropout": lambda _: A.ChannelDropout(p=1),
    "LinearIllumination": lambda _: A.Illumination("linear", angle_range=fixed(90), p=1),
    "CornerIllumination": lambda _: A.Illumination("corner", p=1),
    "GaussianIllumination": lambda _: A.Illumination("gaussian", p=1),
    "Hue": lambda given: A.HueSaturationValue(either_way(given.hue), NONE, NONE, p=1),
    "PlasmaBrightness": lambda given: A.PlasmaBrightnessContrast(
        contrast_range=NONE, roughness=given.roughness, p=1
    ),
    "PlasmaContrast": lambda given: A.PlasmaBrightnessContrast(
        brightness_range=NONE, roughness=given.roughness, p=1
    ),
    "PlasmaShadow": lambda given: A.PlasmaShadow(roughness=given.roughness, p=1),
    "Rain": lambda given: A.RandomRain(
        drop_width=given.drop_width, brightness_coefficient=given.brightness_coefficient, p=1
    ),
    "SaltAndPepper": lambda given: A.SaltAndPepper(given.amount, given.salt_vs_pepper, p=1),
    "Saturation": lambda given: A.HueSaturationValue(
        NONE, either_way(255 * given.saturation_factor), NONE, p=1
    ),
    "Snow": lambda given: A.RandomSnow(snow_point_range=given.snow_point_range, p=1),
    "OpticalDistortion": lambda given: A.OpticalDistortion(
        either_way(given.distort_limit), mode=given.mode, p=1
    ),
    "Shear": lambda given: A.Affine(shear=fixed(given.shear), p=1),
    "ThinPlateSpline": lambda given: A.ThinPlateSpline(
        fixed(given.distortion_scale), given.num_control_points, p=1
    ),
    "PhotoMetricDistort": lambda given: A.PhotoMetricDistort(**vars(given), distort_p=1, p=1),
    "ColorJiggle": lambda given: A.ColorJitter(
        given.brightness, given.contrast, given.saturation, given.hue, p=1
    ),
    "LongestMaxSize": lambda given: A.LongestMaxSize(given.max_size),
    "SmallestMaxSize": lambda given: A.SmallestMaxSize(given.max_size),
    "Transpose": lambda _: A.Transpose(p=1),
    "RandomRotate90": lambda _: A.RandomRotate90(p=1),
    "RandomJigsaw": lambda given: A.RandomGridShuffle(given.grid, p=1),
    "EnhanceEdge": lambda given: A.Enhance(given.mode, given.alpha_range, p=1),
    "EnhanceDetail": lambda given: A.Enhance(given.mode, given.alpha_range, p=1),
    "UnsharpMask": lambda given: A.UnsharpMask(
        given.blur_limit, fixed(given.sigma_limit), given.alpha, given.threshold, p=1
    ),
}


def unmirrored(image: Any) -> Any:
    """A horizontal flip returns a view, which NumPy would copy many times slower than this."""
    return cv2.flip(image[:, ::-1], 1) if image.strides[1] < 0 else image


def build(cell: Cell) -> Pipeline:
    stages = list(cell.recipe.make(STAGES).values())
    transform = A.Compose(stages, seed=cell.seed, telemetry=False)

    def load(file: str, planes: Planes) -> None:
        image = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR_RGB)
        image = transform(image=image)["image"]
        # Given planes of another size, OpenCV would silently write elsewhere.
        if image.shape != (SIZE, SIZE, 3) or image.dtype != np.uint8:
            raise BenchError(f"the recipe gives {image.dtype} {image.shape}")
        cv2.split(unmirrored(image), list(planes))

    return Pipeline(cell, Work(load))
