"""TurboLoader's TransformConfig and augmentations, and the loader's options that they ask for."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from stoker import transforms
from stoker._arguments import as_sequence, number, whole
from stoker.transforms import Transform

Kind = TypeVar("Kind")

ResizeMethod = enum.Enum("ResizeMethod", ["NEAREST", "BILINEAR", "BICUBIC"], start=0)
ColorSpace = enum.Enum("ColorSpace", ["RGB", "BGR", "YUV", "GRAY"], start=0)


@dataclass(slots=True)
class TransformConfig:
    enable_resize: bool = False
    resize_width: int = 224
    resize_height: int = 224
    resize_method: ResizeMethod = ResizeMethod.BILINEAR
    enable_normalize: bool = False
    mean: Sequence[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    std: Sequence[float] = field(default_factory=lambda: [1.0, 1.0, 1.0])
    enable_color_convert: bool = False
    src_color: ColorSpace = ColorSpace.RGB
    dst_color: ColorSpace = ColorSpace.RGB
    output_float: bool = False


class AugmentationTransform:
    """One of Stoker's transforms, and the probability that it happens."""

    def __init__(self, native: Transform, probability: float = 1.0) -> None:
        self._native = native
        self.set_probability(probability)

    def set_probability(self, probability: float) -> None:
        self._probability = number("probability", probability, 0, 1)

    def get_probability(self) -> float:
        return self._probability


class RandomHorizontalFlip(AugmentationTransform):
    def __init__(self, probability: float = 0.5) -> None:
        super().__init__(transforms.RandomHorizontalFlip(1), probability)


class RandomVerticalFlip(AugmentationTransform):
    def __init__(self, probability: float = 0.5) -> None:
        super().__init__(transforms.RandomVerticalFlip(1), probability)


class ColorJitter(AugmentationTransform):
    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        super().__init__(transforms.ColorJitter(brightness, contrast, saturation, hue))


class RandomRotation(AugmentationTransform):
    def __init__(self, degrees: float = 0) -> None:
        super().__init__(transforms.RandomRotation(degrees, "bilinear"))


class RandomCrop(AugmentationTransform):
    def __init__(self, width: int, height: int, padding: int = 0) -> None:
        size = whole("height", height, 1), whole("width", width, 1)
        super().__init__(transforms.RandomCrop(size, whole("padding", padding), pad_if_needed=True))


class RandomErasing(AugmentationTransform):
    """Paints a rectangle in one random grey."""

    def __init__(
        self,
        probability: float = 0.5,
        scale_min: float = 0.02,
        scale_max: float = 0.33,
        ratio_min: float = 0.3,
        ratio_max: float = 3.3,
    ) -> None:
        scale, ratio = (scale_min, scale_max), (ratio_min, ratio_max)
        greys = [transforms.RandomErasing(1, scale, ratio, level) for level in range(256)]
        super().__init__(transforms.RandomChoice(greys), probability)


class GaussianBlur(AugmentationTransform):
    def __init__(self, sigma: float = 1.0, kernel_size: int = 5) -> None:
        super().__init__(transforms.GaussianBlur(kernel_size, sigma))


class AugmentationPipeline:
    """Augmentations to run in turn. A seed fixes their draws and the order of a shuffle."""

    def __init__(self, seed: int | None = None) -> None:
        self._transforms: list[AugmentationTransform] = []
        self.set_seed(seed)

    def set_seed(self, seed: int | None) -> None:
        self._seed = None if seed is None else whole("seed", seed, 0, 2**64 - 1)

    def add_transform(self, transform: AugmentationTransform) -> None:
        self._transforms.append(require_instance("transform", transform, AugmentationTransform))

    def clear(self) -> None:
        self._transforms.clear()

    def num_transforms(self) -> int:
        return len(self._transforms)

    def _steps(self) -> list[tuple[Transform, float]]:
        return [(step._native, step.get_probability()) for step in self._transforms]


def require_instance(name: str, value: Any, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a turboloader.{kind.__name__}, not {value!r}")
    return value


def loader_options(
    config: TransformConfig, augmentations: list[tuple[Transform, float]]
) -> dict[str, Any]:
    """Loader's, or none if the pixels stay as they are decoded."""
    source, target = _colour_spaces(config)
    steps: list[Transform] = [] if source == "RGB" else [transforms.ConvertColor(source, "RGB")]
    if config.enable_resize:
        size = [whole(side, getattr(config, side), 1) for side in ("resize_height", "resize_width")]
        method = require_instance("resize_method", config.resize_method, ResizeMethod)
        steps.append(transforms.Resize(size, method.name.lower()))
    steps += (transforms.RandomApply([step], chance) for step, chance in augmentations)
    if target != "RGB":
        steps.append(transforms.ConvertColor("RGB", target))
    if config.output_float or config.enable_normalize:
        steps.append(transforms.ToDtype("float32", scale=True))
    if config.enable_normalize:
        mean, std = (_by_channel(name, getattr(config, name), target) for name in ("mean", "std"))
        steps.append(transforms.Normalize(mean, std))
    mode = "L" if source == "GRAY" else "RGB"
    return {"transform": transforms.Compose(steps), "mode": mode} if steps else {}


def _colour_spaces(config: TransformConfig) -> tuple[str, str]:
    source = require_instance("src_color", config.src_color, ColorSpace).name
    target = require_instance("dst_color", config.dst_color, ColorSpace).name
    unchanged = source == target != "GRAY"
    return (source, target) if config.enable_color_convert and not unchanged else ("RGB", "RGB")


def _by_channel(name: str, given: Sequence[float], space: str) -> list[float]:
    values = as_sequence(given)
    if len(values) not in (1, 3):
        raise ValueError(f"{name} must have 3 values, not be {given!r}")
    if space == "GRAY" and len(set(values)) > 1:
        raise ValueError(f"GRAY has one channel, so {name}'s values must be equal, not {given!r}")
    return values[:1] if space == "GRAY" else values
