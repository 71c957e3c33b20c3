"""Against torchvision itself, and with torch as the output."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import stoker
from jobs import run_job
from references import places, runs_natively
from samples import MEAN, STD, photos, picture
from stoker import transforms as T

pytestmark = pytest.mark.full


def val_recipe(module):
    steps = [module.Resize(256), module.CenterCrop(224), module.ToTensor()]
    return module.Compose([*steps, module.Normalize(MEAN, STD)])


@pytest.mark.filterwarnings("ignore:The transform `ToTensor")
def test_the_val_recipe_equals_torchvisions_bit_for_bit(torch, vision, shared_data):
    paths = sorted((shared_data / "photos").iterdir())
    reference = val_recipe(vision)
    expected = torch.stack([reference(Image.open(path).convert("RGB")) for path in paths])
    for transform in (val_recipe(T), reference):
        options = {"fields": ["image"], "exif": False, "output": "torch", "transform": transform}
        loader = stoker.Loader(stoker.open({"image": paths}), 64, **options)
        assert "Python" not in loader.explain()
        for _ in range(2):
            assert torch.equal(torch.cat([images for (images,) in loader]), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda m: m.Resize((27, 20), m.InterpolationMode.BICUBIC),
        lambda m: m.Resize(21, m.InterpolationMode.NEAREST, max_size=25),
        lambda m: m.CenterCrop((41, 20)),
        lambda m: m.CenterCrop((20, 60)),
        lambda m: m.Pad((1, 2, 3, 4), fill=(9, 8, 7)),
        lambda m: m.Pad((5, 6), padding_mode="reflect"),
        lambda m: m.Pad((-2, 3, 4, -5), padding_mode="symmetric"),
        lambda m: m.RandomCrop((39, 51), padding=(1, 2, 3, 4), padding_mode="edge"),
        lambda m: m.RandomResizedCrop(30, scale=(2, 3)),
        lambda m: m.RandomHorizontalFlip(1),
        lambda m: m.RandomVerticalFlip(1),
    ],
)
def test_ours_and_the_translation_equal_torchvisions(vision, make):
    image = picture(33, 47)
    expected = make(vision)(Image.fromarray(image))
    assert_array_equal(make(T)(image), expected)
    translated = T.Compose([make(vision)])
    assert_array_equal(translated(image), expected)
    assert runs_natively(translated)


def test_to_image_and_to_dtype_equal_torchvisions(torch, v2):
    image = picture(16, 48)
    for dtypes in ([torch.float32], [torch.uint16], [torch.float32, torch.uint8]):
        steps = [v2.ToImage(), *(v2.ToDtype(dtype, scale=True) for dtype in dtypes)]
        expected = v2.Compose(steps)(Image.fromarray(image)).numpy()
        assert_array_equal(T.Compose(steps)(image), expected, strict=True)


def test_other_transforms_get_the_type_that_they_expect(vision):
    # Subclasses are not translated.
    equalize = type("Equalize", (vision.RandomEqualize,), {})(1)
    invert = type("Invert", (vision.RandomInvert,), {})(1)
    image = picture(20, 30)
    steps = [
        equalize,
        lambda pillow: pillow.rotate(180),
        vision.PILToTensor(),
        invert,
        vision.Resize((7, 9), vision.InterpolationMode.NEAREST),
        lambda tensor: tensor.flip(0),
    ]
    expected = vision.Compose(steps)(Image.fromarray(image))
    assert_array_equal(T.Compose([vision.Compose(steps)])(image), expected.numpy())
    assert_array_equal(T.Compose([invert])(image), 255 - image)


def test_a_subclass_is_not_taken_for_its_parent(vision):
    class Inverting(vision.CenterCrop):
        def forward(self, image):
            return vision.functional.invert(super().forward(image))

    image = picture(10, 10)
    assert_array_equal(T.Compose([Inverting(4)])(image), 255 - image[3:7, 3:7])


@pytest.mark.parametrize("shape", [(60, 90), (20, 100)])
def test_random_resized_crop_has_torchvisions_distribution(torch, shape):
    from torchvision.transforms import RandomResizedCrop

    count = 4000
    blank = Image.new("L", shape[::-1])
    theirs = [RandomResizedCrop.get_params(blank, (0.08, 1), (3 / 4, 4 / 3)) for _ in range(count)]
    results = places(T.RandomResizedCrop(100, interpolation="nearest"), *shape, count).astype(int)
    ours = np.hstack([results[:, 0, 0], results[:, -1, -1] - results[:, 0, 0] + 1])
    for one, other in zip(ours.T, np.transpose(theirs), strict=True):
        gap = np.cumsum(np.bincount(one, minlength=101) - np.bincount(other, minlength=101))
        assert np.abs(gap).max() / count < 0.05  # Kolmogorov-Smirnov, at about 1 in 10,000


@pytest.mark.parametrize("name", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_torch_output(torch, name, channels_last):
    data = stoker.open({"image": photos(5), "label": np.arange(5)})
    transform = T.Compose([T.Resize((12, 14)), T.ToTensor()])
    plain = next(iter(stoker.Loader(data, 5, transform=transform)))
    dtype = getattr(torch, name)
    options = {"output": "torch", "dtype": dtype, "channels_last": channels_last}
    batch = next(iter(stoker.Loader(data, 5, transform=transform, **options)))
    layout = torch.channels_last if channels_last else torch.contiguous_format
    assert batch["image"].is_contiguous(memory_format=layout)
    assert torch.equal(batch["image"], torch.from_numpy(plain["image"]).to(dtype))
    assert torch.equal(batch["label"], torch.arange(5))
    assert batch["key"] == plain["key"]


def test_a_tensor_is_the_pools_buffer_and_stays_the_users():
    data = stoker.open({"image": np.arange(40, dtype=np.uint8).reshape(40, 1, 1, 1)})
    loader = stoker.Loader(data, 1, fields=["image"], output="torch", prefetch=1)
    assert len({images.data_ptr() for (images,) in loader}) <= 4
    kept = [images[0] for (images,) in loader]
    assert [int(image) for image in kept] == list(range(40))


def test_ranks_come_from_torch_distributed(tmp_path):
    script = tmp_path / "job.py"
    script.write_text(
        """
import sys, numpy as np, stoker, torch, torch.distributed as dist

def main(rank):
    dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=2)
    data = stoker.open({"x": np.arange(21)})
    try:
        stoker.Loader(data, 5)
        sys.exit("the loader guessed")
    except ValueError:
        pass
    seen = torch.zeros(21)
    for batch in stoker.Loader(data, 5, shuffle=True, distributed=True, output="torch"):
        step = torch.bincount(batch["x"], minlength=21).float()
        dist.all_reduce(step)
        seen += step
    assert seen.tolist() == [1] * 21
    # A thread of gloo that still holds a tensor at exit aborts the process.
    dist.destroy_process_group()

if __name__ == "__main__":
    torch.multiprocessing.spawn(main, nprocs=2)
"""
    )
    run_job(script, tmp_path / "meeting")


def test_recipes_that_lean_on_torchvisions_types(torch):
    from torchvision import tv_tensors
    from torchvision.transforms import functional, v2

    class Preset:
        def __init__(self):
            self.steps = v2.Compose([v2.CenterCrop(4), v2.ToImage()])

        def __call__(self, image):
            return self.steps(image)

    crop = v2.CenterCrop(4)
    by_type = {tv_tensors.Image: torch.float32, "others": None}
    nearest = v2.Resize((7, 9), v2.InterpolationMode.NEAREST)
    image = picture(20, 30)
    for recipe in (
        Preset(),
        lambda given: crop(given),
        v2.Compose([v2.ToImage(), v2.ToDtype(by_type, scale=True)]),
        v2.Compose([functional.to_tensor, nearest]),
        v2.Compose([np.array, lambda array: array[::2].copy(), v2.ToImage()]),
    ):
        assert_array_equal(T.Compose([recipe])(image), np.asarray(recipe(Image.fromarray(image))))
    assert_array_equal(T.Compose([v2.ToPILImage(), crop])(image), image[8:12, 13:17])
