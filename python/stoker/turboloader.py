"""TurboLoader 0.4's API over `Loader`. docs/from-turboloader.md says what differs."""

from __future__ import annotations

import contextlib
import functools
import itertools
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stoker._arguments import whole
from stoker._bad_samples import OnError
from stoker._decode import decode
from stoker._errors import BadSampleError
from stoker._loader import Loader
from stoker._ranks import resolve_ranks
from stoker._sources import Layout, StorageOptions
from stoker._stored_samples import StoredSample, StoredSamples
from stoker._turbo_transforms import (
    AugmentationPipeline,
    AugmentationTransform,
    ColorJitter,
    ColorSpace,
    GaussianBlur,
    RandomCrop,
    RandomErasing,
    RandomHorizontalFlip,
    RandomRotation,
    RandomVerticalFlip,
    ResizeMethod,
    TransformConfig,
    loader_options,
    require_instance,
)

__all__ = [
    "AugmentationPipeline",
    "AugmentationTransform",
    "ColorJitter",
    "ColorSpace",
    "GaussianBlur",
    "Pipeline",
    "RandomCrop",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomRotation",
    "RandomVerticalFlip",
    "ResizeMethod",
    "Sample",
    "TransformConfig",
]

# The loader's own batches, from which `next_batch` takes any number of samples.
_CHUNK = 32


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
        require_instance("transform_config", config, TransformConfig)
        require_instance("augmentations", augmentations, AugmentationPipeline)
        self._settings = functools.partial(_settings, config, augmentations)
        self._known_settings = self._settings()
        if not enable_simd_transforms and loader_options(config, []):
            warnings.warn(
                "as in TurboLoader, transform_config does nothing without "
                "enable_simd_transforms=True",
                stacklevel=2,
            )
        options = loader_options(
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
        self._left = len(self)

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
            self._left -= len(batch)
            # A loop that counts its steps never asks for the empty list.
            if len(batch) < count or not self._left:
                self.stop()
            return batch

    def iter(self, batch_size: int | None = None) -> Iterator[list[Sample]]:
        """The rest of the epoch that is under way, or else the next."""
        self.start()
        while batch := self.next_batch(batch_size):
            yield batch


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
