"""stoker.torch.DataLoader gives what torch's own loader gives."""

import functools
import inspect
import logging
import os
import random

import numpy as np
import pytest
from PIL import Image, ImageFile, ImageOps

from samples import MEAN, STD, encode, oriented, picture
from stoker import transforms as T

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:This DataLoader will create")]

THREADS, WORKERS, TORCH = "natively on", "natively inside torch's workers", "torch's own loader"


@pytest.fixture(scope="module", autouse=True)
def frameworks():
    global torch, data, datasets, v1, v2, given
    import torch
    import torch_data as given
    from torch.utils import data
    from torchvision import datasets
    from torchvision import transforms as v1
    from torchvision.transforms import v2


@pytest.fixture(scope="module")
def folder(tmp_path_factory, frameworks):
    return functools.partial(datasets.ImageFolder, given.write_folder(tmp_path_factory.mktemp("f")))


def test_it_is_torchs_class_with_torchs_arguments():
    ours, theirs = (
        {
            name: (each.kind, each.default)
            for name, each in inspect.signature(kind).parameters.items()
        }
        for kind in (given.DataLoader.__init__, given.TorchLoader.__init__)
    )
    assert list(ours.items())[:-1] == list(theirs.items())
    assert isinstance(given.DataLoader[int]([1]), given.TorchLoader)
    assert len(iter(given.DataLoader(range(5), 2))) == 3
    with pytest.raises(ValueError, match="mutually exclusive"):
        given.DataLoader([1], shuffle=True, sampler=[0])
    with pytest.raises(ValueError, match="threads must be at least 1"):
        given.DataLoader([1], threads=0)


class EagerBatches:
    """Draws when it is opened, which torch does twice as it starts workers."""

    def __iter__(self):
        return iter(torch.randperm(14).split(5))

    def __len__(self):
        return 3


def seeded():
    return torch.Generator().manual_seed(3)


ORDERS = {
    "in turn": lambda: {"batch_size": 4},
    "shuffled": lambda: {"batch_size": 4, "shuffle": True, "drop_last": True},
    "generator": lambda: {"batch_size": 4, "shuffle": True, "generator": seeded()},
    "unbatched": lambda: {"batch_size": None, "shuffle": True},
    "weighted": lambda: {"batch_size": 4, "sampler": data.WeightedRandomSampler(range(14), 20)},
    "distributed": lambda: {"batch_size": 3, "sampler": data.DistributedSampler(range(14), 3, 1)},
    "from the end": lambda: {"batch_sampler": [[-1, 0], [np.int64(3)]]},
    "eager": lambda: {"batch_sampler": EagerBatches()},
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_folder_gives_torchs_batches_in_torchs_order(folder, order):
    given.assert_as_torch(folder(given.fixed()), THREADS, ORDERS[order], epochs=2)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("order", ["shuffled", "eager"])
def test_the_order_is_also_that_of_torchs_workers(folder, order, persistent):
    options = {"num_workers": 1, "persistent_workers": persistent}
    given.assert_as_torch(folder(given.fixed()), THREADS, ORDERS[order], epochs=2, **options)


@pytest.mark.parametrize("workers", [0, 1])
def test_two_loaders_in_step_draw_when_torchs_would(workers):
    dataset, orders = given.cifar(v1.ToTensor()), []
    for kind in (given.TorchLoader, given.DataLoader):
        torch.manual_seed(0)
        pairs = zip(*(kind(dataset, 5, True, num_workers=workers) for _ in "ab"), strict=True)
        orders.append([given.labels(pair) for pair in pairs])
    assert orders[0] == orders[1]


def test_arrays_subsets_and_concatenations(folder):
    modern = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD)])
    grey = v1.Compose([v1.Pad(2), v1.ToTensor(), v1.Normalize(0.5, 0.2)])
    photos, small = folder(given.fixed()), given.cifar(modern)
    shifted = folder(given.fixed(), lambda target: target + 100)
    train, held_out = data.random_split(photos, [9, 5], seeded())
    for dataset in (
        small,
        given.mnist(grey),
        given.mnist(v1.PILToTensor()),
        data.Subset(train, torch.tensor([4, -1, 0, 4])),
        small + given.cifar(modern, 7),
        held_out + shifted + train,
        data.Subset(data.ConcatDataset([shifted, small, train]), np.arange(3, 33, 2)),
    ):
        loader = given.assert_as_torch(dataset, THREADS, batch_size=4, shuffle=True)
        assert "in Python" not in loader.explain()


def test_a_concatenation_with_another_kind_of_dataset_is_native_in_part(folder):
    other = [(torch.full((3, 32, 32), 0.5), 7)] * 3
    dataset = data.ConcatDataset([other, folder(given.fixed())])
    given.assert_as_torch(dataset, THREADS, batch_size=4, shuffle=True)
    loader = given.assert_as_torch(dataset, WORKERS, batch_size=4, shuffle=True, num_workers=1)
    assert "list: in Python, because it is not one of torchvision's" in loader.explain()


def test_targets_of_any_type_are_collated_by_torch(folder):
    for change in (float, str, lambda target: (target, torch.eye(3)[target])):
        given.assert_as_torch(folder(given.fixed(), change), THREADS, batch_size=4)


def test_collate_fn_gets_torchs_samples(folder):
    for transform in (
        given.fixed(),
        v1.ToTensor(),
        v1.Resize(20),
        v1.Grayscale(),
        v2.ToImage(),
        v2.Compose([v2.ToImage(), v2.ToPureTensor()]),
    ):
        given.assert_as_torch(folder(transform), THREADS, batch_size=4, collate_fn=list)
    ours = folder(T.Resize(20))
    loader = given.DataLoader(ours, 4, collate_fn=list)
    assert THREADS in loader.explain()
    given.assert_same(next(iter(loader)), [ours[index] for index in range(4)])
    given.assert_as_torch(folder(), TORCH, batch_size=4, collate_fn=list)


def jitter(image):
    """Draws from all three global generators, and asks for its worker."""
    worker = data.get_worker_info()
    noise = torch.rand(()).item() + random.random() + np.random.rand() if worker else torch.rand(())
    return image + noise + (worker.id + len(worker.dataset.classes) if worker else 0)


def seed_worker(worker):
    random.seed(torch.initial_seed() + 1)


@pytest.mark.parametrize("workers", [0, 2])
def test_python_steps_run_in_their_place_with_torchs_draws(folder, workers):
    steps = [v1.Resize(24), ImageOps.mirror, v1.CenterCrop(16), v1.ToTensor(), jitter]
    options = {"batch_size": 4, "num_workers": workers, "worker_init_fn": seed_worker}
    dataset = folder(v1.Compose([*steps, v1.Normalize(MEAN, STD)]))
    loader = given.assert_as_torch(dataset, WORKERS if workers else THREADS, **options)
    lines = [line for line in loader.explain().splitlines() if line.startswith("transform")]
    assert [": native" in line for line in lines] == [True, False, True, True, False, False]


def test_steps_may_give_anything(folder):
    def stack(crops):
        return torch.stack([v1.functional.to_tensor(crop) for crop in crops])

    for steps in (
        [v1.Resize(30), v1.FiveCrop(20), stack],
        [given.fixed(), lambda image: [image, image.flip(2)]],
        [given.fixed(), torch.flatten, lambda values: values.double()],
        [v1.Resize((9, 9)), np.array],
        [v1.Resize((9, 9)), lambda image: image.convert("P"), v1.PILToTensor()],
        [lambda image: image.convert("L"), v1.Resize((9, 9)), v1.ToTensor()],
        [v2.CenterCrop(9), v2.PILToTensor(), v2.ToDtype(torch.bfloat16, True)],
        [v2.CenterCrop(9), v2.PILToTensor(), v2.ToDtype(torch.int64)],
    ):
        given.assert_as_torch(folder(v1.Compose(steps)), THREADS, batch_size=4)
    two_views = folder(lambda image: [given.drawn()(image), given.drawn()(image)])
    given.assert_as_torch(two_views, TORCH, batch_size=4)


def test_what_torch_refuses_is_refused_alike(folder):
    for dataset, options, error in (
        (folder(v1.Resize((9, 9))), {}, TypeError),
        (folder(v1.ToTensor()), {}, RuntimeError),
        (folder(v1.Compose([v1.Normalize(MEAN, STD), v1.ToTensor()])), {}, TypeError),
        (folder(given.fixed()), {"sampler": [0, 14]}, IndexError),
        (folder(given.fixed()), {"sampler": [0.0]}, TypeError),
    ):
        for kind in (given.TorchLoader, given.DataLoader):
            with pytest.raises(error):
                list(kind(dataset, 4, **options))


def test_a_subclass_is_native_only_if_it_loads_as_its_parent(folder, monkeypatch):
    class Fewer(datasets.ImageFolder):
        def find_classes(self, directory):
            return ["b"], {"b": 7}

    class Indexed(datasets.ImageFolder):
        def __getitem__(self, index):
            return *super().__getitem__(index), index

    class Batched(datasets.ImageFolder):
        def __getitems__(self, indices):
            return [self[0] for _ in indices]

    class Changing(datasets.ImageFolder):
        transform = property(lambda self: given.drawn(), lambda self, value: None)

    class Reversed(data.Subset):
        def __getitems__(self, indices):
            return super().__getitems__(indices[::-1])

    root = folder.args[0]
    given.assert_as_torch(Fewer(root, given.fixed()), THREADS, batch_size=4)
    for kind, reason in ((Indexed, "overrides __getitem__"), (Batched, "__getitems__ of its own")):
        given.assert_as_torch(kind(root, given.fixed()), reason, batch_size=4)
    given.assert_as_torch(Changing(root), "computes its `transform`", batch_size=4)
    given.assert_as_torch(Reversed(folder(given.fixed()), range(9)), TORCH, batch_size=4)
    original = datasets.DatasetFolder.__getitem__
    patched = functools.wraps(original)(lambda self, index: original(self, 0))
    monkeypatch.setattr(datasets.DatasetFolder, "__getitem__", patched)
    given.assert_as_torch(folder(given.fixed()), TORCH, batch_size=4)


def test_a_loader_of_the_datasets_own_is_called(folder):
    dataset = folder(given.fixed(), loader=lambda path: Image.open(path).convert("RGB").rotate(90))
    loader = given.assert_as_torch(dataset, THREADS, batch_size=4)
    assert "in Python, because it has a `loader` of its own" in loader.explain()


def change_the_dataset(worker):
    data.get_worker_info().dataset.target_transform = float


def test_worker_hooks(folder):
    options = {"batch_size": 7, "num_workers": 1}
    dataset = folder(given.fixed())
    given.assert_as_torch(dataset, THREADS, worker_init_fn=seed_worker, **options)
    given.assert_as_torch(dataset, TORCH, worker_init_fn=change_the_dataset, **options)
    dataset.target_transform = lambda target: data.get_worker_info().seed
    given.assert_as_torch(dataset, WORKERS, **options)
    dataset.target_transform = lambda target: target + torch.rand(())
    given.assert_as_torch(dataset, WORKERS, **options)


def test_edits_between_passes_are_noticed(folder):
    photos, small = folder(given.fixed()), given.cifar(v1.ToTensor())
    subset, digits = data.Subset(photos, [0, 1, 2]), given.mnist(v1.ToTensor())
    loaders = [given.DataLoader(each, 4) for each in (photos, small, subset, digits)]
    for edit in (
        lambda: None,
        lambda: photos.samples.reverse(),
        lambda: photos.samples.__setitem__(0, (photos.samples[0][0], 9)),
        lambda: setattr(photos.transform.transforms[1], "size", (8, 8)),
        lambda: setattr(photos, "transform", lambda image: image.width),
        lambda: setattr(photos, "transform", given.fixed()),
        lambda: subset.indices.append(7),
        lambda: small.data[0].fill(3),
        lambda: setattr(small, "data", small.data[:6, ::-1]),
        lambda: setattr(small, "targets", torch.arange(10).flip(0)),
        lambda: digits.targets.mul_(2),
        lambda: setattr(digits, "data", 255 - digits.data),
    ):
        edit()
        for loader in loaders:
            given.assert_same(list(loader), list(given.TorchLoader(loader.dataset, 4)))


@pytest.mark.parametrize("workers", [0, 1])
def test_edits_during_a_pass_take_effect_when_they_do_under_torch(folder, workers):
    def run(kind):
        photos = folder(given.fixed())
        subset = data.Subset(photos, range(10))
        edits = [
            lambda: setattr(photos.transform.transforms[1], "size", (8, 8)),
            lambda: photos.transform.transforms.pop(),
            lambda: setattr(photos, "target_transform", float),
            lambda: setattr(subset, "indices", range(13, 3, -1)),
            lambda: setattr(photos, "transform", lambda image: image.width),
            lambda: setattr(photos, "transform", v2.Compose([v2.CenterCrop(5), v2.PILToTensor()])),
        ]
        loader, batches = kind(subset, num_workers=workers, persistent_workers=workers > 0), []
        for batch in loader:
            batches.append(batch)
            edits.pop(0)() if edits else None
        return [*batches, *loader]

    given.assert_same(run(given.DataLoader), run(given.TorchLoader))


def test_a_python_step_that_counts_its_calls_is_no_edit(folder):
    class Counter:
        calls = 0

        def __call__(self, image):
            self.calls += 1
            return image

    from stoker.torch._plan import Plan

    dataset = folder(v1.Compose([given.fixed(), counter := Counter()]))
    loader = given.DataLoader(dataset, 7)
    list(loader)
    watch = Plan(loader).watch()
    list(loader)
    assert counter.calls == 28 and not watch.sees_an_edit()


def test_without_workers_a_sampler_can_follow_the_training():
    class Hardest:
        def __iter__(self):
            return ([seen[-1] + 2] for _ in range(4))

    seen = [0]
    for _, targets in given.DataLoader(given.cifar(v1.ToTensor()), batch_sampler=Hardest()):
        seen.append(targets.item())
    assert seen == [0, 2, 4, 6, 8]


def test_draws_follow_the_seed_and_are_new_for_each_sample_epoch_and_rank(folder):
    dataset = data.Subset(folder(given.drawn()), [0] * 8)

    def epochs(seed, rank=0, **options):
        torch.manual_seed(seed)
        sampler = data.DistributedSampler(dataset, 2, rank)
        loader = given.DataLoader(dataset, 2, sampler=sampler, **options)
        return [image.numpy().tobytes() for _ in "ab" for images, _ in loader for image in images]

    first = epochs(0)
    assert len({*first, *epochs(1), *epochs(0, rank=1)}) == 24
    assert first == epochs(0, threads=3) == epochs(0, num_workers=2)
    assert first == epochs(0, num_workers=1, collate_fn=lambda batch: data.default_collate(batch))
    assert epochs(1, generator=seeded()) == epochs(2, generator=seeded())
    assert len(set(epochs(0, num_workers=1, persistent_workers=True))) == 8


def test_runs_around_a_python_step_draw_apart():
    flip = v1.RandomHorizontalFlip()
    dataset = given.cifar(v1.Compose([flip, lambda image: image, flip, v1.ToTensor()]), 1)
    ((images, _),) = given.DataLoader(dataset, 64, sampler=[0] * 64)
    assert len(images.unique(dim=0)) == 2


def test_odd_files_are_what_they_are_to_torchvision(tmp_path, monkeypatch, caplog):
    pixels = picture(40, 60)
    deep = pixels[:, :, 0].astype(np.uint16) * 2
    whole, png = encode(pixels), encode(pixels, "PNG")
    files = {
        "turned.jpg": oriented(pixels, 6),
        "turned.png": oriented(pixels, 6, "PNG"),
        "alpha.png": encode(picture(40, 60, 1, 4), "PNG"),
        "cut.jpg": whole[: len(whole) * 3 // 4],
        "endless.png": png[:-12],
        "turned.tif": oriented(pixels, 6, "TIFF"),
        "deep.png": encode(deep, "PNG"),
        "deep.tif": encode(deep, "TIFF"),
        "deep.pgm": encode(deep, "PPM"),
        "floats.tif": encode(deep.astype(np.float32), "TIFF"),
        "plain.bmp": encode(pixels, "BMP"),
        "plain.webp": encode(pixels, "WEBP"),
    }
    (tmp_path / "a").mkdir()
    for name, content in files.items():
        (tmp_path / "a" / name).write_bytes(content)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    given.assert_as_torch(datasets.ImageFolder(tmp_path, given.fixed()), THREADS, batch_size=4)
    assert ["cut.jpg" in text or "endless" in text for text in caplog.messages] == [True, True]
    upright = v1.Compose([v1.CenterCrop(30), ImageOps.exif_transpose, v1.ToTensor()])
    given.assert_as_torch(datasets.ImageFolder(tmp_path, upright), THREADS, batch_size=4)


def test_resizes_take_their_passes_in_the_installed_pillows_order(tmp_path):
    from timm.data.transforms import ResizeKeepRatio
    from torchvision.models import ResNet18_Weights

    (tmp_path / "a").mkdir()
    # To 30 by 30, the first loses just twice as many rows as columns, and the second one more.
    for height, width in ((50, 40), (51, 40), (150, 45), (45, 150), (31, 20), (29, 10), (70, 30)):
        noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
        for kind in ("JPEG", "PNG"):
            (tmp_path / "a" / f"{height}.{kind}").write_bytes(encode(noise, kind))
    filters = (Image.BILINEAR, Image.BICUBIC, Image.LANCZOS, Image.BOX, Image.HAMMING, 0)
    for transform in (
        *(v1.Resize((30, 30), each) for each in filters),
        v2.Compose([v2.Resize(24), v2.CenterCrop(20)]),
        ResizeKeepRatio(24, interpolation="bicubic"),
        ResNet18_Weights.DEFAULT.transforms(crop_size=20, resize_size=24),
    ):
        given.assert_as_torch(datasets.ImageFolder(tmp_path, transform), THREADS, collate_fn=list)
    ours = datasets.ImageFolder(tmp_path, T.Resize((30, 30)))
    given.assert_same(list(given.DataLoader(ours)), list(given.TorchLoader(ours)))


def test_timms_transforms_and_forwarding_wrappers_are_native(folder):
    from timm.data import create_transform

    class Preset:
        def __init__(self):
            self.transforms = given.fixed()

        def __call__(self, image):
            return self.transforms(image)

    for transform in (Preset(), create_transform(32), create_transform(32, use_prefetcher=True)):
        loader = given.assert_as_torch(given.cifar(transform), THREADS, batch_size=4)
        assert "in Python" not in loader.explain()
    training = create_transform(32, is_training=True, auto_augment="rand-m9-mstd0.5", re_prob=0.25)
    loader = given.DataLoader(folder(training), 4, num_workers=2)
    assert THREADS in loader.explain() and "in Python" not in loader.explain()
    assert next(iter(loader))[0].shape == (4, 3, 32, 32)


def test_a_bad_file_raises_torchs_error_and_the_pass_goes_on(tmp_path):
    dataset = datasets.ImageFolder(given.write_folder(tmp_path, 8), given.fixed())
    os.truncate(dataset.samples[2][0], 700)
    os.remove(dataset.samples[5][0])
    outcomes = []
    for kind in (given.TorchLoader, given.DataLoader):
        batches = iter(kind(dataset, 2))
        outcomes.append([])
        for _ in range(5):
            try:
                outcomes[-1].append(next(batches))
            except (OSError, StopIteration) as error:
                outcomes[-1].append(type(error).__name__)
    assert outcomes[0][1:3] == ["OSError", "FileNotFoundError"]
    given.assert_same(*outcomes)


def test_an_interrupt_loses_no_batch(folder):
    interrupts = [KeyboardInterrupt]

    def interrupting(target):
        if interrupts:
            raise interrupts.pop()
        return target

    batches = iter(given.DataLoader(folder(given.fixed(), interrupting), 4, num_workers=1))
    with pytest.raises(KeyboardInterrupt):
        next(batches)
    assert given.labels(batches) == folder().targets


def test_entry_points_are_shared_by_runs_and_subsets(tmp_path):
    (tmp_path / "a").mkdir()
    for index in range(3):
        (tmp_path / "a" / f"{index}.jpg").write_bytes(encode(picture(200, 300, index)))

    def surveyed(dataset):
        loader = given.DataLoader(dataset, 2)
        list(loader)
        return sum(kept.feed.stats()["surveyed"] for kept in loader._passes._feeds._present)

    assert surveyed(datasets.ImageFolder(tmp_path, given.fixed())) == 3
    assert surveyed(data.Subset(datasets.ImageFolder(tmp_path, given.drawn()), [2, 0])) == 0


@pytest.mark.parametrize("workers", [0, 2])
def test_other_datasets_run_under_torch_with_its_draws(workers):
    class Noise(data.Dataset):
        def __len__(self):
            return 7

        def __getitem__(self, index):
            return index, torch.rand(2)

    class Stream(data.IterableDataset):
        def __len__(self):
            return 5

        def __iter__(self):
            return (torch.rand(2) for _ in range(5))

    options = {"num_workers": workers, "persistent_workers": workers > 0, "epochs": 2}
    given.assert_as_torch(Noise(), TORCH, batch_size=2, shuffle=True, **options)
    given.assert_as_torch(Stream(), "iterable dataset", batch_size=2, drop_last=True, **options)
    given.assert_as_torch({"a": 1, "b": 2}, TORCH, batch_size=None, sampler="ba")


@pytest.mark.parametrize("workers", [0, 2])
def test_stokers_transforms_draw_afresh_inside_any_dataset(workers):
    crop, image = T.RandomCrop(4), picture(200, 300)

    class Crops:
        def __len__(self):
            return 4

        def __getitem__(self, index):
            return crop(image), crop(image, seed=0)

    def crops(kind, seed):
        torch.manual_seed(seed)
        loader = kind(Crops(), 2, num_workers=workers)
        drawn, fixed = map(torch.cat, zip(*loader, *loader, strict=True))
        assert (fixed == torch.from_numpy(crop(image))).all()
        return drawn

    first = crops(given.TorchLoader, 0)
    assert torch.equal(first, crops(given.DataLoader, 0))
    assert len(torch.cat([first, crops(given.DataLoader, 1)]).unique(dim=0)) == 16


def test_stokers_transforms_draw_afresh_in_a_python_step_and_in_a_dataset_read_by_hand():
    crop = T.RandomCrop(4)
    dataset = given.cifar(v1.Compose([v1.Resize(200), lambda image: crop(image)]), 1)
    torch.manual_seed(0)
    ((images, _),) = given.DataLoader(dataset, 4, sampler=[0] * 4)
    assert len(images.unique(dim=0)) == len({dataset[0][0].tobytes() for _ in range(4)}) == 4


def test_falling_back_is_logged_once(folder, caplog):
    def own_step(image):
        return image

    caplog.set_level(logging.INFO, "stoker")
    for dataset, word in (
        (folder(given.fixed()), None),
        (folder(v1.Compose([given.fixed(), own_step])), "own_step"),
        (range(3), "range"),
    ):
        caplog.clear()
        loader = given.DataLoader(dataset, 7)
        list(loader), list(loader)
        assert [word in message for message in caplog.messages] == [True] * bool(word)


def test_without_an_accelerator_pinning_only_warns(folder, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: False)
    with pytest.warns(UserWarning, match="no accelerator is found"):
        batches = list(given.DataLoader(folder(given.fixed()), 7, pin_memory=True))
    given.assert_same(batches, list(given.TorchLoader(folder(given.fixed()), 7)))


def upright_sizes(samples):
    return [ImageOps.exif_transpose(image).size for image, _ in samples]


def test_a_resized_image_keeps_its_files_metadata(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/turned.jpg").write_bytes(oriented(picture(48, 64), 6))
    upright = v1.Compose([v1.Resize(24), ImageOps.exif_transpose, v1.ToTensor()])
    given.assert_as_torch(datasets.ImageFolder(tmp_path, upright), THREADS)
    resized = datasets.ImageFolder(tmp_path, v1.Resize(24))
    assert list(given.DataLoader(resized, collate_fn=upright_sizes)) == [[(24, 32)]]


def test_arguments_that_go_by_type_act_as_in_torchvision(folder):
    from torchvision import tv_tensors

    pad = v2.Pad(2, fill={tv_tensors.Image: 99, "others": 0})
    pipelines = [[pad, v2.ToImage()], [v2.RandomApply([pad], 1), v2.ToImage()], [v2.ToImage(), pad]]
    for key in (tv_tensors.Image, torch.Tensor):
        pipelines += [[v2.ToImage(), v2.ToDtype({key: torch.float32, "others": None}, scale=True)]]
    for steps in pipelines:
        dataset = folder(v2.Compose([v2.CenterCrop(8), *steps]))
        ours, theirs = (next(iter(kind(dataset))) for kind in (given.DataLoader, given.TorchLoader))
        given.assert_same(ours, theirs)


@pytest.mark.parametrize(("labels", "runs"), [([0, 1, 2], THREADS), ([2, 0, 1], TORCH)])
def test_a_subset_goes_by_the_labels_of_a_series(folder, labels, runs):
    import pandas

    subset = data.Subset(folder(given.fixed()), pandas.Series([0, 7, 13], labels))
    given.assert_as_torch(subset, runs, batch_size=3)
