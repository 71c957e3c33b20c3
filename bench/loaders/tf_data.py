"""TensorFlow's tf.data, with torchvision's random distributions."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from bench.job import MEAN, SIZE, STD, VAL_RESIZE, Epochs, Job

CROP_ATTEMPTS = 10
WIDEST = 4 / 3
# For a whole row, since broadcasting along an axis of three is slow.
SCALE = np.tile(1 / (255 * np.float32(STD)), SIZE)
OFFSET = np.tile(-np.float32(MEAN) / np.float32(STD), SIZE)


def _decode(encoded: Any, corner: Any, sides: Any) -> Any:
    window = tf.cast(tf.concat([corner, sides], 0), tf.int32)
    return tf.io.decode_and_crop_jpeg(encoded, window, channels=3, dct_method="INTEGER_ACCURATE")


def _decode_anywhere(encoded: Any, whole: Any, sides: Any) -> Any:
    corner = tf.minimum(tf.random.uniform([2]) * (whole - sides + 1), whole - sides)
    return _decode(encoded, corner, sides)


def _resize(image: Any) -> Any:
    return tf.image.resize(image, (SIZE, SIZE), antialias=True)


def _train(encoded: Any, whole: Any) -> Any:
    areas = tf.random.uniform([CROP_ATTEMPTS, 1], 0.08, 1) * tf.reduce_prod(whole)
    logs = tf.random.uniform([CROP_ATTEMPTS, 1], -math.log(WIDEST), math.log(WIDEST))
    attempts = tf.round(tf.sqrt(areas * tf.exp(logs * [-1, 1])))
    fallback = tf.minimum(whole, tf.round(tf.reduce_min(whole) * WIDEST))
    choices = tf.concat([attempts, fallback[None]], 0)
    sides = choices[tf.where(tf.reduce_all(choices <= whole, 1))[0, 0]]
    return _resize(tf.image.random_flip_left_right(_decode_anywhere(encoded, whole, sides)))


def _val(encoded: Any, whole: Any) -> Any:
    # Cropping first gives the same picture, and decodes and resizes less.
    sides = tf.fill([2], tf.round(tf.reduce_min(whole) * (SIZE / VAL_RESIZE)))
    return _resize(_decode(encoded, (whole - sides) / 2, sides))


def _crop(encoded: Any, whole: Any) -> Any:
    image = _decode_anywhere(encoded, whole, tf.minimum(whole, SIZE))
    small = tf.reduce_min(whole) < SIZE
    image = tf.cond(
        small, lambda: tf.image.pad_to_bounding_box(image, 0, 0, SIZE, SIZE), lambda: image
    )
    return tf.cast(tf.image.random_flip_left_right(image), tf.float32)


def build(job: Job) -> Epochs:
    recipe = {"train": _train, "val": _val, "crop": _crop}[job.recipe]

    def load(path: Any, label: Any) -> tuple[Any, Any]:
        encoded = tf.io.read_file(path)
        whole = tf.cast(tf.io.extract_jpeg_shape(encoded)[:2], tf.float32)
        rows = tf.reshape(recipe(encoded, whole), (SIZE, SIZE * 3))
        return tf.reshape(rows * SCALE + OFFSET, (SIZE, SIZE, 3)), label

    classes = sorted(Path(job.paths[0]).iterdir())
    samples = [
        (str(path), label)
        for label, folder in enumerate(classes)
        for path in sorted(folder.rglob("*.*"))
    ]
    options = tf.data.Options()
    options.deterministic = False
    options.threading.private_threadpool_size = job.threads
    options.threading.max_intra_op_parallelism = 1
    dataset = (
        tf.data.Dataset.from_tensor_slices(tuple(map(list, zip(*samples, strict=True))))
        .shuffle(len(samples))
        .map(load, num_parallel_calls=tf.data.AUTOTUNE)
        .batch(job.batch_size)
        .prefetch(2)
        .with_options(options)
    )
    return lambda: dataset
