"""output="jax" and output="tensorflow". test_jax_tensorflow.py runs this file."""

import gc
import threading

import jax
import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from addresses import address, is_among, record_buffers

import stoker
from samples import MEAN, STD, labelled_shard, npy, photos, write_shard
from stoker import transforms as T

TYPES = {"jax": jax.Array, "tensorflow": tf.Tensor}
PIXELS = np.random.default_rng(0).integers(0, 256, (12, 9, 7, 3), np.uint8)
each_output = pytest.mark.parametrize("output", TYPES)


def batches(data, output, batch_size=4, **options):
    with stoker.Loader(data, batch_size, output=output, threads=2, **options) as loader:
        return list(loader)


def assert_same(given, expected, output):
    """`expected` is what output="numpy" gives."""
    if isinstance(expected, np.ndarray):
        assert isinstance(given, TYPES[output])
        dtype = jax.dtypes.canonicalize_dtype(expected.dtype) if output == "jax" else expected.dtype
        assert np.asarray(given).dtype == dtype and tuple(given.shape) == expected.shape
        assert np.asarray(given).tobytes() == expected.astype(dtype).tobytes()
    elif isinstance(expected, dict):
        assert_same(list(given.items()), list(expected.items()), output)
    elif isinstance(expected, list | tuple):
        assert type(given) is type(expected)
        for part, wanted in zip(given, expected, strict=True):
            assert_same(part, wanted, output)
    else:
        assert given == expected


def assert_as_numpy(data, output, **options):
    given = batches(data, output, **options)
    assert_same(given, batches(data, "numpy", **options), output)
    return given


def test_making_a_loader_leaves_the_frameworks_free_to_be_set_up():
    for output in TYPES:
        stoker.Loader(stoker.open({"image": PIXELS}), 4, output=output, dtype="bfloat16")
    # Both refuse once they have made an array, so this is the first test.
    jax.config.update("jax_num_cpu_devices", 3)
    halves = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], halves)
    assert len(jax.devices()) == 3 and len(tf.config.list_logical_devices("CPU")) == 2


@each_output
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float16", "bfloat16"])
def test_images_are_the_memory_that_the_core_wrote(monkeypatch, output, dtype):
    written = record_buffers(monkeypatch)
    options = {"fields": ("image", "index"), "transform": T.ToDtype(dtype, scale=True)}
    for images, _ in assert_as_numpy(stoker.open({"image": PIXELS}), output, prefetch=2, **options):
        assert np.asarray(images).dtype.name == dtype and is_among(images, written)


@each_output
def test_float_nhwc_has_the_values_of_the_formula(output):
    transform = T.Compose([T.ToDtype("float32", scale=True), T.Normalize(MEAN, STD)])
    (batch,) = batches(stoker.open({"image": PIXELS}), output, 12, transform=transform)
    np.testing.assert_allclose(batch["image"], (PIXELS / 255 - MEAN) / STD, atol=1e-6)


@each_output
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("last", [T.ToPureTensor(), T.Lambda(np.negative, geometric=False)])
def test_channels_last_gives_nhwc_axes(monkeypatch, output, channels, last):
    written = record_buffers(monkeypatch)
    data = stoker.open({"image": PIXELS[..., :channels].copy(), "label": np.arange(12)})
    options = {
        "fields": ("image", "label"),
        "transform": T.Compose([T.ToTensor(), last]),
        "batch_transform": T.CutMix(num_classes=12),
    }
    given = batches(data, output, channels_last=True, **options)
    planar = batches(data, "numpy", **options)
    assert_same(given, [(x.transpose(0, 2, 3, 1), y) for x, y in planar], output)
    assert all(is_among(images, written) for images, _ in given)
    assert_as_numpy(data, output, **options)


@each_output
def test_other_fields_keep_their_dtypes_or_stay_as_they_are(output):
    names = ["bool", "int8", "uint16", "uint32", "int64", "uint64", "float16", "float64", "c8"]
    columns = {name: (np.arange(24).reshape(12, 2) % 5).astype(name) for name in names}
    columns |= {"none": np.zeros((12, 0), np.float32), "text": [f"é{i}" for i in range(12)]}
    assert_as_numpy(stoker.open(columns), output, fields=(*columns, "key"))
    dates = np.arange(4).astype("datetime64[D]")
    (batch,) = batches(stoker.open({"date": dates}), output)
    assert list(batch["date"]) == list(dates)


@each_output
def test_lists_empty_arrays_and_other_layouts(monkeypatch, tmp_path, output):

    samples = {
        f"{i}": {"jpg": photo, "npy": npy(np.arange(6.0 * i, dtype=">f4").reshape(3, 2 * i).T)}
        for i, photo in enumerate(photos(4))
    }
    data, written = (
        stoker.open(write_shard(tmp_path / "a.tar", samples)),
        record_buffers(monkeypatch),
    )
    ((images, arrays),) = assert_as_numpy(data, output, fields=("image", "npy"))
    assert all(is_among(image, written) for image in images) and arrays[0].shape == (0, 3)

    boxes = [np.tile([1.0, 1, 5, 5], (i % 3, 1)) for i in range(12)]
    columns = {"image": PIXELS, "boxes": boxes, "ids": [[7] * (i % 3) for i in range(12)]}
    assert_as_numpy(
        stoker.open(columns),
        output,
        fields=tuple(columns),
        targets={"boxes": "boxes", "ids": "labels"},
        transform=[T.RandomHorizontalFlip(), T.ToTensor()],
    )


@each_output
@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("mix", [None, T.MixUp(num_classes=24)])
def test_mended_batches_are_fit_to_compute_on(tmp_path, output, on_error, mix):
    files = [b"damaged" if i % 4 == 1 else photo for i, photo in enumerate(photos(24))]
    given = assert_as_numpy(
        stoker.open(labelled_shard(tmp_path / "a.tar", files)),
        output,
        fields=("image", "label"),
        transform=T.Compose([T.Resize((5, 7)), T.ToTensor()]),
        batch_transform=mix,
        on_error=on_error,
    )
    for array in (array for batch in given for array in batch):
        assert address(array) % 64 == 0
        np.testing.assert_array_equal(array + array, 2 * np.asarray(array))


@each_output
def test_what_a_map_returns(output):
    def describe(sample):
        number = sample["index"]
        tokens = {"ids": [number, 1], "ragged": [7] * (number % 3), "text": "a"}
        return sample | {"tokens": tokens, "half": number / 2, "jax": jax.numpy.full(2, number)}

    first, *_ = assert_as_numpy(stoker.open({"image": PIXELS}), output, map=describe)
    assert isinstance(first["tokens"]["ids"], TYPES[output]) and first["jax"].shape == (4, 2)


@each_output
def test_a_batch_callable_gets_the_frameworks_arrays(output):
    def double(images, labels):
        assert isinstance(images, TYPES[output]) and isinstance(labels, TYPES[output])
        return images * 2

    data = stoker.open({"image": PIXELS // 2, "label": np.arange(12)})
    (images,) = batches(data, output, 12, fields=("image", "label"), batch_transform=double)
    np.testing.assert_array_equal(images, PIXELS // 2 * 2)


@pytest.mark.parametrize("value", [2**31, -(2**31) - 1, np.uint64(2**32), 1e39])
def test_jax_never_wraps_a_number(value):
    data = stoker.open({"label": np.array([value])})
    with pytest.raises(OverflowError, match=r"does not fit.*jax_enable_x64"):
        batches(data, "jax")
    with jax.enable_x64(True):
        assert batches(data, "jax")[0]["label"].item() == value


def test_jax_keeps_the_numbers_that_fit():
    columns = {"whole": np.array([2**31 - 1, -(2**31), 0]), "real": np.array([np.inf, np.nan, 0.1])}
    assert_as_numpy(stoker.open(columns), "jax", fields=tuple(columns))


def test_jax_arrays_go_to_the_default_device_and_are_not_committed():
    other = jax.devices()[1]
    with jax.default_device(other):
        there = batches(stoker.open({"image": PIXELS}), "jax")[0]["image"]
    here = batches(stoker.open({"image": PIXELS}), "jax")[0]["image"]
    assert there.devices() == {other} and not there.committed
    weights = jax.device_put(np.float32(2), other)
    assert jax.jit(lambda images, weights: images * weights)(here, weights).devices() == {other}


def numbered_loader(output):
    """Every pixel of a batch is the batch's number. JAX can queue a step for each."""
    images = np.arange(20, dtype=np.uint8).repeat(2 * 64 * 64 * 3).reshape(40, 64, 64, 3)
    return stoker.Loader(
        stoker.open({"image": images}), 2, fields=("image",), output=output, prefetch=2
    )


@each_output
def test_a_buffer_is_kept_while_it_is_held_and_then_returns(output):
    with numbered_loader(output) as loader:
        size, most = 2 * 64 * 64 * 3, loader.prefetch + 4
        # Only TensorFlow's core holds these, as the tensors that it was given are gone.
        held = [tf.reshape(x, [-1]) if output == "tensorflow" else x for (x,) in loader]
        later = {address(images) for (images,) in loader}
        assert later.isdisjoint(map(address, held)) and len(later) <= most
        assert all((np.asarray(images) == step).all() for step, images in enumerate(held))
        assert loader.stats()["pool_bytes"] >= 20 * size
        del held
        gc.collect()
        assert loader.stats()["pool_bytes"] <= most * size


def gated_sum(output, gate):
    """A function that returns at once, and reads its argument only when the gate has opened."""
    caller = threading.current_thread()

    def wait(*_):
        assert threading.current_thread() is caller or gate.wait(60)
        return np.uint8(0)

    if output == "tensorflow":
        zero = tf.function(lambda: tf.ensure_shape(tf.numpy_function(wait, [], tf.uint8), []))()
        return lambda images: tf.raw_ops.AddV2(x=images, y=zero)
    gated = jax.jit(lambda square: jax.pure_callback(wait, np.uint8(0), square))
    square = jax.numpy.ones((512, 512))
    # JAX runs the callback on the caller's thread if the product happens to be ready.
    attempts = (gated(square @ square) for _ in range(1000))
    zero = next(zero for zero in attempts if not zero.is_ready())
    return lambda images: jax.numpy.add(images, zero)


@each_output
def test_a_buffer_is_kept_for_work_that_is_still_queued(output):
    gate = threading.Event()
    with numbered_loader(output) as loader:
        tf.config.experimental.set_synchronous_execution(output != "tensorflow")
        try:
            add = gated_sum(output, gate)
            results = [add(images) for (images,) in loader]
            assert loader.stats()["pool_bytes"] >= 20 * 2 * 64 * 64 * 3
        finally:
            gate.set()
            tf.config.experimental.set_synchronous_execution(True)
        assert all((np.asarray(images) == step).all() for step, images in enumerate(results))


@each_output
def test_arrow_tables_are_collated(output):
    table = pa.table({"x": [[0.5, 1], [2, 3]], "rows": [[1], [2, 3]], "text": ["a", "b"]})
    for options in ({}, {"dtypes": "bfloat16"}, {"ragged": "pad"}):
        given = stoker.collate(table, output=output, **options)
        assert_same(given, stoker.collate(table, **options), output)


def test_donating_a_collated_array_leaves_arrow_alone():
    column = pa.repeat(np.float32(1), 100_000)
    doubled = jax.jit(lambda x: 2 * x, donate_argnums=0)(stoker.collate(column, output="jax"))
    assert (doubled == 2).all() and (column.to_numpy() == 1).all()
