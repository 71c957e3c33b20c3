"""TurboLoader 0.4's API over `Loader`. docs/from-turboloader.md says what differs."""

from __future__ import annotations

import contextlib
import enum
import functools
import itertools
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from stoker import transforms
from stoker._arguments import as_sequence, number, whole
from stoker._bad_samples import OnError
from stoker._decode import decode
from stoker._errors import BadSampleError
from stoker._loader import Loader
from stoker._ranks import resolve_ranks
from stoker._sources import Layout, StorageOptions
from stoker._stored_samples import StoredSample, StoredSamples
from stoker.transforms import Transform

# The loader's own batches, from which `next_batch` takes any number of samples.
_CHUNK = 32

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
        self._transforms.append(_instance("transform", transform, AugmentationTransform))

    def clear(self) -> None:
        self._transforms.clear()

    def num_transforms(self) -> int:
        return len(self._transforms)

    def _steps(self) -> list[tuple[Transform, float]]:
        return [(step._native, step.get_probability()) for step in self._transforms]


class _Member(bytes):
    def tobytes(self) -> bytes:
        """TurboLoader's members are arrays, which programs unwrap so."""
        return bytes(self)


class Sample:
    """`data` has the stored bytes of each member, by extension."""

    def __init__(self, stored: StoredSample) -> None:
        self.key, self.index, self._image = stored.key, stored.number, stored.image
        self._members, self._picture = stored.members, stored.picture

    def __repr__(self) -> str:
        return f"<Sample {self.key!r}: {', '.join(self._members)}>"

    @functools.cached_property
    def data(self) -> dict[str, bytes]:
        return {name: _Member(value) for name, value in self._members.items()}

    def get_data(self, extension: str) -> bytes:
        name = extension.removeprefix(".").lower()
        if name not in self._members:
            raise KeyError(f"{self!r} has no member {extension!r}")
        return self._members[name]

    def get_image(self) -> NDArray[Any]:
        """(H, W, C). If the workers have not decoded it, this does."""
        if self._image is None:
            if self._picture is None:
                raise BadSampleError(f"{self!r} has no member that is its image")
            try:
                self._image = decode(self._picture, exif=False)
            except BadSampleError as error:
                raise BadSampleError(f"the image of sample {self.key!r}: {error}") from None
        return self._image

    @property
    def height(self) -> int:
        return int(self.get_image().shape[0])

    @property
    def width(self) -> int:
        return int(self.get_image().shape[1])

    @property
    def channels(self) -> int:
        return int(self.get_image().shape[2])


class Pipeline:
    """Hands over the samples of tar files, an epoch at a time.

    `on_error` is Loader's, and `layout` and `storage_options` are `stoker.open`'s; TurboLoader
    has none of them.
    """

    def __init__(
        self,
        tar_paths: Any,
        num_workers: int = 4,
        queue_size: int = 256,
        shuffle: bool = False,
        decode_jpeg: bool = False,
        enable_simd_transforms: bool = False,
        transform_config: TransformConfig | None = None,
        *,
        batch_size: int = 32,
        augmentations: AugmentationPipeline | None = None,
        on_error: OnError = "raise",
        layout: Layout | None = None,
        storage_options: StorageOptions = None,
    ) -> None:
        self._batch_size = whole("batch_size", batch_size, 1)
        config = TransformConfig() if transform_config is None else transform_config
        augmentations = AugmentationPipeline() if augmentations is None else augmentations
        _instance("transform_config", config, TransformConfig)
        _instance("augmentations", augmentations, AugmentationPipeline)
        self._settings = functools.partial(_settings, config, augmentations)
        self._known_settings = self._settings()
        if not enable_simd_transforms and _options(config, []):
            warnings.warn(
                "as in TurboLoader, transform_config does nothing without "
                "enable_simd_transforms=True",
                stacklevel=2,
            )
        options = _options(
            config if enable_simd_transforms else TransformConfig(), augmentations._steps()
        )
        chunk = min(whole("queue_size", queue_size, 1), _CHUNK)
        self._stored = StoredSamples(tar_paths, layout, storage_options)
        self._new_loader = functools.partial(
            self._stored.loader,
            chunk,
            decode=bool(decode_jpeg or options),
            exif=False,
            shuffle=shuffle,
            seed=_seed_of_this_rank(augmentations._seed),
            distributed=False,
            threads=whole("num_workers", num_workers) or None,
            prefetch=queue_size // chunk,
            on_error=on_error,
            **options,
        )
        self._new_loader()  # to refuse bad arguments now
        self._epochs = itertools.count()
        self._lock = threading.Lock()
        self.reset()

    def __len__(self) -> int:
        return len(self._stored)

    def __iter__(self) -> Iterator[list[Sample]]:
        return self.iter()

    def total_samples(self) -> int:
        return len(self)

    def start(self) -> None:
        """Begins the next epoch, unless one is under way."""
        if self._samples is None or self._failure is not None:
            self.reset()

    def stop(self) -> None:
        """Ends the epoch, and with it the threads."""
        self._samples: Iterator[Sample] | None = None
        self._failure: str | None = None

    def reset(self) -> None:
        """Abandons any epoch that is under way, and begins the next."""
        self.stop()
        self._samples = _epoch(self._stored, self._new_loader, self._epochs)

    def next_batch(self, batch_size: int | None = None) -> list[Sample]:
        """Fewer samples only at the epoch's end, and none after it."""
        count = self._batch_size if batch_size is None else whole("batch_size", batch_size, 1)
        if self._settings() != self._known_settings:
            self._known_settings = self._settings()
            warnings.warn(
                "transform_config or augmentations changed after this Pipeline was made, which "
                "does not affect it; make a new one to use the change",
                stacklevel=2,
            )
        with self._lock:
            if self._failure is not None:
                raise RuntimeError(f"the epoch was cut short by {self._failure}; call reset()")
            try:
                batch = list(itertools.islice(self._samples or (), count))
            except BaseException as error:
                self._failure = repr(error)
                raise
            if not batch:
                self.stop()
            return batch

    def iter(self, batch_size: int | None = None) -> Iterator[list[Sample]]:
        """The rest of the epoch that is under way, or else the next."""
        self.start()
        while batch := self.next_batch(batch_size):
            yield batch


def _instance(name: str, value: Any, kind: type[Kind]) -> Kind:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be a turboloader.{kind.__name__}, not {value!r}")
    return value


def _settings(config: TransformConfig, augmentations: AugmentationPipeline) -> tuple[Any, ...]:
    return repr(config), augmentations._steps(), augmentations._seed


def _epoch(
    stored: StoredSamples, new_loader: Callable[[], Loader], epochs: Iterator[int]
) -> Iterator[Sample]:
    """Takes an epoch's number only once it is read, and stops its threads when it is dropped."""
    with new_loader() as loader:
        loader.set_epoch(next(epochs))
        for batch in loader:
            yield from map(Sample, stored.samples(batch))


def _seed_of_this_rank(seed: int | None) -> int:
    """Every rank reads all of its files, so with one seed all would train on the same batches."""
    rank = 0
    with contextlib.suppress(ValueError):
        rank, _ = resolve_ranks(True, None, None)
    return int(np.random.SeedSequence(seed, spawn_key=[rank]).generate_state(1, np.uint64)[0])


def _options(
    config: TransformConfig, augmentations: list[tuple[Transform, float]]
) -> dict[str, Any]:
    """Loader's, or none if the pixels stay as they are decoded."""
    source, target = _colour_spaces(config)
    steps: list[Transform] = [] if source == "RGB" else [transforms.ConvertColor(source, "RGB")]
    if config.enable_resize:
        size = [whole(side, getattr(config, side), 1) for side in ("resize_height", "resize_width")]
        method = _instance("resize_method", config.resize_method, ResizeMethod)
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
    source = _instance("src_color", config.src_color, ColorSpace).name
    target = _instance("dst_color", config.dst_color, ColorSpace).name
    unchanged = source == target != "GRAY"
    return (source, target) if config.enable_color_convert and not unchanged else ("RGB", "RGB")


def _by_channel(name: str, given: Sequence[float], space: str) -> list[float]:
    values = as_sequence(given)
    if len(values) not in (1, 3):
        raise ValueError(f"{name} must have 3 values, not be {given!r}")
    if space == "GRAY" and len(set(values)) > 1:
        raise ValueError(f"GRAY has one channel, so {name}'s values must be equal, not {given!r}")
    return values[:1] if space == "GRAY" else values
