"""decode="gpu". With the stand-in for nvJPEG it gives the CPU's pixels, and otherwise nearly."""

import io
import logging

import numpy as np
import pytest
from on_device import FINISH, TRAIN, assert_same, both, labelled
from PIL import Image

import stoker
from samples import encode, oriented, photos, picture
from stoker import transforms as T

pytestmark = pytest.mark.full

# In levels, for each image.
MOST_MEAN_DIFFERENCE = 1.0
MOST_DIFFERENCE = 24

FLIPS = [T.RandomHorizontalFlip(), T.RandomVerticalFlip()]
FRAMINGS = {
    "none": [],
    "train": [T.RandomResizedCrop(56), *FLIPS],
    "val": [T.Resize(60), T.CenterCrop(51)],
    "crop": [T.RandomCrop(50), *FLIPS],
    "flips around": [*FLIPS, T.RandomCrop(61), T.Resize((90, 70)), *FLIPS, T.RandomCrop(40)],
    "one axis": [T.CenterCrop(60), T.Resize((60, 17))],
    "nearest": [T.Resize((33, 130), interpolation="nearest")],
    "lanczos": [T.Resize((21, 19), interpolation="lanczos")],
}


def assert_close(actual, expected, real):
    for batch, wanted in zip(actual, expected, strict=True):
        for key, image, other in zip(batch["key"], batch["image"], wanted["image"], strict=True):
            assert image.shape == other.shape
            apart = (image.cpu().float() - other.float()).abs()
            assert apart.mean() <= MOST_MEAN_DIFFERENCE * real, key
            assert apart.max() <= MOST_DIFFERENCE * real, key


def in_every_orientation(count):
    images = [picture(70 + 3 * index, 99 - index, index) for index in range(count)]
    files = [
        oriented(image, index % 8 + 1, subsampling=index % 3, quality=90)
        for index, image in enumerate(images)
    ]
    assert stoker.decode(files[5]).shape == np.rot90(images[5]).shape
    return stoker.open({"image": files})


@pytest.mark.parametrize("name", FRAMINGS)
def test_framing_in_every_orientation(gpu, name):
    actual, expected, stats = both(
        in_every_orientation(24), 7, "gpu", transform=T.Compose(FRAMINGS[name])
    )
    assert_close(actual, expected, gpu)
    assert stats["gpu_decoded"] == 24


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["train", "flips around", "lanczos"])
def test_the_kernel_is_exact_on_the_decoders_pixels(gpu, name, dtype):
    data = in_every_orientation(16)
    (whole,) = stoker.Loader(data, 16, fields=("image",), device="cuda", decode="gpu")
    decoded = stoker.open({"image": [image.cpu().numpy() for image in whole[0]]})
    transform = T.Compose([*FRAMINGS[name], *FINISH, T.RandomErasing(value="random")])
    options = {"fields": ("image",), "transform": transform, "dtype": dtype}
    assert_same(
        list(stoker.Loader(data, 5, device="cuda", decode="gpu", **options)),
        list(stoker.Loader(decoded, 5, output="torch", **options)),
    )


def test_pixels_do_not_depend_on_the_batch(gpu):
    import torch

    data = labelled(150)
    options = {"transform": TRAIN, "fields": ("image",), "device": "cuda", "decode": "gpu"}
    alone, together = (
        torch.cat([images for (images,) in stoker.Loader(data, size, **options)]).cpu()
        for size in (1, 150)
    )
    assert torch.equal(alone, together)


def odd_jpegs():
    image = picture(80, 90)
    plain = encode(image, quality=90)
    restarts = encode(image, quality=90, restart_marker_rows=1)
    return [
        encode(image[..., 0]),
        encode(image, optimize=True, quality=100, subsampling=0),
        restarts,
        restarts.replace(b"\xff\xd1", b"\xff\xff\xff\xd1"),
        restarts.replace(b"\xff\xd1", b"stray bytes\xff\xd1"),
        plain.replace(b"\xff\xc4", b"stray\xff\xc4", 1),
        plain[:-2] + b"stray\xff\xd9",
        plain[:-2],
        plain + plain,
    ]


def test_odd_files_that_are_sound(gpu):
    actual, expected, stats = both(stoker.open({"image": odd_jpegs()}), 16, "gpu")
    assert_close(actual, expected, gpu)
    assert stats["gpu_decoded"] >= 6


def test_other_files_go_to_the_cpu_in_the_same_batch(gpu):
    image, cmyk = picture(80, 90), io.BytesIO()
    Image.fromarray(image).convert("CMYK").save(cmyk, "JPEG")
    others = [
        encode(image, progressive=True),
        encode(image, "PNG"),
        encode(image[:20]),
        cmyk.getvalue(),
    ]
    # The stand-in turns down these two widths, one only when it has begun.
    widths = [encode(picture(80, width), quality=90) for width in (100, 101, 102, 103, 104)]
    data = stoker.open({"image": others + widths})
    actual, expected, stats = both(data, 9, "gpu", transform=T.RandomResizedCrop(40))
    assert_close(actual, expected, gpu)
    assert_same(actual[0]["image"][:4], expected[0]["image"][:4])
    assert stats["gpu_decoded"] == (5 if gpu else 3)


@pytest.mark.parametrize("mode", ["RGB", "L", "unchanged"])
def test_real_files(gpu, shared_data, mode):
    folders = [shared_data / "formats" / name for name in ("jpeg", "exif")]
    paths = [str(path) for folder in folders for path in sorted(folder.glob("*.*"))]
    paths += map(str, sorted((shared_data / "photos").iterdir())[:: 1 if gpu else 20])
    options = {"mode": mode, "on_error": "skip", "max_bad_share": 1}
    actual, expected, stats = both(stoker.open({"image": paths}), 64, "gpu", **options)
    assert_close(actual, expected, gpu)
    assert stats["gpu_decoded"] > (0 if mode == "L" else 20)


def test_damage_is_as_loud_as_ever(gpu):
    files = photos(4, 64, 100)
    files[2] = files[2][:-200]
    loader = stoker.Loader(stoker.open({"image": files}), 4, device="cuda", decode="gpu")
    for _ in range(2):
        with pytest.raises(stoker.BadSampleError, match=r"sample '2'.*ends early"):
            list(loader)


def test_masks_keep_their_values(gpu):
    images = [picture(70, 80, seed) for seed in range(4)]
    columns = {"image": list(map(encode, images)), "mask": [encode(i[..., 0]) for i in images]}
    options = {"transform": TRAIN, "targets": {"mask": "mask"}}
    (actual,), (expected,), stats = both(stoker.open(columns), 4, "gpu", **options)
    assert_same(actual["mask"], expected["mask"])
    assert stats["gpu_decoded"] == 4


def test_a_transform_that_keeps_decoding_on_the_cpu_is_reported_once(gpu, caplog):
    transform = T.Compose([T.RandomResizedCrop(32), T.Pad(2)])
    with caplog.at_level(logging.WARNING, "stoker"):
        actual, expected, _ = both(
            labelled(10).subset(np.arange(300) % 10), 64, "gpu", transform=transform
        )
    assert_same(actual, expected)
    assert ["on the CPU" in message for message in caplog.messages] == [True]
