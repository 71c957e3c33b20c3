"""Loader(batch_transform=...): MixUp, CutMix and callables."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import stoker
from references import assert_same_distribution
from samples import encode, picture, write_shard
from stoker import transforms as T
from waiting import wait_until

COUNT = 6
NAMES = ("image", "label")
BOTH = T.Compose([T.MixUp(num_classes=COUNT), T.CutMix(num_classes=COUNT, alpha=20)])


def arrays(height=70, width=91, channels=3, dtype=np.uint8, count=COUNT, **others):
    rng = np.random.default_rng(0)
    images = rng.integers(np.iinfo(dtype).max + 1, size=(count, height, width, channels))
    return stoker.open({"image": images.astype(dtype), "label": np.arange(count), **others})


def epoch(data, batch_size=COUNT, **options):
    with stoker.Loader(data, batch_size, **{"fields": NAMES, "threads": 2, **options}) as loader:
        return list(loader)


def box_of(changed):
    rows, columns = np.nonzero(changed)
    return (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if len(rows) else (0,) * 4


def assert_batches_equal(ours, theirs):
    assert len(ours) == len(theirs)
    for one, other in zip(ours, theirs, strict=True):
        for field, expected in zip(one, other, strict=True):
            assert_array_equal(field, expected, strict=True)


FORMS = {
    "uint8": ({}, {}, 0.504),
    "grey": ({"channels": 1, "height": 1, "width": 1}, {}, 0.504),
    "uint16": ({"dtype": np.uint16, "channels": 5}, {"transform": T.ToImage()}, 0.51),
    "float32": ({}, {"transform": T.ToTensor()}, 2e-7),
    "channels_last": ({}, {"transform": T.ToTensor(), "channels_last": True}, 2e-7),
    "float16": ({}, {"transform": T.ToTensor(), "dtype": "float16"}, 2**-12 + 1e-7),
    "bfloat16": ({}, {"transform": T.ToTensor(), "dtype": "bfloat16"}, 2**-9 + 1e-7),
    "callable": ({}, {"transform": T.Compose([T.ToTensor(), np.negative])}, 2e-7),
}


@pytest.fixture(params=FORMS)
def form(request):
    shape, options, tolerance = FORMS[request.param]
    return arrays(**shape), options, tolerance


def test_mixup_blends_neighbours_by_their_labels_weights(form):
    data, options, tolerance = form
    ((plain, _),) = epoch(data, **options)
    ((images, labels),) = epoch(data, batch_transform=T.MixUp(num_classes=COUNT), **options)
    share, eye = float(labels[0, 0]), np.eye(COUNT)
    assert 0.01 < share < 0.99 and labels.dtype == np.float32
    assert_allclose(labels, share * eye + (1 - share) * np.roll(eye, 1, 0), atol=1e-7)
    assert (images.dtype, images.strides) == (plain.dtype, plain.strides)
    exact = plain.astype(float) * share + np.roll(plain, 1, 0).astype(float) * (1 - share)
    assert abs(images.astype(float) - exact).max() <= tolerance


def test_cutmix_pastes_a_box_as_large_as_the_labels_say(form):
    data, options, _ = form
    ((plain, _),) = epoch(data, **options)
    for seed in range(4):
        cutmix = T.CutMix(num_classes=COUNT)
        ((images, labels),) = epoch(data, batch_transform=cutmix, seed=seed, **options)
        ours, expected = (
            each if "transform" in options else each.transpose(0, 3, 1, 2)
            for each in (images, plain.copy())
        )
        changed = (ours != expected).any((0, 1))
        left, top, right, bottom = box_of(changed)
        box = np.s_[..., top:bottom, left:right]
        expected[box] = np.roll(expected, 1, 0)[box]
        assert_array_equal(ours, expected)
        assert labels[0, -1] == pytest.approx(changed.mean())


def test_mixes_in_a_row_keep_labels_true_to_pixels():
    flat = np.broadcast_to(np.eye(COUNT, dtype=np.float32)[:, None, None], (COUNT, 20, 30, COUNT))
    for labels in (np.arange(COUNT), np.eye(COUNT, dtype=bool)):
        data = stoker.open({"image": flat, "label": labels})
        for batch_size in (1, 2, COUNT):
            twice = T.Compose([T.CutMix(alpha=20), T.MixUp(num_classes=COUNT), T.MixUp()])
            for images, weights in epoch(data, batch_size, batch_transform=twice):
                assert_allclose(images.mean((1, 2), dtype=float), weights, atol=1e-6)


def test_masks_and_paired_images_are_cut_with_the_image():
    numbers = np.broadcast_to(np.arange(COUNT)[:, None, None], (COUNT, 80, 90))
    image = np.stack([numbers] * 3, 3).astype(np.uint8)
    data = stoker.open({"image": image, "depth": image + 9, "mask": numbers - 3})
    ((images, depths, masks),) = epoch(
        data,
        fields=("image", "depth", "mask"),
        targets={"mask": "mask", "depth": "image"},
        transform=T.ToImage(),
        batch_transform=T.CutMix(alpha=20),
    )
    assert set(np.unique(images[1])) == {0, 1}
    assert_array_equal(depths, images + 9)
    assert_array_equal(masks + 3, images[:, 0])


def test_draws_follow_the_seed_epoch_rank_and_position():
    data = arrays(4, 4, count=24)
    options = {"fields": NAMES, "batch_transform": T.MixUp(num_classes=24), "shuffle": True}

    def shares(loader):
        return [labels.max() for _, labels in loader]

    loader = stoker.Loader(data, 4, threads=1, **options)
    others = (stoker.Loader(data, 4, rank=1, world_size=2, **options),)
    others += (stoker.Loader(data, 4, seed=1, **options),)
    drawn = [share for each in (loader, loader, *others) for share in shares(each)]
    assert len(set(drawn)) == len(drawn)

    batches = iter(loader)
    next(batches), next(batches)
    resumed = stoker.Loader(data, 4, threads=3, seed=5, **options)
    resumed.load_state_dict(loader.state_dict())
    assert_batches_equal(list(pickle.loads(pickle.dumps(resumed))), list(batches))


def test_containers_choose_by_their_weights():
    def tag(batch):
        return *batch, "called"

    mixup, cutmix = T.MixUp(num_classes=2, alpha=50), T.CutMix(num_classes=2, alpha=50)
    choice = T.RandomApply([T.RandomChoice([mixup, T.RandomOrder([cutmix]), tag], [5, 2, 1])], 0.8)
    images = np.tile(np.array([0, 200], np.uint8), 500)[:, None, None, None]
    data = stoker.open({"image": np.tile(images, (1, 8, 8, 1)), "label": np.arange(1000) % 2})
    kinds = []
    for images, labels, *called in epoch(data, 2, batch_transform=choice):
        assert labels.shape == (2, 2)
        kinds.append(3 if called else 2 if images[0].min() > 0 else 1 if images[0].any() else 0)
    assert_same_distribution(kinds, np.repeat([0, 1, 2, 3], [2000, 2000, 5000, 1000]))


def test_the_workers_mix_ahead_of_the_consumer():
    with stoker.Loader(arrays(count=COUNT), 2, fields=NAMES, batch_transform=BOTH) as loader:
        assert "batch: MixUp(alpha=1.0" in loader.explain()
        batches = iter(loader)
        next(batches)
        wait_until(lambda: loader.stats()["worker_seconds"]["mix"])


@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("damaged", ["png", "json"])
@pytest.mark.parametrize("channels_last", [False, True])
def test_a_mended_batch_is_mixed_as_a_whole_one(tmp_path, on_error, damaged, channels_last):
    samples = {
        f"{n}": {"png": encode(picture(40, 50, n), "PNG"), "json": b"{}", "cls": b"%d" % n}
        for n in range(COUNT)
    }
    samples["2"][damaged] = samples["2"][damaged][:-30]
    data = stoker.open(write_shard(tmp_path / "a.tar", samples))
    transform = T.Compose([T.CenterCrop((39, 47)), T.ToTensor()])
    options = {"fields": (*NAMES, "index", "json"), "transform": transform}
    options |= {"batch_transform": BOTH, "channels_last": channels_last}
    mended = epoch(data, on_error=on_error, **options)
    kept = mended[0][2]
    assert 2 not in kept and len(kept) == COUNT - (on_error == "skip")
    whole = epoch(data.subset(kept), **options)
    assert_batches_equal(mended, whole)
    assert mended[0][0].strides == whole[0][0].strides


def test_labels_are_found_and_classes_counted(tmp_path):
    for number in range(3):
        (tmp_path / f"class{number}").mkdir()
        (tmp_path / f"class{number}" / "a.png").write_bytes(encode(picture(8, 8), "PNG"))
    options = {"transform": T.Resize((4, 4)), "batch_transform": T.MixUp()}
    assert epoch(stoker.open(tmp_path), fields=None, **options)[0]["label"].shape == (3, 3)

    data = arrays(kind=np.arange(COUNT), soft=np.ones((COUNT, 4)))
    for fields, getter, mixed in [
        (("image", "kind", "label"), "default", [2]),
        (("image", "kind", "soft"), "default", [1]),
        (("label", "image", "kind"), "kind", [2]),
        (("label", "image", "kind"), lambda batch: batch[2], [2]),
        (("image", "label"), None, []),
    ]:
        mixup = T.MixUp(num_classes=COUNT, labels_getter=getter)
        (batch,) = epoch(data, fields=fields, batch_transform=mixup)
        assert [place for place, value in enumerate(batch) if value.dtype == np.float32] == mixed


def test_callables_get_the_batch_after_mixing():
    def noisy(images, labels, rng):
        return {"images": images, "labels": labels, "noise": rng.random()}

    steps = T.Compose([BOTH, noisy, T.Lambda(lambda batch: list(batch.values()))])
    first, second = (epoch(arrays(), 2, batch_transform=steps) for _ in range(2))
    assert_batches_equal(first, second)
    assert len({noise for *_, noise in first}) == 3
    assert_batches_equal([each[:2] for each in first], epoch(arrays(), 2, batch_transform=BOTH))


def test_a_mixer_also_takes_one_batch():
    ((images, labels),) = epoch(arrays())
    before = images.copy()
    mixed, weights = T.CutMix(num_classes=COUNT)(images, labels, 3)
    turned = T.CutMix(num_classes=COUNT)(images.transpose(0, 3, 1, 2).copy(), labels, 3)
    assert_batches_equal([(mixed.transpose(0, 3, 1, 2), weights)], [turned])
    assert_array_equal(images, before)
    assert 0 < weights[0, -1] == pytest.approx((mixed != images).any((0, 3)).mean())


MIXUP = T.MixUp(num_classes=COUNT)
MASKED = {"fields": (*NAMES, "mask"), "targets": {"mask": "mask"}}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transform": T.RandomResize(8, 20)}, "one size"),
        ({"transform": [T.Resize(8), T.Resize(8)]}, "several views"),
        ({"fields": ("label",)}, "needs an image"),
        ({"fields": ("image",)}, "labels_getter"),
        ({"fields": (*NAMES, "boxes"), "targets": {"boxes": "boxes"}}, "cannot mix the target"),
        ({"fields": (*NAMES, "mask")}, "no longer match"),
        (MASKED, "use CutMix"),
        ({"transform": MIXUP, "batch_transform": None}, "batch_transform="),
        ({"transform": T.RandomChoice([MIXUP]), "batch_transform": None}, "batch_transform="),
        ({"batch_transform": T.MixUp()}, "num_classes"),
        ({"batch_transform": T.MixUp(labels_getter="absent")}, "none of the fields"),
        ({"batch_transform": T.MixUp(labels_getter="image")}, "no labels"),
        ({"batch_transform": T.Compose([MIXUP, T.CutMix(num_classes=9)])}, "agree on num"),
        ({"batch_transform": T.Compose([MIXUP, T.CutMix(labels_getter=None)])}, "agree on the"),
        ({"batch_transform": T.Compose([MIXUP, T.ToTensor()])}, "put it in transform="),
        ({"batch_transform": T.Compose([T.RandomChoice([MIXUP, tuple.count]), MIXUP])}, "follow"),
        ({"batch_transform": T.RandomOrder([MIXUP, tuple.count])}, "follow"),
        ({"batch_transform": [MIXUP]}, "Compose"),
        ({"batch_transform": T.MixUp}, "instance"),
    ],
)
def test_what_cannot_be_mixed_is_refused_at_construction(options, message):
    data = arrays(8, 8, mask=np.zeros((COUNT, 8, 8), np.uint8), boxes=np.zeros((COUNT, 1, 4)))
    with pytest.raises((TypeError, ValueError), match=message):
        stoker.Loader(data, 2, **{"fields": NAMES, "batch_transform": MIXUP, **options})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_transform": T.MixUp(num_classes=5)}, "label 5 is not"),
        ({"batch_transform": T.MixUp(labels_getter=lambda batch: batch[1] + 1)}, "as it is"),
        ({"batch_transform": lambda batch: None}, "not None"),
        ({"fields": ("image", "soft")}, "has 4 weights"),
        ({"fields": ("image", "age")}, "float64"),
        ({"transform": lambda image, rng: image[: rng.integers(1, 60)]}, "one array"),
    ],
)
def test_what_only_a_batch_shows_is_an_error_then(options, message):
    data = arrays(soft=np.ones((COUNT, 4)), age=np.ones(COUNT))
    with pytest.raises((TypeError, ValueError), match=message):
        epoch(data, **{"batch_transform": MIXUP, **options})


@pytest.mark.parametrize("arguments", [{"alpha": 0}, {"num_classes": 0}, {"labels_getter": 1}])
def test_impossible_arguments_are_named(arguments):
    with pytest.raises((TypeError, ValueError), match=next(iter(arguments))):
        T.CutMix(**arguments)


@pytest.mark.full
@pytest.mark.parametrize("name", ["MixUp", "CutMix"])
def test_equals_torchvision_given_its_draws(torch, v2, name):
    from unittest import mock

    from stoker._mixing import Mix

    theirs = getattr(v2, name)(num_classes=COUNT)
    options = {"transform": T.ToTensor(), "output": "torch"}
    (plain,) = epoch(arrays(), **options)
    for seed in range(20):
        torch.manual_seed(seed)
        expected = theirs(*plain)
        torch.manual_seed(seed)
        share = float(torch.distributions.Beta(torch.ones(1), torch.ones(1)).sample(()))
        middle = [(int(torch.randint(side, (1,))) + 0.5) / side for side in (91, 70)]
        with mock.patch.object(getattr(T, name), "_draw") as draw:
            draw.return_value = Mix(name == "CutMix", share, *middle)
            (ours,) = epoch(arrays(), batch_transform=theirs, **options)
            called = getattr(T, name)(num_classes=COUNT)(*plain)
        assert all(map(torch.equal, (*ours, *called), expected * 2))


@pytest.mark.full
@pytest.mark.parametrize(("name", "alpha"), [("MixUp", 0.2), ("CutMix", 1.0), ("CutMix", 4.0)])
def test_draws_are_distributed_as_torchvision_s(torch, v2, name, alpha):
    def measures(images, labels):
        return labels[0, 0], *box_of(np.asarray(images[0, 0]))

    images = torch.arange(2.0).reshape(2, 1, 1, 1).repeat(800, 1, 9, 14)
    labels = torch.arange(1600) % 2
    theirs = getattr(v2, name)(num_classes=2, alpha=alpha)
    data = stoker.open({"image": images.numpy().transpose(0, 2, 3, 1), "label": labels.numpy()})
    batches = epoch(data, 2, transform=T.ToImage(), batch_transform=theirs)
    assert_same_distribution(
        [measures(*batch) for batch in batches],
        [measures(*theirs(images[:2], labels[:2])) for _ in range(800)],
    )


@pytest.mark.full
def test_torchvision_s_steps_are_translated_or_given_tensors(torch, v2):
    choice = v2.RandomChoice([v2.MixUp(num_classes=COUNT), v2.CutMix(num_classes=COUNT)])
    assert "Python" not in stoker.Loader(arrays(), 2, batch_transform=choice).explain()
    with pytest.raises(TypeError, match="batch_transform="):
        stoker.Loader(arrays(), 2, transform=v2.Compose([v2.ToImage(), choice]))

    flipped = v2.Compose([choice, v2.RandomHorizontalFlip(1)])
    with pytest.raises(ValueError, match='output="torch"'):
        stoker.Loader(arrays(), 2, batch_transform=flipped)
    options = {"transform": T.ToTensor(), "output": "torch", "dtype": "bfloat16"}
    ((images, labels),) = epoch(arrays(), batch_transform=choice, **options)
    (batch,) = epoch(arrays(), batch_transform=flipped, **options)
    assert torch.equal(batch[0], images.flip(3)) and torch.equal(batch[1], labels)
    assert T.MixUp()(images, labels)[0].dtype == torch.bfloat16
