"""Saving and resuming stoker.torch.DataLoader, and copying it."""

import copy
import functools
import io
import itertools
import json
import multiprocessing
import pickle
import random
import threading

import numpy as np
import pytest

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:This DataLoader will create")]


@pytest.fixture(scope="module", autouse=True)
def frameworks():
    global torch, data, given
    import torch
    import torch_data as given
    from torch.utils import data


@pytest.fixture
def pictures():
    return given.cifar(given.drawn(), 14)


def stored(state):
    file = io.BytesIO()
    torch.save(json.loads(json.dumps(state)), file)
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=True) == state
    return state


def seed_all(seed):
    torch.manual_seed(seed), np.random.seed(seed), random.seed(seed)


def interrupted(make, count):
    """A state after `count` batches of the second pass, and the rest of that pass."""
    seed_all(0)
    loader = make()
    list(loader)
    batches = iter(loader)
    for _ in range(count):
        next(batches)
        torch.rand(1)
    return stored(loader.state_dict()), list(batches), loader


def resumed(make, state):
    seed_all(1)
    loader = make()
    loader.load_state_dict(state)
    assert loader.state_dict() == state
    return loader


class Shuffled:
    def __init__(self, generator):
        self.generator = generator

    def __len__(self):
        return 14

    def __iter__(self):
        order = list(range(14))
        self.generator.shuffle(order)
        return iter(order)


class Counting:
    """Has a state of its own, and an order that nothing else can repeat."""

    def __init__(self):
        self.left = []

    def __iter__(self):
        self.left = self.left or random.SystemRandom().sample(range(14), 14)
        while self.left:
            yield self.left.pop()

    def state_dict(self):
        return {"left": self.left}

    def load_state_dict(self, state):
        self.left = list(state["left"])


ORDERS = {
    "in turn": dict,
    "shuffled": lambda: {"shuffle": True},
    "generator": lambda: {"shuffle": True, "generator": torch.Generator().manual_seed(3)},
    "weighted": lambda: {"sampler": data.WeightedRandomSampler(range(14), 14)},
    "numpy": lambda: {"sampler": Shuffled(np.random)},
    "python": lambda: {"sampler": Shuffled(random)},
    "own numpy": lambda: {"sampler": Shuffled(np.random.default_rng())},
    "stateful": lambda: {"sampler": Counting()},
}


@pytest.mark.parametrize("order", ORDERS)
def test_a_pass_goes_on_with_the_same_samples_and_pixels(pictures, order):
    for dataset, (before, after) in itertools.product((pictures, range(14)), ((0, 0), (1, 0))):

        def make(workers=after, dataset=dataset):
            return given.DataLoader(dataset, 3, num_workers=workers, **ORDERS[order]())

        state, rest, _ = interrupted(lambda make=make, before=before: make(before), 2)
        loader = resumed(make, state)
        shared = torch.get_rng_state()
        batches = iter(loader)
        given.assert_same(next(batches), rest[0])
        given.assert_same(list(resumed(make, stored(loader.state_dict()))), rest[1:])
        given.assert_same(list(batches), rest[1:])
        assert torch.equal(shared, torch.get_rng_state())
        assert len(list(loader)) == 5


def test_native_steps_in_torchs_workers_go_on_alike(pictures):
    def make():
        return given.DataLoader(pictures, 3, True, num_workers=2, collate_fn=list)

    state, rest, _ = interrupted(make, 3)
    given.assert_same(list(resumed(make, state)), rest)


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("persistent", [False, True])
def test_later_epochs_follow_a_generator(pictures, count, persistent):
    for dataset in (pictures, range(14)):

        def make(dataset=dataset):
            options = {"num_workers": int(persistent), "persistent_workers": persistent}
            return given.DataLoader(dataset, 3, **options, **ORDERS["generator"]())

        state, rest, first = interrupted(make, count)
        assert state["finished"] == (count == 5)
        second = resumed(make, state)
        if rest:
            given.assert_same(list(second), rest)
        given.assert_same([*second, *second], [*first, *first])


def test_states_before_and_after_a_pass_and_the_empty_one(pictures):
    def make():
        return given.DataLoader(pictures, 3, True)

    loader = make()
    before, whole = stored(loader.state_dict()), list(loader)
    given.assert_same(list(resumed(make, before)), whole)
    other_size = resumed(lambda: given.DataLoader(pictures, 7), loader.state_dict())
    assert len(list(other_size)) == 2
    loader = resumed(make, interrupted(make, 2)[0])
    loader.load_state_dict({})
    assert len(list(loader)) == 5


def test_a_distributed_samplers_epoch_is_restored_unless_another_is_set(pictures):
    def make(epoch=0, rank=0):
        sampler = data.DistributedSampler(pictures, 2, rank)
        sampler.set_epoch(epoch)
        return given.DataLoader(pictures, 2, sampler=sampler, num_workers=1)

    state, rest, _ = interrupted(lambda: make(4), 1)
    given.assert_same(list(resumed(make, state)), rest)
    second_rank = interrupted(lambda: make(4, 1), 1)[1]
    given.assert_same(list(resumed(lambda: make(rank=1), state)), second_rank)
    loader = resumed(make, state)
    batches = iter(loader)
    loader.sampler.set_epoch(5)
    assert given.labels(batches) == list(make(5).sampler)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_stream_is_fast_forwarded(workers):
    class Stream(data.IterableDataset):
        def __iter__(self):
            return iter(random.sample(range(100), 9))

    def make(**options):
        return given.DataLoader(Stream(), 2, num_workers=workers, **options)

    state, rest, _ = interrupted(make, 3)
    given.assert_same(list(resumed(make, state)), rest)
    with pytest.raises(ValueError, match="whose num_workers was"):
        given.DataLoader(Stream(), 2, num_workers=1).load_state_dict(state)
    if workers:
        persistent = functools.partial(make, persistent_workers=True)
        loader = resumed(persistent, interrupted(persistent, 3)[0])
        with pytest.raises(RuntimeError, match="dataset did not repeat the order"):
            list(loader)
    whole = 5 * max(workers, 1)
    assert len(list(resumed(make, interrupted(make, whole)[0]))) == whole


def test_a_stream_with_a_state_is_not_read_again():
    class Stream(data.IterableDataset):
        position = reads = 0

        def __iter__(self):
            while self.position < 7:
                self.position, self.reads = self.position + 1, self.reads + 1
                yield self.position
            self.position = 0

        def state_dict(self):
            return {"position": self.position}

        def load_state_dict(self, state):
            self.position = state["position"]

    def make():
        return given.DataLoader(Stream(), 2)

    loader = resumed(make, interrupted(make, 2)[0])
    assert (torch.cat(list(loader)).tolist(), loader.dataset.reads) == ([5, 6, 7], 3)
    loader = make()
    loader.load_state_dict(interrupted(make, 2)[0] | {"process": 1, "dataset": {"position": 1}})
    assert torch.cat(list(loader)).tolist() == [5, 6, 7]


def shards(withheld=()):
    """Of 7, 2 and 10 samples, in an order that only its state can repeat."""

    class Shards(data.IterableDataset):
        left = None

        def __iter__(self):
            if self.left is None:
                self.left = random.SystemRandom().sample(self.shard, len(self.shard))
            while self.left:
                yield self.left.pop()
            self.left = None

        def state_dict(self):
            if self.left is not None and len(self.left) in withheld:
                raise NotImplementedError
            return {"left": self.left}

        def load_state_dict(self, state):
            assert self.shard
            self.left = state["left"]

    return Shards()


def choose_shard(worker):
    data.get_worker_info().dataset.shard = (range(7), range(10, 12), range(20, 30))[worker]


@pytest.mark.parametrize(
    ("count", "withheld", "persistent"), [(4, (), False), (9, (), True), (7, (1, 3, 6), False)]
)
def test_workers_go_on_from_a_streams_own_states(count, withheld, persistent):
    def make():
        options = {"worker_init_fn": choose_shard, "persistent_workers": persistent}
        return given.DataLoader(shards(withheld), 2, num_workers=3, **options)

    state, rest, _ = interrupted(make, count)
    loader = resumed(make, state)
    batches = iter(loader)
    given.assert_same(next(batches), rest[0])
    again = stored(loader.state_dict())
    given.assert_same(list(batches), rest[1:])
    assert sorted(torch.cat(list(loader)).tolist()) == [*range(7), 10, 11, *range(20, 30)]
    if rest[1:]:
        given.assert_same(list(resumed(make, again)), rest[1:])


def test_a_version_1_state_of_workers_loads_but_not_on_another_rank():
    """Written when the format was new. Add to these values; never change them."""
    places = [{"state": {"left": left}, "batches": 1} for left in ([1, 2, 3], [], [4, 5, 6])]
    state = VERSION_1 | {"batches": 4, "batch_size": 1, "num_workers": 3, "draws": {}, "process": 0}
    state |= {"in_order": True, "opening": 0, "workers": {"turn": 2, "places": places}}
    loader = given.DataLoader(shards(), num_workers=3, worker_init_fn=choose_shard)
    loader.load_state_dict(state)
    assert torch.cat(list(loader)).tolist() == [5, 2, 4, 1]
    loader.load_state_dict(state | {"process": 1})
    assert len(list(loader)) == 19 - 4
    from stoker.torch._digests import digest_batch

    assert (
        digest_batch({"key": ["a"], "image": torch.ones(1), "label": torch.tensor([3])})
        == 2548565704967195300
    )


def test_a_batch_that_raised_counts_only_once_the_pass_goes_on(pictures):
    loader = given.DataLoader(pictures, sampler=[0, 99, 2, 3])
    batches = iter(loader)
    next(batches)
    with pytest.raises(IndexError):
        next(batches)
    assert loader.state_dict()["batches"] == 1
    next(batches)
    loader.load_state_dict(loader.state_dict())
    assert given.labels(loader) == [3]


def test_what_cannot_be_resumed_says_so(pictures):
    state = interrupted(lambda: given.DataLoader(pictures, 3), 2)[0]
    for change, message in (
        ({"length": 9}, "whose length was 9"),
        ({"batch_size": 4}, "whose batch_size was 4"),
        ({"version": 2}, "needs a newer Stoker"),
        ({"kind": None}, "not the state of"),
    ):
        with pytest.raises(ValueError, match=message):
            given.DataLoader(pictures, 3).load_state_dict(state | change)

    def make():
        return given.DataLoader(pictures, 12, sampler=Shuffled(random.SystemRandom()))

    with pytest.raises(RuntimeError, match="sampler did not repeat the order"):
        list(resumed(make, interrupted(make, 1)[0]))

    def unordered(dataset=range(14)):
        return given.DataLoader(dataset, 3, num_workers=1, in_order=False)

    with pytest.warns(UserWarning, match="cannot be resumed"):
        state = interrupted(unordered, 1)[0]
    with pytest.raises(ValueError, match="in_order=False"):
        resumed(unordered, state)
    native = functools.partial(unordered, pictures)
    state, rest, _ = interrupted(native, 1)
    given.assert_same(list(resumed(native, state)), rest)


def test_what_only_seems_not_to_repeat_is_resumed():
    class Refilling:
        def __iter__(self):
            batch = []
            for index in range(5):
                batch[:] = [index]
                yield batch

    class Augmented(data.IterableDataset):
        def __iter__(self):
            return ((np.random.default_rng().random(3), label) for label in range(5))

    for make in (
        lambda: given.DataLoader(given.cifar(given.drawn()), batch_sampler=Refilling()),
        lambda: given.DataLoader(Augmented(), num_workers=1, persistent_workers=True),
    ):
        assert given.labels(resumed(make, interrupted(make, 2)[0])) == [2, 3, 4]


def test_a_version_1_state_gives_the_same_samples_and_draws():
    """Written when the format was new. Add to these values; never change them."""
    dataset = given.cifar(given.v1.Compose([given.v1.RandomCrop(1), given.v1.PILToTensor()]), 6)
    dataset.data = np.arange(6 * 36, dtype=np.uint8).reshape(6, 6, 6)
    loader = given.DataLoader(dataset, 2, sampler=Drawn())
    loader.load_state_dict(VERSION_1)
    batches = [(targets.tolist(), images.flatten().tolist()) for images, targets in loader]
    assert batches == [([0, 2], [30, 82]), ([5, 1], [187, 49])]


class Drawn:
    def __init__(self):
        self.generator = np.random.default_rng()

    def __iter__(self):
        return iter(np.argsort(self.generator.bit_generator.random_raw(6)).tolist())


VERSION_1 = {
    "kind": "stoker.torch",
    "version": 1,
    "finished": False,
    "batches": 1,
    "length": None,
    "batch_size": 2,
    "num_workers": None,
    "seed": 1407639518939636932,
    "rank": 0,
    "epoch": None,
    "draws": {
        "open": {},
        "first": {
            "own 0": {
                "bit_generator": "PCG64",
                "state": {
                    "state": 208745520555909116978795849195383758904,
                    "inc": 261136684632268670825940853076396136793,
                },
                "has_uint32": 0,
                "uinteger": 0,
            }
        },
    },
    "latest": 3440859672999098007,
    "generators": {
        "own 0": {
            "bit_generator": "PCG64",
            "state": {
                "state": 57900626327182248810360271475404325290,
                "inc": 261136684632268670825940853076396136793,
            },
            "has_uint32": 0,
            "uinteger": 0,
        }
    },
    "sampler": None,
    "dataset": None,
}


def _send_labels(loader, pipe):
    pipe.send(given.labels(loader))


def test_copies_and_forks_work_while_a_pass_is_open(pictures):
    loader = given.DataLoader(pictures, 3, num_workers=1, persistent_workers=True)
    batches = iter(loader)
    next(batches)
    for duplicate in (copy.copy, copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))):
        assert given.labels(duplicate(loader)) == list(range(14))
        restored = resumed(lambda: given.DataLoader(pictures, 3), loader.state_dict())
        assert given.labels(duplicate(restored)) == list(range(3, 14))
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_send_labels, args=(loader, theirs))
    child.start()
    child.join()
    assert child.exitcode == 0 and ours.recv() == list(range(14))
    assert given.labels(batches) == list(range(3, 14))


def test_spawned_workers_get_the_native_steps():
    options = {"num_workers": 1, "collate_fn": list, "multiprocessing_context": "spawn"}
    dataset = given.mnist(given.v1.ToTensor())
    loader = given.DataLoader(dataset, 4, **options)
    assert "inside torch's workers" in loader.explain()
    given.assert_same(list(loader), list(given.TorchLoader(dataset, 4, collate_fn=list)))


def test_a_break_ends_torchs_workers():
    others = set(multiprocessing.active_children())
    for _ in (loader := given.DataLoader(range(99), num_workers=1)):
        (worker,) = set(multiprocessing.active_children()) - others
        break
    assert not worker.is_alive()
    assert loader.state_dict()["batches"] == 1


def test_pinning_is_done_on_other_threads_in_order_and_keeps_the_count(pictures, monkeypatch):
    threads = set()

    def pin(tensor):
        threads.add(threading.current_thread())
        return tensor.clone()

    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.accelerator, "current_device_index", lambda: 0)
    monkeypatch.setattr(torch.accelerator, "set_device_index", lambda index: None)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pin)
    list(given.DataLoader(pictures, 3, pin_memory=True))
    assert threads.pop() is threading.current_thread() and not threads
    pinning = functools.partial(given.DataLoader, pictures, num_workers=1, pin_memory=True)
    state, rest, _ = interrupted(lambda: pinning(3, True), 1)
    assert len(rest) == 4 and threads and threading.current_thread() not in threads
    given.assert_same(list(resumed(lambda: given.DataLoader(pictures, 3, True), state)), rest)
    batches = iter(pinning(sampler=[0, 99, 2]))
    assert given.labels([next(batches)]) == [0]
    with pytest.raises(IndexError):
        next(batches)
    assert given.labels(batches) == [2]


@pytest.mark.filterwarnings("ignore")
def test_lightning_rebuilds_it_and_resumes_from_its_checkpoint(pictures, tmp_path):
    import lightning
    from lightning.fabric.utilities.data import _replace_dunder_methods
    from lightning.pytorch.utilities.data import _update_dataloader

    outside = given.DataLoader(pictures, 3, True, num_workers=2, threads=3)
    with _replace_dunder_methods(given.TorchLoader, "dataset"):
        in_a_hook = given.DataLoader(pictures, 3, shuffle=True, num_workers=2, threads=3)
    for loader in (outside, in_a_hook):
        sampler = data.DistributedSampler(pictures, 2, 1)
        rebuilt = _update_dataloader(loader, sampler)
        assert "natively on 3 threads" in rebuilt.explain()
        assert given.labels(rebuilt) == list(sampler)

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

        def train_dataloader(self):
            return given.DataLoader(pictures, 3, num_workers=1, **ORDERS["generator"]())

        def training_step(self, batch):
            self.seen.append(batch)
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    def fit(*callbacks, **options):
        quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
        saving = {"callbacks": list(callbacks), "enable_checkpointing": bool(callbacks)}
        model = Model()
        lightning.Trainer(accelerator="cpu", max_epochs=3, **saving, **quiet).fit(model, **options)
        return model.seen

    saver = lightning.pytorch.callbacks.ModelCheckpoint
    whole = fit(saver(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1))
    for step in (7, 10):
        given.assert_same(fit(ckpt_path=tmp_path / f"step={step}.ckpt"), whole[step:])

    def start_afresh(self, checkpoint):
        checkpoint["loops"]["fit_loop"]["state_dict"].pop("combined_loader")

    Model.on_load_checkpoint = start_afresh
    given.assert_same(fit(ckpt_path=tmp_path / "step=7.ckpt")[0], whole[0])
