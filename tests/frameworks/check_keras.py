"""Keras's fit over stoker.tensorflow. test_jax_tensorflow.py runs this file on two backends."""

import contextlib

import keras
import numpy as np
import pytest
import tensorflow as tf

import manual
import stoker
from samples import labelled_shard, photos
from stoker import transforms as T
from stoker.tensorflow import as_dataset

COUNT, BATCH = 38, 4
ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


def make_loader(**options):
    """Every pixel of a sample is its number."""
    images = np.arange(COUNT, dtype=np.uint8).repeat(12).reshape(COUNT, 2, 2, 3)
    data = stoker.open({"image": images, "label": np.arange(COUNT) % 2})
    options = {"transform": T.ToDtype("float32"), "shuffle": True} | options
    return stoker.Loader(data, BATCH, fields=("image", "label"), **options)


def numbers(batches):
    return [sorted(images[:, 0, 0, 0].astype(int).tolist()) for images, _ in batches]


class Seen(keras.metrics.Metric):
    """Counts how often the model has been given each sample."""

    def __init__(self):
        super().__init__(name="seen")
        self.counts = self.add_variable((COUNT,), "zeros")

    def update_state(self, labels, outputs, sample_weight=None):
        samples = keras.ops.one_hot(keras.ops.cast(outputs[:, 0], "int32"), COUNT)
        self.counts.assign_add(keras.ops.sum(samples, axis=0))

    def result(self):
        return keras.ops.sum(self.counts)


class Recorder(keras.callbacks.Callback):
    def __init__(self, loader):
        self.loader, self.epochs, self.states = loader, [], []

    def on_epoch_begin(self, epoch, logs):
        self.epochs.append([])
        self.counts = np.zeros(COUNT, int)

    def on_train_batch_end(self, batch, logs):
        counts = self.model.metrics_variables[-1].numpy().astype(int)
        self.epochs[-1].append(np.arange(COUNT).repeat(counts - self.counts).tolist())
        self.counts = counts
        self.states.append(self.loader.state_dict())


class Model(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = keras.layers.Dense(1)

    def call(self, images):
        pixels = images[:, 0, 0]
        return keras.ops.concatenate([pixels[:, :1], self.dense(pixels / COUNT)], axis=1)


def fit(loader, scope=None, **options):
    with scope or contextlib.nullcontext():
        model = Model()
        model.compile("sgd", lambda labels, outputs: outputs[:, 1] ** 2, metrics=[Seen()])
    recorder = Recorder(loader)
    model.fit(as_dataset(loader), callbacks=[recorder], verbose=0, shuffle=False, **options)
    return recorder


def test_fit_trains_on_the_loaders_epochs_and_resumes():
    loader, plain = make_loader(output="tensorflow"), make_loader()
    run = fit(loader, epochs=3, validation_data=as_dataset(make_loader(shuffle=False)))
    expected = [numbers(plain) for _ in range(3)]
    assert run.epochs == expected and expected[0] != expected[1] != expected[2]
    assert all(sorted(np.concatenate(epoch)) == list(range(COUNT)) for epoch in run.epochs)
    assert loader.state_dict() == plain.state_dict() and loader.epoch == 3

    resumed = make_loader()
    resumed.load_state_dict(run.states[len(loader) + 2])
    rest = fit(resumed, epochs=3, initial_epoch=resumed.epoch)
    assert rest.epochs == [expected[1][3:], expected[2]]


@pytest.mark.skipif(not ON_TENSORFLOW, reason="strategies are TensorFlow's")
def test_fit_under_a_strategy():
    strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))
    run, plain = (
        fit(make_loader(drop_last=True), strategy.scope(), epochs=2),
        make_loader(drop_last=True),
    )
    assert run.epochs == [numbers(plain), numbers(plain)]


def test_an_error_ends_fit_with_its_message():
    def fail_later(image):
        if image[0, 0, 0] == 9:
            raise KeyError("no ninth")
        return image.astype(np.float32)

    with pytest.raises(tf.errors.OpError, match=r"no ninth[\s\S]*while loading .* sample '9'"):
        fit(make_loader(transform=fail_later, shuffle=False))


@pytest.mark.skipif(not ON_TENSORFLOW, reason="once is enough")
def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled_shard("train-000.tar", photos(4))
    model = keras.Sequential([keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(4)])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    names = {"tf": tf, "model": model, "validation_loader": make_loader()}
    smaller = {"{000..146}": "000", "256,": "2,", "epochs=90": "epochs=3"}
    smaller['output="jax"'] = 'output="tensorflow"'
    for _ in manual.each_sample("docs/jax-tensorflow.md", names, smaller):
        names.setdefault("state", names["loader"].state_dict())
    assert model.history.epoch == [1, 2]
