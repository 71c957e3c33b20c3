"""Wrappers, presets and tensors: what is translated must do what torchvision does."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stoker
import videos
from annotated import scene, transformed
from references import assert_same_outcomes, draws_of, greatest_gap, runs_natively
from samples import picture, to_pillow
from stoker import transforms as T
from stoker.transforms._compose import compile_views

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:The transform `ToTensor")]

IMAGE = picture(33, 47)


def notes_of(transform):
    return "\n".join(compile_views(transform)[0].notes)


def results_of(transform, image=IMAGE, count=1):
    import torch

    torch.manual_seed(0)
    return [np.atleast_3d(transform(to_pillow(image))) for _ in range(count)]


def assert_same_result(transform, tolerance=0):
    (expected,), (result,) = results_of(transform), draws_of(transform, IMAGE, 1)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert_allclose(result.astype(float), expected, rtol=0, atol=tolerance)


class Preset:
    def __init__(self, transforms):
        self.transforms = transforms

    def __call__(self, img):
        return self.transforms(img)


class Naming(Preset):
    def __call__(self, picture):
        """A docstring changes nothing."""
        picture = self.transforms(picture)
        return picture


class Looping(Preset):
    def __call__(self, image):
        for transform in self.transforms:
            image = transform(image)
        return image


class Twice(Preset):
    def __call__(self, img):
        return self.transforms(self.transforms(img))


class Discarding(Preset):
    def __call__(self, img):
        self.transforms(img)
        return img


class Decorated(Preset):
    @functools.wraps(Preset.__call__)
    def __call__(self, img):
        return Preset.__call__(self, img).rotate(180)


class Computed(Preset):
    transforms = property(lambda self: lambda image: image, lambda self, _: None)

    def __init__(self, transforms):
        vars(self)["transforms"] = transforms


class Intercepting(Preset):
    def __getattribute__(self, name):
        return (lambda image: image) if name == "transforms" else super().__getattribute__(name)


def module_around(transforms):
    import torch

    class Module(torch.nn.Module):
        def forward(self, *inputs):
            return self.steps(*inputs)

    module = Module()
    module.steps = transforms
    return module


def test_a_wrapper_that_only_forwards_is_seen_through(torch, vision):
    steps = [vision.CenterCrop(20), vision.RandomInvert(1)]
    compose = vision.Compose(steps)
    for wrapper in (
        Preset(compose),
        Naming(Preset(compose)),
        Looping(steps),
        module_around(compose),
        torch.nn.Sequential(*steps, torch.nn.Identity(), steps[1]),
        vision.RandomApply([Preset(compose)], 1),
    ):
        assert runs_natively(wrapper)
        assert_same_result(wrapper)


def test_the_drop_in_runs_the_native_part_of_a_wrapper_natively(vision, tmp_path):
    from torchvision.datasets import ImageFolder

    from stoker.torch import DataLoader

    (tmp_path / "kind").mkdir()
    to_pillow(IMAGE).save(tmp_path / "kind" / "a.png")
    steps = [vision.Resize(20), vision.ToTensor(), vision.Lambda(lambda tensor: tensor.flatten())]
    dataset = ImageFolder(tmp_path, Preset(vision.Compose(steps)))
    loader = DataLoader(dataset)
    assert_array_equal(next(iter(loader))[0][0], dataset[0][0], strict=True)
    assert "ToTensor(): native" in loader.explain()


@pytest.mark.parametrize("kind", [Twice, Discarding, Decorated, Computed, Intercepting])
def test_a_wrapper_that_may_do_more_runs_in_python(vision, kind):
    wrapper = kind(vision.Compose([vision.RandomInvert(1)]))
    assert "in Python, since" in notes_of(vision.Compose([wrapper]))
    assert_same_result(vision.Compose([wrapper]))


def test_hooks_and_replaced_methods_are_run(torch, vision):
    def invert():
        return vision.RandomInvert(1)

    for make in (invert, lambda: torch.nn.Sequential(invert()), lambda: module_around(invert())):
        before, after, replaced = make(), make(), make()
        before.register_forward_pre_hook(lambda _, inputs: inputs[0].rotate(180))
        after.register_forward_hook(lambda _, inputs, result: result.rotate(180))
        replaced.forward = lambda image: image
        for step, reason in [(before, "hooks"), (after, "hooks"), (replaced, "forward replaced")]:
            assert reason in notes_of(step)
            assert_same_result(step)
        with torch.nn.modules.module.register_module_forward_hook(lambda *_: None):
            assert "hooks" in notes_of(make())


def test_a_subclass_of_a_container_is_not_taken_for_it(torch, vision):
    class Backwards(torch.nn.Sequential):
        def forward(self, image):
            return self[0](self[1](image))

    class Disguised(vision.Compose):
        __module__ = vision.Compose.__module__

        def __call__(self, image):
            return image

    Disguised.__name__ = "Compose"
    assert_same_result(Backwards(vision.Pad(2), vision.CenterCrop(9)))
    assert_same_result(Disguised([vision.Pad(2)]))


def test_the_presets_of_pretrained_weights_are_native():
    from torchvision import models, transforms

    for weights in (models.ResNet50_Weights.DEFAULT, models.EfficientNet_B0_Weights.DEFAULT):
        preset = weights.transforms()
        assert runs_natively(preset)
        assert_same_result(preset)
        assert_same_result(
            transforms.Compose([transforms.PILToTensor(), preset]), 1.01 / 255 / 0.22
        )


@pytest.mark.parametrize(
    "make",
    [
        lambda m: m.ColorJitter(hue=(0.1, 0.1)),
        lambda m: m.ColorJitter(contrast=(1.3, 1.3)),
        lambda m: m.ColorJitter(saturation=(1.3, 1.3)),
        lambda m: m.Resize((20, 21), m.InterpolationMode.BICUBIC),
        lambda m: m.Resize((70, 90), m.InterpolationMode.BICUBIC),
        lambda m: m.Resize((20, 21)),
        lambda m: m.RandomRotation((17, 17), m.InterpolationMode.BILINEAR, fill=100),
        lambda m: m.RandomAffine((9, 9), shear=(5, 5), interpolation=m.InterpolationMode.BILINEAR),
        lambda m: m.Grayscale(3),
        lambda m: m.RandomAdjustSharpness(1.8, 1),
    ],
)
def test_a_uint8_tensor_gets_torchvisions_pixels_to_a_level(vision, make):
    transform = vision.Compose([vision.PILToTensor(), make(vision)])
    assert runs_natively(transform)
    assert_same_result(transform, 1)


def test_a_policy_on_a_uint8_tensor_has_its_edges(vision):
    policy = vision.RandAugment(1, 9, 31, vision.InterpolationMode.BILINEAR, [9, 100, 200])
    transform = vision.Compose([vision.PILToTensor(), policy])
    assert greatest_gap(draws_of(transform, IMAGE, 250), results_of(transform, count=250)) <= 1


def test_following_torchvision_changes_no_draw_and_no_other_step(v2):
    def recipe(module):
        crop = module.RandomApply([module.RandomResizedCrop((33, 47)), module.RandomInvert()])
        return T.Compose([T.ToImage(), crop, T.ColorJitter(hue=0.3), T.RandomErasing()])

    assert_array_equal(draws_of(recipe(v2), IMAGE, 30), draws_of(recipe(T), IMAGE, 30))


def test_a_policy_has_the_thresholds_of_its_version(vision):
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16, 1)
    policy = vision.AutoAugment()
    for magnitude in range(10):
        stages = [(("Solarize", 1.0, magnitude), ("Invert", 0.0, None))]
        setattr(policy, "policies" if hasattr(policy, "policies") else "_policies", stages)
        for transform in (policy, vision.Compose([vision.PILToTensor(), policy])):
            assert_array_equal(draws_of(transform, levels, 1), results_of(transform, levels))
    for magnitude in (2, 4, 10):
        policy = vision.RandAugment(1, magnitude)
        assert greatest_gap(draws_of(policy, levels, 250), results_of(policy, levels, 250)) == 0


def test_conversions_depend_on_the_type_as_torchvisions_do(v2, vision):
    to_array = vision.Lambda(lambda tensor: tensor.permute(1, 2, 0).numpy())
    assert_same_result(vision.Compose([vision.PILToTensor(), to_array, vision.ToTensor()]))
    assert_same_result(vision.Compose([vision.Lambda(np.array), vision.ToTensor()]))
    assert_same_result(v2.Compose([vision.PILToTensor(), v2.ToTensor()]))
    for grey in (vision.Grayscale(), v2.Compose([vision.Grayscale(), v2.RGB()])):
        assert runs_natively(grey)
        assert_same_result(grey)


def test_random_containers_have_torchvisions_outcomes_as_often(vision):
    steps = [
        vision.Pad(1, 50),
        vision.RandomInvert(1),
        vision.Lambda(lambda image: image.crop((1, 0, 6, 5))),
    ]
    for container in (
        vision.RandomApply(steps, 0.3),
        vision.RandomChoice(steps, [1, 2, 5]),
        vision.RandomOrder(steps),
    ):
        image = picture(6, 7)
        assert_same_outcomes(draws_of(container, image, 600), results_of(container, image, 600))


def test_each_step_that_stays_in_python_has_its_reason(torch, v2):
    reasons = {
        "ToDtype may get a Pillow image": v2.ToDtype(torch.float32),
        "Resize may get a tensor, whose nearest": v2.Resize(4, v2.InterpolationMode.NEAREST),
        "without antialiasing": v2.Resize(4, antialias=False),
        "ToPILImage sets a mode": v2.ToPILImage("HSV"),
        "FiveCrop has no native counterpart": v2.FiveCrop(2),
        "Mine is a subclass of Pad": type("Mine", (v2.Pad,), {})(1),
        "Lambda is Python code": v2.Lambda(abs),
        "abs is Python code": abs,
        "not translated (num_ops must be at most 32": v2.RandAugment(33),
    }
    notes = notes_of(v2.Compose(list(reasons.values())))
    assert [reason for reason in reasons if reason not in notes] == []
    assert notes_of(abs) == "Lambda(abs): in Python, since it is Python code"


def test_the_fields_of_a_labels_getter_must_follow_the_boxes(v2):
    sample = scene() | {"area": np.arange(3)}
    sample["boxes"][0] = 0, 0, 2, 2
    step = v2.SanitizeBoundingBoxes(5, labels_getter=lambda pair: (pair[1]["area"],))
    with pytest.raises(ValueError, match="add 'area': \"labels\" to targets="):
        transformed(step, **sample)
    (result,) = transformed(step, targets={"area": "labels"}, **sample)
    assert result["area"].tolist() == [1, 2]


def test_pipelines_for_video(torch, v2):
    class Crop(v2.RandomCrop):
        pass

    video, clip = videos.encode("h264.mp4", 3), stoker.Clip(3, start="center")

    def loaded(*steps):
        data, transform = stoker.open({"video": [video] * 4}), v2.Compose(steps)
        (batch,) = stoker.Loader(data, 4, clip=clip, transform=transform, output="torch")
        return batch["video"][0]

    steps = v2.CenterCrop(32), v2.ToDtype(torch.float32, scale=True)
    assert_allclose(loaded(*steps), v2.Compose(steps)(torch.from_numpy(clip(video))), atol=1e-6)
    with pytest.raises(ValueError, match="draw anew for every frame"):
        loaded(Crop(8))
    with pytest.raises(ValueError, match='stride="whole"'):
        loaded(v2.UniformTemporalSubsample(2))
