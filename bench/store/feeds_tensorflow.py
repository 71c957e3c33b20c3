"""Batches of TensorFlow tensors, from Stoker's adapter and from tf.data."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import tensorflow as tf

import stoker.tensorflow
from bench.store import sides
from bench.store.data import Array, Pair
from bench.store.iteration import Feed, Run
from bench.store.sides import SUBJECT


@contextmanager
def _stoker(run: Run) -> Iterator[Any]:
    with sides.module(SUBJECT).loader(run, "tensorflow") as loader:
        yield stoker.tensorflow.as_dataset(loader)


def _dataset(load: Callable[[Any], Any], run: Run) -> Any:
    rows = tf.data.Dataset.range(len(run.data))
    if run.shuffled:
        rows = tf.data.Dataset.from_tensor_slices(tf.random.shuffle(tf.range(len(run.data))))
    batches = rows.batch(run.size).map(load, num_parallel_calls=run.workers or None)
    options = tf.data.Options()
    options.threading.private_threadpool_size = max(run.workers, 1)
    return nullcontext(batches.prefetch(run.depth).with_options(options))


def _over_store(run: Run) -> Any:
    reader = sides.module(run.peer).open_reader(run.peer_url)

    def read(rows: Array) -> Pair:
        return reader(rows if run.shuffled else slice(int(rows[0]), int(rows[-1]) + 1))

    return _dataset(lambda rows: tuple(tf.numpy_function(read, [rows], (tf.uint8, tf.int64))), run)


def _over_memory(run: Run) -> Any:
    images, labels = tf.constant(run.data.images), tf.constant(run.data.labels)
    return _dataset(lambda rows: (tf.gather(images, rows), tf.gather(labels, rows)), run)


def feeds(remote: bool) -> dict[str, Feed]:
    cores = len(os.sched_getaffinity(0))
    calls = (4 * cores, 16 * cores) if remote else (0, cores)
    stored = {
        f"{SUBJECT}, as a tf.data.Dataset": Feed(_stoker, (cores,)),
        "tf.data over the best store": Feed(_over_store, calls),
    }
    return stored if remote else stored | {"tf.data over memory": Feed(_over_memory, calls)}
