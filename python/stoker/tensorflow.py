"""A loader as a `tf.data.Dataset`. docs/jax-tensorflow.md describes it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from stoker._loader import Loader
from stoker._outputs import BatchForm
from stoker._tensor_specs import Describer, conform

__all__ = ["as_dataset"]

# To build a model, Keras opens a pass, takes a batch and drops the pass. A strategy's prefetching
# takes up to three more.
_LONGEST_LOOK = 4
# The user's look and then Keras's. A program that only ever takes first batches must get new ones.
_MOST_LOOKS_IN_A_ROW = 2


def as_dataset(loader: Loader, *, element_spec: Any = None) -> tf.data.Dataset:
    """The loader's batches, a new epoch with each pass.

    Without `element_spec`, one batch is loaded to learn the shapes, and the loader stays where it
    is. Lists of text become string tensors, lists of arrays ragged ones, and views a tuple.
    """
    if not isinstance(loader, Loader):
        raise TypeError(f"as_dataset takes a stoker.Loader, not a {type(loader).__name__}")
    _check_output(loader._form)
    spec = _learn_spec(loader) if element_spec is None else element_spec
    # Given only dense tensors, from_generator would take them through NumPy, which copies some.
    paired = tf.data.Dataset.from_generator(
        _Passes(loader, spec), output_signature=(spec, tf.type_spec_from_value(None))
    )
    dataset = paired.map(tf.autograph.experimental.do_not_convert(lambda batch, _: batch))
    return _with_length(dataset, len(loader)).with_options(_options(loader))


def _check_output(form: BatchForm) -> None:
    output = form.output
    if form.on_gpu:
        raise ValueError("tf.data moves batches to the GPU by itself; leave device= out")
    if output not in ("numpy", "tensorflow") or (output == "numpy" and form.strided):
        cause = "channels_last=True" if output == "numpy" else f"output={output!r}"
        raise ValueError(
            f'tf.data cannot share the batches of {cause}; make the loader with output="tensorflow"'
        )


def _learn_spec(loader: Loader) -> Any:
    with loader._twin() as twin:
        batch = next(iter(twin), None)
        samples = twin.stats()["samples"]
    if batch is None:
        raise ValueError("the loader gives no batch to learn the shapes from; pass element_spec=")
    return Describer(samples, loader._form.views, loader._form.always_full).spec(batch)


def _with_length(dataset: tf.data.Dataset, length: int) -> tf.data.Dataset:
    """Unlike assert_cardinality, this lets a pass be short: resumed, or with a batch skipped.

    tf.data takes a repetition for endless, although that of an empty dataset ends at once.
    """
    empty = dataset.take(0).filter(tf.autograph.experimental.do_not_convert(lambda *_: False))
    return dataset.concatenate(empty.repeat()).take(length)


def _options(loader: Loader) -> tf.data.Options:
    options = tf.data.Options()
    # The loader prefetches by itself. Whatever tf.data took early would count as handed over, and
    # the spare iterator that Keras makes after each epoch would use up an epoch.
    options.experimental_optimization.inject_prefetch = False
    options.experimental_optimization.map_parallelization = False
    options.experimental_warm_start = False
    if loader.world_size > 1:
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return options


class _Passes:
    """Each call is a pass over the loader. One that was only a look is taken back."""

    def __init__(self, loader: Loader, spec: Any) -> None:
        self._loader = loader
        self._spec = spec
        self._looks = 0

    def __call__(self) -> Iterator[Any]:
        loader = self._loader
        epoch, start = loader.epoch, loader.state_dict()
        batches, steps, reached = iter(loader), 0, start
        try:
            for batch in batches:
                steps, reached = steps + 1, loader.state_dict()
                if steps == len(loader):
                    # Knowing the length, tf.data never asks again, so the pass is ended here.
                    next(batches, None)
                yield conform(batch, self._spec), None
            self._looks = 0
        except GeneratorExit:
            untouched = loader.state_dict() == reached
            del batches
            if steps > _LONGEST_LOOK or steps == len(loader):
                self._looks = 0
            elif untouched and not loader._in_a_pass:
                self._take_back(epoch, start)
            raise

    def _take_back(self, epoch: int, start: dict[str, Any]) -> None:
        self._looks += 1
        if self._looks > _MOST_LOOKS_IN_A_ROW:
            return
        if start["epoch"] == epoch and start["position"]:
            self._loader.load_state_dict(start)
        else:
            self._loader.set_epoch(epoch)
