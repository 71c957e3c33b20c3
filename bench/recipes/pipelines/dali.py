"""NVIDIA DALI: one graph, whose operators run wherever the decoder leaves the images."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from nvidia.dali import fn, math, pipeline_def, types

from bench.job import MEAN, SIZE, STD
from bench.recipes.catalogue import Stages, either_way, from_one
from bench.recipes.cell import Cell, in_batches
from bench.recipes.pipelines import geometry

Step = Callable[[Any], Any]

CENTRE = [SIZE / 2] * 2
QUEUE_DEPTH = 2


def _uniform(limits: Any) -> Any:
    low, high = map(float, limits)
    return low if low == high else fn.random.uniform(range=[low, high])


def _resize(images: Any, size: list[int]) -> Any:
    return fn.resize(images, size=size, interp_type=types.INTERP_LINEAR, antialias=True)


def _decode_crop(encoded: Any, device: str, padding: int) -> Any:
    """Decodes only the part of a random window that lies inside the photo, and pads the rest."""
    shape = fn.peek_image_shape(encoded, dtype=types.INT32)[:2]
    spare = (shape + (2 * padding - SIZE)) * fn.random.uniform(range=[0, 1], shape=[2])
    start = fn.cast(spare, dtype=types.INT32) - padding
    inside = math.max(start, 0)
    extent = math.min(start + SIZE, shape) - inside
    images = fn.decoders.image_slice(encoded, inside, extent, axes=[0, 1], device=device)
    return fn.slice(
        images, start=start - inside, shape=[SIZE, SIZE], axes=[0, 1], out_of_bounds_policy="pad"
    )


def _decode_resized_crop(given: Any) -> Callable[[Any, str], Any]:
    def decode(encoded: Any, device: str) -> Any:
        images = fn.decoders.image_random_crop(
            encoded, random_area=given.scale, random_aspect_ratio=given.ratio, device=device
        )
        return _resize(images, given.size)

    return decode


def _rotate(given: Any) -> Step:
    return lambda images: fn.rotate(
        images,
        angle=_uniform(given.angle_range),
        keep_size=True,
        interp_type=types.INTERP_NN,
        fill_value=given.fill,
    )


def _affine(given: Any) -> Step:
    def step(images: Any) -> Any:
        matrix = fn.transforms.rotation(angle=_uniform(either_way(given.angle)), center=CENTRE)
        matrix = fn.transforms.shear(matrix, angles=[-each for each in given.shear], center=CENTRE)
        matrix = fn.transforms.scale(matrix, scale=[given.scale] * 2, center=CENTRE)
        matrix = fn.transforms.translation(matrix, offset=given.shift)
        return fn.warp_affine(images, matrix=matrix, inverse_map=False, fill_value=given.fill)

    return step


def _erase(given: Any) -> Step:
    def step(images: Any) -> Any:
        area, ratio = _uniform(given.scale), math.exp(_uniform(np.log(given.ratio)))
        shape = math.min(math.sqrt(fn.stack(area * ratio, area / ratio)), 1.0)
        anchor = (1 - shape) * fn.random.uniform(range=[0, 1], shape=[2])
        return fn.erase(images, anchor=anchor, shape=shape, normalized=True, fill_value=given.fill)

    return step


def _twist(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> Step:
    return lambda images: fn.color_twist(
        images,
        brightness=_uniform(brightness),
        contrast=_uniform(contrast),
        saturation=_uniform(saturation),
        hue=_uniform(hue) * 360,
    )


def _operator(operator: Any, drawn: dict[str, Any] | None = None, **constant: Any) -> Step:
    """`drawn` has the limits of the arguments that each image draws anew."""
    return lambda images: operator(
        images, **{name: _uniform(limits) for name, limits in (drawn or {}).items()}, **constant
    )


# A recipe's first stage also decodes, and is given the decoder's device.
DECODING: Stages = {
    "Resize": lambda given: (
        lambda encoded, device: _resize(
            fn.decoders.image(encoded, device=device), [given.target_size] * 2
        )
    ),
    "RandomResizedCrop": _decode_resized_crop,
    "RandomCrop224": lambda given: (
        lambda encoded, device: _decode_crop(encoded, device, getattr(given, "padding", 0))
    ),
}
STAGES: Stages = {
    **DECODING,
    # The crop pads and the normalisation mirrors, in passing.
    "Pad": lambda _: None,
    "HorizontalFlip": lambda _: None,
    "VerticalFlip": lambda _: _operator(fn.flip, horizontal=0, vertical=1),
    "Rotate": _rotate,
    "Affine": _affine,
    "ColorJitter": lambda given: _twist(
        *([each] * 2 for each in (given.brightness, given.contrast, given.saturation, given.hue))
    ),
    "GaussianBlur": lambda given: _operator(
        fn.gaussian_blur, sigma=given.sigma, window_size=given.kernel_size
    ),
    "GaussianNoise": lambda given: _operator(
        fn.noise.gaussian, mean=255.0 * given.mean, stddev=255 * given.std
    ),
    "Equalize": lambda _: fn.equalize,
    "Erasing": _erase,
    "JpegCompression": lambda given: _operator(
        fn.jpeg_compression_distortion, quality=given.quality
    ),
    # Its limit cannot be drawn for each image.
    "CLAHE": lambda given: _operator(
        fn.clahe,
        clip_limit=sum(given.clip_limit) / 2,
        tiles_x=given.tile_grid_size[1],
        tiles_y=given.tile_grid_size[0],
    ),
    "Brightness": lambda given: _operator(
        fn.brightness, {"brightness": from_one(given.brightness_limit)}
    ),
    "Contrast": lambda given: _operator(fn.contrast, {"contrast": from_one(given.contrast_limit)}),
    # The recipe's hue is in OpenCV's units, of two degrees.
    "Hue": lambda given: _operator(fn.hue, {"hue": either_way(2 * given.hue)}),
    "SaltAndPepper": lambda given: _operator(
        fn.noise.salt_and_pepper, {"prob": given.amount, "salt_vs_pepper": given.salt_vs_pepper}
    ),
    "Saturation": lambda given: _operator(
        fn.saturation, {"saturation": from_one(either_way(given.saturation_factor))}
    ),
    "Shear": lambda given: _operator(
        fn.warp_affine, matrix=geometry.inverse_affine([given.shear] * 2), fill_value=0
    ),
    "ColorJiggle": lambda given: _twist(**vars(given)),
}


@pipeline_def
def _graph(source: Any, stages: dict[str, Any], decoder_device: str) -> Any:
    # The file reader would read ahead of the clock.
    images = fn.io.file.read(fn.external_source(source, dtype=types.UINT8))
    for name, step in stages.items():
        if step is not None:
            images = step(images, decoder_device) if name in DECODING else step(images)
    return fn.crop_mirror_normalize(
        images,
        mirror=int("HorizontalFlip" in stages),
        mean=[255 * value for value in MEAN],
        std=[255 * value for value in STD],
        dtype=types.FLOAT16,
        output_layout="CHW",
    )


class Pipeline:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._on_gpu = cell.variant == "gpu"
        self._plan: Iterator[list[str]] = iter(())
        self._graph = _graph(
            self._next_files,
            cell.recipe.make(STAGES),
            "mixed" if self._on_gpu else "cpu",
            batch_size=cell.settings.batch_size,
            num_threads=cell.settings.workers,
            seed=cell.seed,
            prefetch_queue_depth=QUEUE_DEPTH,
            device_id=0 if self._on_gpu else None,
            # On the CPU the static executor is faster than the default one.
            exec_dynamic=self._on_gpu,
        )
        self._graph.build()

    def warm_up(self) -> Iterator[Any]:
        return self._run(self._cell.warm_up_files[: QUEUE_DEPTH * self._cell.settings.batch_size])

    def timed(self) -> Iterator[Any]:
        return self._run(self._cell.timed_files)

    def _next_files(self) -> list[Any]:
        """StopIteration tells DALI that a pass is over."""
        return [np.frombuffer(file.encode(), np.uint8) for file in next(self._plan)]

    def _run(self, files: list[str]) -> Iterator[Any]:
        self._plan = iter(in_batches(files, self._cell.settings.batch_size))
        with contextlib.suppress(StopIteration):
            while True:
                images = self._graph.run()[0].as_tensor()
                yield torch.from_dlpack(images) if self._on_gpu else np.asarray(images)
        self._graph.reset()


def build(cell: Cell) -> Pipeline:
    return Pipeline(cell)
