"""Stoker, doing in each recipe at least the work that AlbumentationsX does."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

import stoker
from bench.job import MEAN, SIZE, STD, BenchError
from bench.recipes.catalogue import Stages, either_way, fixed, from_one
from bench.recipes.cell import Cell
from stoker import transforms as T

NONE = (0, 0)

STAGES: Stages = {
    "Resize": lambda given: T.Resize(fixed(given.target_size)),
    "RandomCrop224": lambda _: T.RandomCrop(SIZE, pad_if_needed=True),
    "RandomResizedCrop": lambda given: T.RandomResizedCrop(given.size, given.scale, given.ratio),
    "HorizontalFlip": lambda _: T.RandomHorizontalFlip(p=1),
    "VerticalFlip": lambda _: T.RandomVerticalFlip(p=1),
    "Pad": lambda given: T.Pad(given.padding, given.fill),
    "Rotate": lambda given: T.RandomRotation(given.angle_range, given.interpolation),
    "Affine": lambda given: T.Affine(
        scale=fixed(given.scale),
        translate_px=dict(zip("xy", map(fixed, given.shift), strict=True)),
        rotate=either_way(given.angle),
        shear=dict(zip("xy", map(fixed, given.shear), strict=True)),
        p=1,
    ),
    "Perspective": lambda given: T.RandomPerspective(given.scale[1], p=1),
    "Elastic": lambda given: T.ElasticTransform(given.alpha, given.sigma),
    "ColorJitter": lambda given: T.ColorJitter(
        *map(fixed, (given.brightness, given.contrast, given.saturation, given.hue))
    ),
    "ChannelShuffle": lambda _: T.RandomChannelPermutation(),
    "Grayscale": lambda given: T.Grayscale(given.num_output_channels),
    "RGBShift": lambda given: T.RGBShift(*[either_way(given.pixel_shift)] * 3, p=1),
    "GaussianBlur": lambda given: T.GaussianBlur(given.kernel_size, given.sigma),
    "GaussianNoise": lambda given: T.GaussianNoise(given.mean, given.std),
    "Invert": lambda _: T.RandomInvert(p=1),
    "Posterize": lambda given: T.RandomPosterize(given.bits, p=1),
    "Solarize": lambda given: T.RandomSolarize(round(255 * given.threshold), p=1),
    "Sharpen": lambda given: T.Sharpen(given.alpha, given.lightness, p=1),
    "AutoContrast": lambda _: T.RandomAutocontrast(p=1),
    "Equalize": lambda _: T.RandomEqualize(p=1),
    "Erasing": lambda given: T.RandomErasing(1, given.scale, given.ratio, given.fill),
    "JpegCompression": lambda given: T.JPEG(given.quality),
    "RandomGamma": lambda given: T.RandomGamma(fixed(given.gamma), p=1),
    "PlankianJitter": lambda given: T.PlanckianJitter(given.mode, p=1),
    "MedianBlur": lambda given: T.MedianBlur(fixed(given.blur_limit), p=1),
    "MotionBlur": lambda given: T.MotionBlur(
        fixed(given.kernel_size),
        angle_range=given.angle_range,
        direction_range=given.direction_range,
        p=1,
    ),
    "CLAHE": lambda given: T.CLAHE(given.clip_limit, given.tile_grid_size, p=1),
    # AlbumentationsX's RandomBrightnessContrast has torchvision's formulas, unlike its forerunner.
    "Brightness": lambda given: T.ColorJitter(brightness=from_one(given.brightness_limit)),
    "Contrast": lambda given: T.ColorJitter(contrast=from_one(given.contrast_limit)),
    "Blur": lambda given: T.Blur(fixed(given.radius), p=1),
    "ChannelDropout": lambda _: T.ChannelDropout(p=1),
    "LinearIllumination": lambda _: T.Illumination("linear", angle_range=fixed(90), p=1),
    "CornerIllumination": lambda _: T.Illumination("corner", p=1),
    "GaussianIllumination": lambda _: T.Illumination("gaussian", p=1),
    "Hue": lambda given: T.HueSaturationValue(either_way(given.hue), NONE, NONE, p=1),
    "PlasmaBrightness": lambda given: T.PlasmaBrightnessContrast(
        contrast_range=NONE, roughness=given.roughness, p=1
    ),
    "PlasmaContrast": lambda given: T.PlasmaBrightnessContrast(
        brightness_range=NONE, roughness=given.roughness, p=1
    ),
    "PlasmaShadow": lambda given: T.PlasmaShadow(roughness=given.roughness, p=1),
    "Rain": lambda given: T.RandomRain(
        drop_width=given.drop_width, brightness_coefficient=given.brightness_coefficient, p=1
    ),
    "SaltAndPepper": lambda given: T.SaltAndPepper(given.amount, given.salt_vs_pepper, p=1),
    "Saturation": lambda given: T.HueSaturationValue(
        NONE, either_way(255 * given.saturation_factor), NONE, p=1
    ),
    "Snow": lambda given: T.RandomSnow(snow_point_range=given.snow_point_range, p=1),
    "OpticalDistortion": lambda given: T.OpticalDistortion(
        either_way(given.distort_limit), mode=given.mode, p=1
    ),
    "Shear": lambda given: T.Affine(shear=fixed(given.shear), p=1),
    "ThinPlateSpline": lambda given: T.ThinPlateSpline(
        fixed(given.distortion_scale), given.num_control_points, p=1
    ),
    "PhotoMetricDistort": lambda given: T.RandomPhotometricDistort(
        given.brightness_range, given.contrast_range, given.saturation_range, given.hue_range, p=1
    ),
    "ColorJiggle": lambda given: T.ColorJitter(**vars(given)),
    "LongestMaxSize": lambda given: T.LongestMaxSize(given.max_size),
    "SmallestMaxSize": lambda given: T.SmallestMaxSize(given.max_size),
    "Transpose": lambda _: T.Transpose(p=1),
    "RandomRotate90": lambda _: T.RandomRotate90(p=1),
    "RandomJigsaw": lambda given: T.RandomGridShuffle(given.grid, p=1),
    "EnhanceEdge": lambda given: T.Enhance(given.mode, given.alpha_range, p=1),
    "EnhanceDetail": lambda given: T.Enhance(given.mode, given.alpha_range, p=1),
    "UnsharpMask": lambda given: T.UnsharpMask(
        given.blur_limit, fixed(given.sigma_limit), given.alpha, given.threshold, p=1
    ),
}


def require_native(loader: stoker.Loader, steps: int) -> None:
    notes = [line for line in loader.explain().splitlines() if line.startswith("transform: ")]
    if len(notes) < steps:
        raise BenchError(f"explain() lists {len(notes)} transforms of {steps}")
    if slow := [note for note in notes if not note.endswith(": native")]:
        raise BenchError(f"a step is not native: {slow[0]}")


class Pipeline:
    """An epoch is the timed files and then those for the warm-up."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        steps = [*cell.recipe.make(STAGES).values(), T.ToTensor(), T.Normalize(MEAN, STD)]
        self._loader = stoker.Loader(
            stoker.open({"image": cell.timed_files + cell.warm_up_files}),
            cell.settings.batch_size,
            fields=("image",),
            transform=T.Compose(steps),
            seed=cell.seed,
            threads=cell.settings.workers,
            device=cell.settings.device,
            dtype="float16",
        )
        require_native(self._loader, len(steps))
        self._surveyed = 0

    def warm_up(self) -> Iterator[Any]:
        if self._cell.variant == "first":
            # Resuming behind the timed files leaves them unseen, and so without entry points.
            state = self._loader.state_dict() | {"position": len(self._cell.timed_files)}
            self._loader.load_state_dict(state)
        yield from map(operator.itemgetter(0), self._loader)
        self._surveyed = self._loader.stats()["surveyed"]

    def timed(self) -> Iterator[Any]:
        batches = itertools.islice(self._loader, self._cell.settings.batches)
        return map(operator.itemgetter(0), batches)

    def facts(self) -> dict[str, int]:
        """How many JPEGs had no entry points when the clock was running."""
        return {"surveyed": self._loader.stats()["surveyed"] - self._surveyed}


def build(cell: Cell) -> Pipeline:
    return Pipeline(cell)
