"""stoker.tensorflow. test_jax_tensorflow.py runs this file."""

import json

import numpy as np
import pytest
import tensorflow as tf
from addresses import is_among, record_buffers

import stoker
from api_reference import assert_listed
from samples import labelled_shard, photos, pillow_decode, write_shard
from stoker import transforms as T
from stoker.tensorflow import as_dataset

PIXELS = np.random.default_rng(0).integers(0, 256, (22, 9, 7, 3), np.uint8)


def make_loader(batch_size=4, **options):
    data = stoker.open({"image": PIXELS, "label": np.arange(22)})
    options = {"fields": ("image", "label"), "shuffle": True, "threads": 2} | options
    return stoker.Loader(data, batch_size, **options)


def labels(batches):
    return [np.asarray(batch[1]).tolist() for batch in batches]


@pytest.mark.parametrize(("drop_last", "size", "steps"), [(False, None, 6), (True, 4, 5)])
def test_shapes_length_and_epochs(drop_last, size, steps):
    dataset = as_dataset(make_loader(drop_last=drop_last))
    assert dataset.element_spec == (
        tf.TensorSpec((size, 9, 7, 3), tf.uint8),
        tf.TensorSpec((size,), tf.int64),
    )
    assert dataset.cardinality() == len(dataset) == steps
    plain = make_loader(drop_last=drop_last)
    assert labels(dataset) + labels(dataset.repeat(2)) == [
        *labels(plain),
        *labels(plain),
        *labels(plain),
    ]


@pytest.mark.parametrize(
    ("output", "dtype", "fields"),
    [
        ("numpy", "bfloat16", ("image", "label")),
        ("tensorflow", "float32", ("image", "key")),
        ("tensorflow", "bfloat16", ("image", "tokens")),
    ],
)
def test_images_are_the_memory_that_the_core_wrote(monkeypatch, output, dtype, fields):
    tokens = [[1] * (i % 3) for i in range(22)]
    data = stoker.open({"image": PIXELS, "label": np.arange(22), "tokens": tokens})
    loader = stoker.Loader(data, 4, fields=fields, output=output, dtype=dtype, prefetch=2)
    dataset = as_dataset(loader)
    written = record_buffers(monkeypatch)
    images = [images for images, _ in dataset]
    assert all(is_among(each, written) and each.dtype == dtype for each in images)
    np.testing.assert_array_equal(np.concatenate(images).astype(np.uint8), PIXELS)


def test_buffers_return_to_the_pool():
    loader = make_loader(1, fields=("image",), prefetch=2)
    for _ in as_dataset(loader).repeat(2):
        assert loader.stats()["pool_bytes"] <= 6 * PIXELS[0].nbytes


def test_the_loader_is_not_disturbed_and_its_state_is_exact():
    loader, plain = make_loader(), make_loader()
    under_way = iter(loader)
    next(under_way)
    state = loader.state_dict()
    dataset = as_dataset(loader)
    assert loader.state_dict() == state and loader.stats()["batches"] == 1
    assert labels(under_way) == labels(plain)[1:]
    for _ in zip(dataset.map(lambda images, labels: labels), plain, strict=True):
        assert loader.state_dict() == plain.state_dict()


def test_a_resumed_pass_is_short_and_survives_a_look():
    plain, loader = make_loader(), make_loader()
    under_way = iter(plain)
    next(under_way), next(under_way)
    loader.load_state_dict(plain.state_dict())
    dataset, rest = as_dataset(loader), labels(under_way)
    assert labels(dataset.take(4)) == rest
    assert labels(dataset) == rest and labels(dataset) == labels(plain)


def test_a_resumed_rest_that_fills_no_step_still_has_shapes():
    plain, loader = make_loader(20), make_loader(drop_last=True)
    next(iter(plain))
    loader.load_state_dict(plain.state_dict())
    dataset = as_dataset(loader)
    assert (len(labels(dataset)), len(labels(dataset))) == (0, 5)


def test_only_two_looks_in_a_row_are_taken_back():
    dataset, plain = as_dataset(make_loader()), make_loader()
    epochs = [labels(plain) for _ in range(5)]
    looks = labels(next(iter(dataset)) for _ in range(5))
    assert looks == [epochs[epoch][0] for epoch in (0, 0, 0, 1, 2)]
    assert labels(dataset.take(5)) == epochs[3][:5] and labels(dataset) == epochs[4]


def test_an_epoch_of_one_step_counts_among_several_ranks():
    dataset = as_dataset(make_loader(11, rank=1, world_size=2))
    plain = make_loader(11, rank=1, world_size=2)
    assert labels(dataset.repeat(2)) == labels(plain) + labels(plain)
    policy = dataset.options().experimental_distribute.auto_shard_policy
    assert policy == tf.data.experimental.AutoShardPolicy.OFF


@pytest.mark.parametrize("output", ["numpy", "tensorflow"])
def test_text_and_lists_become_string_and_ragged_tensors(output):
    files = photos(5)
    columns = {
        "image": [pillow_decode(file) for file in files],
        "caption": ["é", "", "c\0", "d", "e"],
        "tokens": [[], [1, 2], [3], [4], []],
    }
    dataset = as_dataset(stoker.Loader(stoker.open(columns), 3, output=output))
    assert dataset.element_spec["image"] == tf.RaggedTensorSpec((None, None, None, 3), tf.uint8, 2)
    assert dataset.element_spec["key"] == tf.TensorSpec((None,), tf.string)
    samples = list(dataset.unbatch())
    assert [sample["caption"].numpy().decode() for sample in samples] == columns["caption"]
    assert [sample["tokens"].numpy().tolist() for sample in samples] == columns["tokens"]
    for sample, image in zip(samples, columns["image"], strict=True):
        np.testing.assert_array_equal(sample["image"].to_tensor(), image)


def test_a_batch_of_empty_lists_keeps_its_dtype():
    data = stoker.open({"tokens": [[1], [2, 3], [], []]})
    dataset = as_dataset(stoker.Loader(data, 2, fields=("tokens",)))
    assert [tokens.to_list() for (tokens,) in dataset] == [[[1], [2, 3]], [[], []]]


def json_loader(folder, values):
    samples = {f"{i}": {"json": json.dumps(value).encode()} for i, value in enumerate(values)}
    return stoker.Loader(stoker.open(write_shard(folder / "a.tar", samples)), 2, fields=("json",))


def values_of(dataset):
    return [row.numpy().tolist() for (rows,) in dataset for row in rows]


@pytest.mark.parametrize(
    "values",
    [
        [1, 2**63 + 1, 2, 3],
        [[1, 2**63 + 1], [2], [3], []],
        [[1], [2**63 + 1, 2**63 + 3]],
        [0.5, 1, 2, 3],
        [[[0.5, 1]], [], [[2, 3]], [[4, 5], [6, 7]]],
    ],
    ids=str,
)
def test_lists_of_numbers_keep_their_values_in_every_batch(tmp_path, values):
    assert values_of(as_dataset(json_loader(tmp_path, values))) == values


def test_a_number_is_never_changed_to_fit_the_spec(tmp_path):
    for number, values in enumerate([[0.5, 1, 2**53 + 1, 2], [2**63, 1, -1, 2], [1, 2, 0.5, 3]]):
        (folder := tmp_path / str(number)).mkdir()
        with pytest.raises(tf.errors.OpError, match=r"tf\.float64 for lists that mix"):
            list(as_dataset(json_loader(folder, values)))
    spec = (tf.TensorSpec((None,), tf.float64),)
    assert values_of(as_dataset(json_loader(folder, values), element_spec=spec)) == values


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([2**53 + 1, 0.5], "float and int with too many digits"),
        ([[2**63 + 1], [-1, 2]], "int with too many digits"),
        ([1, "a"], "int and str, which"),
        ([[1, 2], ["a"]], "int and str, which"),
        (["a", None], "NoneType and str, which"),
    ],
)
def test_values_that_share_no_dtype_are_refused(tmp_path, values, message):
    with pytest.raises(TypeError, match=message):
        as_dataset(json_loader(tmp_path, values))


def test_lists_of_bytes_keep_their_trailing_zeros():
    values = [[b"a\0"], [b"\0\0", b"c"], [], []]
    dataset = as_dataset(stoker.Loader(stoker.open({"x": values}), 2, fields=("x",)))
    assert values_of(dataset) == values


@pytest.mark.parametrize("size", [2, 4])
def test_views_are_a_tuple_and_boxes_are_ragged(size):
    boxes = [np.tile([1.0, 1, 5, 5], (i % 3, 1)) for i in range(22)]
    loader = stoker.Loader(
        stoker.open({"image": PIXELS, "boxes": boxes}),
        size,
        fields=("image", "boxes"),
        targets={"boxes": "boxes"},
        transform=[T.Resize((4, 5)), T.Resize((6, 8))],
        drop_last=True,
        output="tensorflow",
    )
    dataset = as_dataset(loader)
    images, ragged = dataset.element_spec
    assert [view.shape for view in images] == [(size, 4, 5, 3), (size, 6, 8, 3)]
    assert ragged == (tf.RaggedTensorSpec((size, None, 4), tf.float32, 1),) * 2
    counts = np.concatenate([views[1].row_lengths() for _, views in dataset])
    assert counts.tolist() == [i % 3 for i in range(22 // size * size)]


@pytest.mark.parametrize("output", ["numpy", "tensorflow"])
def test_a_map_and_mixup(output):
    def describe(sample):
        number = sample["label"]
        return {**sample, "text": {"ids": [5] * (number % 3), "words": ["a"] * (number % 2)}}

    options = {"shuffle": False, "map": describe, "batch_transform": T.MixUp(num_classes=22)}
    options["fields"] = ("image", "label", "text")
    dataset = as_dataset(make_loader(output=output, **options))
    assert dataset.element_spec[1] == tf.TensorSpec((None, 22), tf.float32)
    for (*given, text), (*expected, plain) in zip(dataset, make_loader(**options), strict=True):
        np.testing.assert_equal([each.numpy() for each in given], expected)
        assert text["ids"].to_list() == [list(row) for row in plain["ids"]]
        assert text["words"].to_list() == [[b"a"] * len(row) for row in plain["words"]]


def test_shapes_that_vary_need_a_spec():
    def trim(images, labels):
        return images[:, : 1 + labels[0] // 4], labels

    loader = make_loader(batch_transform=trim, shuffle=False)
    with pytest.raises(tf.errors.OpError, match=r"batch\[0\] is uint8 of the shape \(4, 2, 7, 3\)"):
        list(as_dataset(loader))
    spec = (tf.TensorSpec((None, None, 7, 3), tf.uint8), tf.TensorSpec((None,), tf.int64))
    assert [x.shape[1] for x, _ in as_dataset(loader, element_spec=spec)] == [1, 2, 3, 4, 5, 6]


def test_errors_keep_their_messages_and_skipped_batches_shorten_a_pass(tmp_path):
    data = stoker.open(labelled_shard(tmp_path / "a.tar", [*photos(2), b"bad", b"bad", *photos(2)]))
    options = {"fields": ("image", "label"), "transform": T.Resize((4, 4))}
    with pytest.raises(tf.errors.OpError, match=r"BadSampleError: .* sample '0002' in .*a\.tar"):
        list(as_dataset(stoker.Loader(data, 2, **options)))
    skipping = as_dataset(stoker.Loader(data, 2, on_error="skip", **options))
    assert labels(skipping) == [[0, 1], [4, 5]]


def test_what_cannot_be_a_dataset_is_refused(tmp_path):
    data = stoker.open(write_shard(tmp_path / "a.tar", {"a": {"json": b'{"b": 1}'}}))
    with pytest.raises(TypeError, match=r"batch\['json'\] holds values of the type dict.*fields="):
        as_dataset(stoker.Loader(data, 1))
    with pytest.raises(ValueError, match="lists of several lengths"):
        as_dataset(stoker.Loader(stoker.open({"polygons": [[[1], [2, 3]]]}), 1))
    with pytest.raises(TypeError, match=r"takes a stoker\.Loader"):
        as_dataset(data)
    for options in ({"output": "jax"}, {"channels_last": True, "transform": T.ToTensor()}):
        with pytest.raises(ValueError, match='output="tensorflow"'):
            as_dataset(make_loader(**options))


@pytest.mark.parametrize("batch_size", [1, 4])
def test_a_store_feeds_tf_data(tmp_path, batch_size):
    with stoker.create(tmp_path / "a", {"image": stoker.Tensor((9, 7, 3), "uint8")}) as store:
        store.append({"image": PIXELS})
    loader = stoker.Loader(stoker.open(store), batch_size, fields=("image",), output="tensorflow")
    np.testing.assert_array_equal(np.concatenate([x for (x,) in as_dataset(loader)]), PIXELS)


def test_the_api_reference():
    assert_listed("stoker.tensorflow")
