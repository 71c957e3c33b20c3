"""What a batch holds, and who owns it."""

import gc
import json
import time

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import stoker
from samples import encode, npy, photos, picture, pillow_decode, run_python, write_shard
from stoker import transforms as T


def first(data, **options):
    return next(iter(stoker.Loader(stoker.open(data), 4, **options)))


def test_a_dict_has_every_field_in_its_type(tmp_path):
    files, samples = photos(3), {}
    for index, file in enumerate(files):
        samples[f"s{index}"] = {
            "jpg": file,
            "cls": b"%d" % (index - 1),
            "txt": f"caption {index} é".encode(),
            "json": json.dumps({"n": index}).encode(),
            "npy": npy(np.full(2, index, ">i4")),
            "bin": bytes(index),
        }
    batch = first(write_shard(tmp_path / "a.tar", samples))
    for image, file in zip(batch["image"], files, strict=True):
        assert_array_equal(image, pillow_decode(file))
    assert_array_equal(batch["label"], np.array([-1, 0, 1]), strict=True)
    assert_array_equal(batch["npy"], np.array([[0, 0], [1, 1], [2, 2]], np.int32), strict=True)
    assert batch["txt"] == ["caption 0 é", "caption 1 é", "caption 2 é"]
    assert batch["json"] == [{"n": 0}, {"n": 1}, {"n": 2}]
    assert batch["bin"] == [b"", b"\0", b"\0\0"]
    assert (batch["key"], batch["index"].tolist()) == (["s0", "s1", "s2"], [0, 1, 2])


def test_only_a_fixed_size_makes_one_array():
    data = {"image": [encode(picture(20, 30, seed)) for seed in range(4)]}
    assert isinstance(first(data)["image"], list)
    assert isinstance(first(data, transform=T.Resize(10))["image"], list)
    fixed = T.Compose([T.CenterCrop(12), T.Resize(10), T.Pad(1)])
    assert first(data, transform=fixed)["image"].shape == (4, 12, 12, 3)
    assert first(data, transform=fixed, mode="L")["image"].shape == (4, 12, 12, 1)


def test_images_that_cannot_stack_are_named():
    data = {"image": [encode(picture(9, 9, channels=channels)) for channels in (3, 1)]}
    with pytest.raises(ValueError, match=r"'0' gives \(\(4, 4, 3\).*'1' gives \(\(4, 4, 1\)"):
        first(data, transform=T.CenterCrop(4), mode="unchanged")


def test_arrays_keep_their_channels_unless_a_mode_is_given():
    grey, colour = picture(4, 30)[:, :, 0].reshape(4, 5, 6), picture(20, 6).reshape(4, 5, 6, 3)
    assert_array_equal(first({"image": grey})["image"], grey[..., None])
    assert_array_equal(first({"image": grey}, mode="RGB")["image"], np.stack([grey] * 3, 3))
    expected = [pillow_decode(encode(image, "PNG"), "L") for image in colour]
    assert_array_equal(first({"image": colour}, mode="L")["image"], expected)


@pytest.mark.parametrize("dtype", [None, np.float32, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize("channels", [1, 3, 5])
def test_dtype_and_layout(dtype, channels_last, channels):
    stored = np.stack([picture(9, 23, seed, channels) for seed in range(4)])
    options = {"transform": T.ToImage(), "dtype": dtype, "channels_last": channels_last}
    images = first({"image": stored}, **options)["image"]
    assert_array_equal(images, stored.transpose(0, 3, 1, 2).astype(dtype or np.uint8), strict=True)
    assert (images.transpose(0, 2, 3, 1) if channels_last else images).flags.c_contiguous
    assert images.ctypes.data % 64 == 0 and images.flags.writeable


def test_a_batch_larger_than_the_cache_is_written_whole():
    stored = np.random.default_rng(0).integers(0, 256, (4, 700, 701, 3), np.uint8)
    expected = stored.transpose(0, 3, 1, 2).astype(np.float32) / 255
    for channels_last in (False, True):
        batch = first({"image": stored}, transform=T.ToTensor(), channels_last=channels_last)
        assert_array_equal(batch["image"], expected)


def test_a_second_picture_is_never_left_out_of_step(tmp_path):
    members = {"jpg": photos(1)[0], "seg.png": encode(picture(9, 9), "PNG")}
    path = write_shard(tmp_path / "a.tar", {"a": members})
    for transform in (T.RandomHorizontalFlip(), np.rot90):
        with pytest.raises(ValueError, match=r"'seg\.png' would no longer match"):
            first(path, transform=transform)
    pixels = np.zeros((4, 5, 6, 3), np.uint8)
    for image, name in ((pixels, "depth"), (photos(4), "mask")):
        with pytest.raises(ValueError, match=f"'{name}' would no longer match"):
            first({"image": image, name: pixels[..., 0]}, transform=T.CenterCrop(2))
    assert_array_equal(first(path, transform=T.ToTensor())["seg.png"], [picture(9, 9)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fields": ["lable"]}, "no field 'lable'.*'image'"),
        ({"fields": "image"}, "sequence of names"),
        ({"fields": ["key"], "transform": T.Resize(4)}, "needs an image"),
        ({"transform": T.ToTensor(), "dtype": "uint8"}, "would lose"),
        ({"mode": "BGR"}, "'BGR'"),
        ({"output": "mxnet"}, "'mxnet'"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"on_error": "ignore"}, "'ignore'"),
        ({"rank": 2, "world_size": 2}, "rank must be at most 1"),
        ({"rank": 0}, "together"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        first({"image": photos(4)}, **options)


def test_a_batch_is_yours_for_as_long_as_any_view_lives():
    stored = np.arange(200, dtype=np.uint8).repeat(64).reshape(200, 8, 8, 1)
    loader = stoker.Loader(stoker.open({"image": stored}), 2, fields=["image"], prefetch=2)
    kept = [images[1, 3:] for (images,) in loader]
    list(loader)
    loader.close()
    del loader
    gc.collect()
    assert_array_equal(kept, stored[1::2, 3:])


@pytest.mark.parametrize("together", [1, 10])
def test_buffers_are_reused(together):
    data = stoker.open({"image": np.zeros((400, 10, 10, 1), np.uint8)})
    loader = stoker.Loader(data, 4, fields=["image"], prefetch=2 * together)
    kept = list(loader)
    assert loader.stats()["pool_bytes"] == 100 * 400
    del kept
    for _ in loader:
        assert loader.stats()["pool_bytes"] <= 4 * 400 * together


def test_small_batches_that_are_loaded_together_equal_those_loaded_singly():
    images = np.random.default_rng(0).integers(0, 255, (203, 4, 5, 3), np.uint8)
    data = stoker.open({"image": images, "label": np.arange(203)})

    def batches_and_states(prefetch):
        options = {"shuffle": True, "rank": 1, "world_size": 2, "prefetch": prefetch}
        loader = stoker.Loader(data, 3, transform=T.RandomHorizontalFlip(), **options)
        return [(batch, loader.state_dict()) for batch in loader]

    together, singly = batches_and_states(None), batches_and_states(1)
    for batches in (together, singly):
        batches[1][0]["image"][...] = 0
    assert together[0][0]["label"].base is together[1][0]["label"].base
    assert singly[0][0]["label"].base is not singly[1][0]["label"].base
    np.testing.assert_equal(together, singly)


def test_stats_say_where_the_time_went():
    def slow(image):
        time.sleep(0.02)
        return image

    transform = T.Compose([T.Resize((8, 8)), slow, T.ToTensor()])
    loader = stoker.Loader(stoker.open({"image": photos(10)}), 4, transform=transform, threads=1)
    list(loader)
    stats = loader.stats()
    assert (stats["batches"], stats["samples"]) == (3, 10)
    assert stats["worker_seconds"]["python"] >= 0.2 and stats["wait_seconds"] > 0.02
    idle = [stage for stage, seconds in stats["worker_seconds"].items() if not seconds]
    assert idle == ["mix", "map"]
    assert "Lambda(slow): in Python" in loader.explain()
    assert "ToTensor(): native" in loader.explain()


def test_subsets_keep_each_samples_identity():
    data = stoker.open({"x": np.arange(10) * 10})
    part = data.subset([7, -1, 2, 4]).subset(np.array([True, True, False, True]))
    assert [(sample["index"], sample["x"]) for sample in part] == [(7, 70), (9, 90), (4, 40)]
    assert next(iter(stoker.Loader(part, 3)))["x"].tolist() == [70, 90, 40]
    assert data.subset(slice(1, None, 4))[-1]["x"] == 90
    with pytest.raises(IndexError, match="no sample 10"):
        data.subset([10])


def test_split():
    labels = np.repeat([0, 1, 2], [70, 20, 10])
    data = stoker.open({"label": labels})
    indices = lambda **options: [  # noqa: E731
        [sample["index"] for sample in part] for part in data.split([0.7, 0.2, 0.1], **options)
    ]
    parts = indices(stratify=True)
    assert sorted(np.concatenate(parts)) == list(range(100))
    assert [np.bincount(labels[p]).tolist() for p in parts] == [[49, 14, 7], [14, 4, 2], [7, 2, 1]]
    assert indices() == indices(seed=0) != indices(seed=1)
    with pytest.raises(ValueError, match="add up to 1"):
        data.split([0.5, 0.4])


def test_importing_loads_numpy_and_no_other_library():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import stoker
        added = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*added - sys.stdlib_module_names)
    """
    assert set(run_python(code).split()) - {"numpy"} == {"stoker"}


def test_dtype_never_overflows():
    with pytest.raises(ValueError, match="would lose"):
        first({"image": np.full((4, 2, 2), 65535, np.uint16)}, dtype="float16")
