"""device="cuda" gives the CPU's batches, bit for bit."""

import numpy as np
import pytest
from on_device import FINISH, TRAIN, assert_as_on_cpu, labelled

import stoker
import videos
from annotated import KINDS, scene
from far_away import far_away
from samples import encode, labelled_shard, photos, picture
from stoker import transforms as T

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("gpu")]

CROP = T.RandomResizedCrop(49)
TRANSFORMS = {
    "none": None,
    "uint8": CROP,
    "uint8 planes": T.Compose([CROP, T.ToImage()]),
    "train": TRAIN,
    "floats, interleaved": T.Compose([CROP, T.ToDtype("float32", scale=True)]),
    "ragged": T.Compose([T.Resize(50), *FINISH]),
    "tiny": T.Compose([T.Resize((3, 1)), *FINISH]),
    "tables of each sample": T.Compose([CROP, T.ColorJitter(0.5), T.RandomInvert(), *FINISH]),
    "policy": T.Compose([CROP, T.RandAugment(), *FINISH]),
    "patches": T.Compose(
        [CROP, T.ToTensor(), T.RandomErasing(0.8), FINISH[1], T.RandomErasing(0.8, value="random")]
    ),
    "some finished on the CPU": T.Compose([CROP, *FINISH, T.RandomApply([T.GaussianBlur(3)])]),
    "grey": T.Compose([CROP, T.Grayscale(), T.ToTensor()]),
    "python": T.Compose([CROP, lambda image: image[::-1], *FINISH]),
    "views": [TRAIN, T.Compose([T.Resize(40), T.ToTensor()])],
}


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    assert_as_on_cpu(labelled(), transform=TRANSFORMS[name], shuffle=True)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_dtypes_and_layouts(dtype, channels_last):
    import torch

    options = {"dtype": dtype, "channels_last": channels_last, "fields": ("image",)}
    (images,), *_ = assert_as_on_cpu(labelled(), transform=TRANSFORMS["patches"], **options)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    assert images.is_contiguous(memory_format=layout)


@pytest.mark.parametrize("channels_last", [False, True])
def test_clips(channels_last):
    clips = [videos.encode("h264.mp4", 6, first=100 * n) for n in range(5)]
    data = stoker.open({"video": clips, "label": list("ababa")})
    options = {"clip": stoker.Clip(3, start="random", count=2), "channels_last": channels_last}
    for name in ("none", "uint8", "train", "views"):
        assert_as_on_cpu(data, transform=TRANSFORMS[name], **options)
    for mixer in (T.MixUp(), T.CutMix()):
        assert_as_on_cpu(data, transform=TRAIN, batch_transform=mixer, dtype="float16", **options)


@pytest.mark.parametrize("channels", [1, 2, 4, 5])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_arrays(channels, dtype):
    images = np.stack([picture(45, 47, seed, channels) for seed in range(6)]).astype(dtype)
    columns = {"image": images, "features": np.arange(18.0).reshape(6, 3), "text": list("abcdef")}
    for transform in (None, T.ToTensor()):
        assert_as_on_cpu(stoker.open(columns), transform=transform)


def test_small_batches_without_pictures_keep_their_order():
    assert_as_on_cpu(stoker.open({"features": np.arange(900.0).reshape(300, 3)}), 2)


def test_a_batch_of_many_rounds():
    large = np.random.default_rng(0).integers(0, 256, (5, 1200, 1300, 3), np.uint8)
    assert_as_on_cpu(stoker.open({"image": large}), 5)
    assert_as_on_cpu(stoker.open({"image": large.reshape(1, 6000, 1300, 3)}), 1)
    assert_as_on_cpu(stoker.open({"image": large[0].reshape(-1, 20, 26, 3)}), 3000)


@pytest.mark.parametrize("crop", [T.RandomCrop(60), T.RandomIoUCrop()])
def test_targets(crop):
    sample = scene()
    sample["masks"] = (sample["mask"] == np.arange(1, 4)[:, None, None]).astype(np.uint8)
    data = stoker.open({name: [value] * 7 for name, value in sample.items()})
    casts = T.ToDtype({"image": "float32", "mask": "int64"}, scale=True)
    transform = T.Compose([crop, T.RandomHorizontalFlip(), T.ToImage(), casts])
    assert_as_on_cpu(data, transform=transform, targets=KINDS | {"masks": "masks"})


@pytest.mark.parametrize("dtype", [None, "uint16", "float32", "float16", "bfloat16"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_mixing(dtype, channels_last):
    mixers = [T.MixUp(num_classes=5), T.RandomApply([T.CutMix(num_classes=5)])]
    assert_as_on_cpu(
        labelled(),
        fields=("image", "label"),
        transform=TRAIN if dtype and "float" in dtype else TRANSFORMS["uint8 planes"],
        batch_transform=T.Compose([*mixers, lambda images, labels: (images, labels * 2)]),
        dtype=dtype,
        channels_last=channels_last,
    )


def test_cutting_masks():
    images = np.stack([picture(50, 60, seed) for seed in range(6)])
    data = stoker.open({"image": images, "mask": list(images[..., 0] // 64)})
    options = {"targets": {"mask": "mask"}, "batch_transform": T.CutMix(labels_getter=None)}
    assert_as_on_cpu(data, fields=("image", "mask"), transform=TRAIN, **options)


@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("mixer", [None, T.MixUp(num_classes=16)])
def test_bad_samples(on_error, mixer):
    files = photos(16)
    for index in (1, 4, 5, 6, 7, 15):
        files[index] = files[index][:-300]
    data = stoker.open({"image": files, "label": np.arange(16)})
    options = {"on_error": on_error, "max_bad_share": 1, "batch_transform": mixer}
    assert_as_on_cpu(data, transform=TRAIN, **options)


def test_a_map_and_a_mix():
    def relabel(sample):
        return sample | {
            "tokens": {"text": "a", "ids": np.arange(3) + sample["label"]},
            "names": [{"a": 1}],
        }

    data = stoker.mix([labelled(), labelled(9)], [2, 1], labels="numbers")
    assert_as_on_cpu(data, transform=TRAIN, map=relabel)


def test_images_that_cannot_make_one_array():
    files = [encode(picture(50, 50, channels=channels), "PNG") for channels in (3, 1)]
    options = {"mode": "unchanged", "transform": T.Resize((9, 9)), "device": "cuda"}
    with pytest.raises(ValueError, match=r"cannot make one array.*\(9, 9, 3\).*\(9, 9, 1\)"):
        list(stoker.Loader(stoker.open({"image": files}), 2, **options))


def test_a_quarter_of_the_bytes_is_pinned():
    images = np.zeros((64, 256, 256, 3), np.uint8)
    options = {"transform": T.Compose(FINISH), "device": "cuda"}
    with stoker.Loader(stoker.open({"image": images}), 64, **options) as loader:
        list(loader)
        assert images.nbytes < loader.stats()["pinned_bytes"] < 1.5 * images.nbytes


def test_remote_data_with_a_bad_sample(tmp_path):
    pictures = photos(14, 64, 100)
    pictures[5] = pictures[5][:700]
    data, _ = far_away(labelled_shard(tmp_path / "a.tar", pictures))
    assert_as_on_cpu(data, transform=TRAIN, shuffle=True, on_error="replace")
