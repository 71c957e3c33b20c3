"""NVIDIA DALI, on the CPU or the GPU."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from nvidia.dali import fn, math, pipeline_def, types

from bench.job import MEAN, SIZE, STD, VAL_RESIZE, Epochs, Job


def _train(encoded: Any, device: str = "cpu") -> Any:
    images = fn.decoders.image_random_crop(
        encoded, device=device, random_area=[0.08, 1.0], random_aspect_ratio=[3 / 4, 4 / 3]
    )
    return _normalize(_resize(images), mirror=fn.random.coin_flip())


def _val(encoded: Any) -> Any:
    # Cropping first gives the same picture, and decodes and resizes less.
    shape = fn.peek_image_shape(encoded, dtype=types.FLOAT)
    side = math.min(shape[0], shape[1]) * (SIZE / VAL_RESIZE)
    return _normalize(_resize(fn.decoders.image_crop(encoded, crop_h=side, crop_w=side)))


def _crop(encoded: Any) -> Any:
    # The decoder refuses a window that leaves the image, so a small photo is padded afterwards.
    shape = fn.peek_image_shape(encoded, dtype=types.INT32)[:2]
    window = math.min(shape, SIZE)
    corner = fn.cast(
        (shape - window) * fn.random.uniform(range=[0, 1], shape=[2]), dtype=types.INT32
    )
    images = fn.decoders.image_slice(encoded, corner, window, axes=[0, 1])
    return _normalize(images, mirror=fn.random.coin_flip())


def _resize(images: Any) -> Any:
    return fn.resize(images, size=[SIZE, SIZE], interp_type=types.INTERP_LINEAR, antialias=True)


def _normalize(images: Any, mirror: Any = 0) -> Any:
    return fn.crop_mirror_normalize(
        images,
        crop=[SIZE, SIZE],
        out_of_bounds_policy="pad",
        mirror=mirror,
        mean=[255 * value for value in MEAN],
        std=[255 * value for value in STD],
        dtype=types.FLOAT,
        output_layout="CHW",
    )


# On the CPU the static executor is faster than the default one.
@pipeline_def(device_id=None, exec_dynamic=False)
def _graph(folder: str, recipe: str) -> tuple[Any, Any]:
    encoded, labels = fn.readers.file(file_root=folder, shuffle_after_epoch=True)
    return {"train": _train, "val": _val, "crop": _crop}[recipe](encoded), labels


def on_gpu(job: Job) -> Any:
    """The pipeline of the train recipe."""

    @pipeline_def(device_id=0, batch_size=job.batch_size, num_threads=job.threads)
    def graph() -> tuple[Any, Any]:
        encoded, labels = fn.readers.file(file_root=job.paths[0], shuffle_after_epoch=True)
        return _train(encoded, "mixed"), labels

    return graph()


def build(job: Job) -> Epochs:
    pipeline = _graph(job.paths[0], job.recipe, batch_size=job.batch_size, num_threads=job.threads)
    pipeline.build()

    def epoch() -> Iterator[tuple[Any, Any]]:
        # The reader never ends: it wraps round into the next epoch.
        for start in range(0, job.images, job.batch_size):
            images, labels = (np.asarray(each.as_tensor()) for each in pipeline.run())
            yield images[: job.images - start], labels[: job.images - start]

    return epoch
