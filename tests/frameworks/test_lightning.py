"""Lightning's loops over a Loader, in one process. Batch sizes stand for world sizes."""

import functools
import importlib
import logging
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import stoker
import stoker.lightning
from jobs import declare_entry_points
from samples import write_shard

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]
COUNT = 47


def numbers(batch_size, count=COUNT, **options):
    data = stoker.open({"x": np.arange(count)})
    options = {"fields": ["x"], "shuffle": True, "output": "torch", "threads": 1, **options}
    return stoker.Loader(data, batch_size, **options)


def order_of(epoch, count=COUNT, **options):
    loader = numbers(count, count, **options)
    loader.set_epoch(epoch)
    return next(iter(loader))[0].tolist()


def whole_epochs(*epochs, first=None, **options):
    return [(epoch, x) for epoch in epochs for x in order_of(epoch, **options)[:first]]


class Interrupted(Exception):
    pass


def make_module(package, make_loader, fail_at):
    import torch

    class Recorder(package.LightningModule):
        """Its weights, and so its checkpoints, count how often each sample has been learnt."""

        def __init__(self):
            super().__init__()
            self.counts = torch.nn.Parameter(torch.zeros(COUNT))
            self.seen, self.batches, self.validated, self.begun = [], [], [], []

        def train_dataloader(self):
            return make_loader()

        def val_dataloader(self):
            return numbers(4, 11, shuffle=False)

        def configure_optimizers(self):
            rate = float(self.trainer.accumulate_grad_batches)
            optimizer = torch.optim.SGD(self.parameters(), lr=rate)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, gamma=1)]

        def on_train_epoch_start(self):
            self.begun.append(self.current_epoch)

        def training_step(self, batch):
            if len(self.batches) == fail_at:
                raise Interrupted
            self.batches.append(batch)
            x = batch["x"] if isinstance(batch, dict) else batch[0]
            x = x[0] if isinstance(x, tuple) else x
            self.seen += [(self.current_epoch, each) for each in x.tolist()]
            return -self.counts[x].sum()

        def on_validation_epoch_start(self):
            self.validated.append([])

        def validation_step(self, batch):
            self.validated[-1] += batch[0].tolist()

    return Recorder()


@pytest.fixture
def fit(tmp_path, monkeypatch):
    """Trains with the entry points that installing Stoker would declare."""
    monkeypatch.syspath_prepend(declare_entry_points(tmp_path / "site"))
    logging.disable(logging.INFO)

    def fit(make_loader, resume=None, save=None, fail_at=None, name="lightning.pytorch", **options):
        package = importlib.import_module(name)
        folder = tmp_path / f"run{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        callbacks = options.pop("callbacks", [])
        if save is not None:
            saving = package.callbacks.ModelCheckpoint(folder, "{step:03}", save_top_k=-1, **save)
            callbacks = [*callbacks, saving]
        trainer = package.Trainer(
            **{"max_epochs": 3, "accelerator": "cpu", "logger": False, **options},
            callbacks=callbacks,
            enable_checkpointing=save is not None,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        module = make_module(package, make_loader, fail_at)
        if fail_at is None:
            trainer.fit(module, ckpt_path=resume)
        else:
            with pytest.raises(Interrupted):
                trainer.fit(module, ckpt_path=resume)
        return SimpleNamespace(
            **{name: getattr(module, name) for name in ("seen", "batches", "validated", "begun")},
            counts=module.counts.round().int().tolist(),
            saved=sorted(folder.iterdir()),
            scheduled=module.lr_schedulers().last_epoch,
        )

    yield fit
    logging.disable(logging.NOTSET)


EVERY_STEP = {"every_n_train_steps": 1}
VALIDATION = list(range(11))


def test_epochs_are_the_loaders_own_whatever_the_sanity_check_took(fit):
    run = fit(lambda: numbers(6), accumulate_grad_batches=3)
    assert run.seen == whole_epochs(0, 1, 2)
    assert run.counts == [3] * COUNT
    assert run.validated == [VALIDATION[:8], VALIDATION, VALIDATION, VALIDATION]


def test_tuples_dicts_and_keys_reach_the_step(fit):
    data = stoker.open({"x": np.arange(5)})
    keys = [data[index]["key"] for index in range(5)]
    (pair,) = fit(lambda: numbers(5, 5, fields=["x", "key"], shuffle=False), max_epochs=1).batches
    assert (type(pair), pair[0].tolist(), pair[1]) == (tuple, list(range(5)), keys)
    (named,) = fit(lambda: numbers(5, 5, fields=None, shuffle=False), max_epochs=1).batches
    assert (named["index"].tolist(), named["key"]) == (list(range(5)), keys)


@pytest.mark.parametrize(
    "options", [{}, {"max_steps": 999, "limit_val_batches": 0}, {"accumulate_grad_batches": 2}]
)
@pytest.mark.parametrize("batch_size", [4, 10, 30])
def test_every_steps_checkpoint_resumes_with_any_batch_size(fit, batch_size, options):
    first = fit(lambda: numbers(10), save=EVERY_STEP, **{**options, "max_epochs": 2})
    accumulated = options.get("accumulate_grad_batches", 1)
    ends = [*range(10 * accumulated, COUNT, 10 * accumulated), COUNT]
    for path, done in zip(first.saved, [*ends, *(COUNT + end for end in ends)], strict=True):
        run = fit(lambda: numbers(batch_size), path, **options)
        assert run.seen == whole_epochs(0, 1, 2)[done:], path.name
        assert run.counts == [3] * COUNT
        assert run.scheduled == 3
        assert run.begun == list(range(-(-done // COUNT), 3))
        if "limit_val_batches" not in options:
            assert run.validated.count(VALIDATION) == 3 - done // COUNT


@pytest.mark.parametrize("name", ["lightning.pytorch", "pytorch_lightning"])
@pytest.mark.parametrize("options", [{}, {"max_steps": 999}, {"val_check_interval": 0.5}])
def test_a_checkpoint_from_an_epochs_end_begins_the_next(fit, name, options):
    first = fit(lambda: numbers(6, seed=5), save={}, name=name, max_epochs=1, **options)
    run = fit(lambda: numbers(4), first.saved[-1], name=name, **options)
    assert run.seen == whole_epochs(1, 2, seed=5)
    assert (run.begun, run.scheduled) == ([1, 2], 3)
    other = fit(lambda: numbers(4, 20), first.saved[-1], name=name, **options)
    assert other.seen == whole_epochs(1, 2, count=20)


def test_a_checkpoint_from_validation_within_an_epoch(fit):
    first = fit(lambda: numbers(6), save={}, max_epochs=1, val_check_interval=0.5)
    run = fit(lambda: numbers(8), first.saved[0], val_check_interval=0.5)
    assert run.seen == whole_epochs(0, 1, 2)[24:]


def test_resuming_again_and_again(fit):
    path = fit(lambda: numbers(24), save=EVERY_STEP, max_epochs=1).saved[-1]
    for batch_size in (5, 20, 3, 40, 7):
        run = fit(lambda: numbers(batch_size), path, save=EVERY_STEP)  # noqa: B023
        assert run.counts == [3] * COUNT
        path = run.saved[0]


@pytest.mark.parametrize("fail_at", [3, 4, 7, 8, 10])
def test_batches_that_an_interruption_left_unlearnt_come_again(fit, fail_at):
    options = {"accumulate_grad_batches": 3}
    save = {"save_on_exception": True, "every_n_epochs": 0}
    first = fit(lambda: numbers(6), save=save, fail_at=fail_at, **options)
    assert fit(lambda: numbers(5), first.saved[-1], **options).counts == [3] * COUNT


@pytest.mark.parametrize("options", [{}, {"max_steps": 999}])
def test_an_epoch_that_max_steps_interrupted_goes_on(fit, options):
    first = fit(lambda: numbers(6), save={}, max_steps=11)
    run = fit(lambda: numbers(4), first.saved[-1], **options)
    assert first.seen + run.seen == whole_epochs(0, 1, 2)
    assert run.scheduled == 3


@pytest.mark.parametrize("limit", [1, 3])
def test_limited_epochs_are_new_ones_on_any_rank(fit, limit):
    def make_loader():
        return numbers(4, rank=0, world_size=2)

    expected = whole_epochs(0, 1, 2, first=8 * limit)[::2]
    first = fit(make_loader, save=EVERY_STEP, limit_train_batches=limit)
    assert first.seen == expected
    for steps, path in enumerate(first.saved[:4], 1):
        assert fit(make_loader, path, limit_train_batches=limit).seen == expected[4 * steps :]


def test_reloaded_loaders_go_on_and_overfitting_repeats(fit):
    options = {"reload_dataloaders_every_n_epochs": 1}
    first = fit(lambda: numbers(24), save=EVERY_STEP, **options)
    assert first.seen == whole_epochs(0, 1, 2)
    for path, done in zip(first.saved, (24, 47, 71), strict=False):
        assert fit(lambda: numbers(5), path, **options).seen == first.seen[done:]
    overfitted = fit(lambda: numbers(4), overfit_batches=2)
    assert [x for _, x in overfitted.seen] == order_of(0)[:8] * 3


def samples_of(run, place):
    parts = (batch[place] for batch in run.batches)
    return [x for part in parts if part is not None for x in part[0].tolist()]


def test_a_reloaded_loader_that_is_cycled_repeats_no_epoch(fit):
    run = fit(lambda: [numbers(12), numbers(12, 13)], reload_dataloaders_every_n_epochs=1)
    assert samples_of(run, 1) == [x for _, x in whole_epochs(*range(6), count=13)]


@pytest.mark.parametrize("steps_done", [1, 2, 3])
def test_a_loader_that_had_run_out_stays_out_of_a_resumed_epoch(fit, steps_done):
    def make_loader():
        utilities = importlib.import_module("lightning.pytorch.utilities")
        return utilities.CombinedLoader([numbers(12), numbers(12, 13)], "max_size")

    saved = fit(make_loader, save=EVERY_STEP, max_epochs=1).saved[steps_done - 1]
    run = fit(make_loader, saved, max_epochs=2)
    assert run.seen == whole_epochs(0, 1)[12 * steps_done :]
    assert samples_of(run, 1) == order_of(0, 13)[12 * steps_done :] + order_of(1, 13)


class Wrapper:
    def __init__(self, loader):
        self.loader = loader

    def __len__(self):
        return len(self.loader)

    def __iter__(self):
        return iter(self.loader)

    def state_dict(self):
        return self.loader.state_dict()

    def load_state_dict(self, state):
        self.loader.load_state_dict(state)


def test_a_wrapper_that_passes_the_state_on_resumes(fit):
    def make_loader(count=COUNT):
        return [Wrapper(numbers(24, count)), numbers(10, 20, seed=3)]

    within, at_the_end = fit(make_loader, save=EVERY_STEP, max_epochs=1).saved
    assert fit(make_loader, within).seen == whole_epochs(0, 1, 2)[24:]
    run = fit(make_loader, at_the_end)
    assert run.seen == whole_epochs(1, 2)
    assert samples_of(run, 1) == [x for _, x in whole_epochs(1, 2, count=20, seed=3)]
    assert fit(lambda: make_loader(30), at_the_end).seen == whole_epochs(1, 2, count=30)


def test_the_longer_of_two_loaders_sets_the_pace(fit):
    first = fit(lambda: [numbers(6), numbers(6, 13)], save=EVERY_STEP, max_epochs=1)
    run = fit(lambda: [numbers(9), numbers(9, 13)], first.saved[4])
    assert run.seen == whole_epochs(0, 1, 2)[30:]


@pytest.mark.parametrize(("bad", "accumulated"), [((2, 3), 3), ((8,), 1)])
def test_an_epoch_with_empty_batches_still_validates_and_schedules(fit, tmp_path, bad, accumulated):
    members = {f"{i:02}": {"cls": b"?" if i in bad else b"%d" % i} for i in range(9)}
    data = stoker.open(write_shard(tmp_path / "shard.tar", members))

    def make_loader():
        return stoker.Loader(data, 2, fields=["cls"], output="torch", on_error="skip")

    first = fit(make_loader, save={}, accumulate_grad_batches=accumulated)
    resumed = fit(make_loader, first.saved[0], accumulate_grad_batches=accumulated)
    for run, epochs in ((first, 3), (resumed, 2)):
        assert run.counts[:9] == [0 if i in bad else 3 for i in range(9)]
        assert (run.validated.count(VALIDATION), run.scheduled) == (epochs, 3)


def test_a_resumed_rest_that_fills_no_step_still_validates_and_schedules(fit):
    first = fit(lambda: numbers(10), save=EVERY_STEP, max_epochs=1)
    run = fit(lambda: numbers(20, drop_last=True), first.saved[2])
    assert run.seen == whole_epochs(1, 2, first=40)
    assert (run.validated.count(VALIDATION), run.scheduled) == (3, 3)


def test_a_module_may_choose_the_epochs_itself(fit):
    def choose(trainer, module):
        trainer.train_dataloader.set_epoch(10 + trainer.current_epoch)

    # Monitoring callbacks come after Stoker's, as a module's hooks do.
    chooser = importlib.import_module("lightning.pytorch.callbacks").Checkpoint()
    chooser.on_train_epoch_start = choose
    assert [x for _, x in fit(lambda: numbers(6), callbacks=[chooser], save={}).seen] == [
        x for _, x in whole_epochs(10, 11, 12)
    ]


def test_a_tuner_may_set_the_callback_aside(fit, tmp_path):
    package = importlib.import_module("lightning.pytorch")
    finder = package.callbacks.LearningRateFinder(num_training_steps=3, update_attr=False)
    options = {"callbacks": [finder], "default_root_dir": tmp_path, "max_epochs": 2}
    run = fit(lambda: numbers(4, rank=0, world_size=2), **options)
    assert run.seen[12:] == whole_epochs(0, 1, 2)[:COUNT:2] + whole_epochs(1)[::2]


def test_other_loaders_are_left_alone(fit):
    def make_loader():
        import torch

        data = torch.utils.data.TensorDataset(torch.arange(12))
        return torch.utils.data.DataLoader(data, 4)

    first = fit(make_loader, save={}, max_epochs=1)
    run = fit(make_loader, first.saved[0], max_epochs=2)
    assert first.seen + run.seen == [(epoch, x) for epoch in (0, 1) for x in range(12)]


def test_a_trainer_without_a_loader_is_asked_nothing_for_each_batch():
    callback = stoker.lightning.callback()
    trainer = SimpleNamespace(train_dataloader=[1], val_dataloaders=None, global_step=0)
    callback.on_train_start(trainer, None)
    callback.on_validation_start(trainer, None)
    for name in ("train_batch_start", "train_batch_end", "validation_batch_end", "test_batch_end"):
        getattr(callback, f"on_{name}")(trainer=None, pl_module=None, batch=1, batch_idx=0)
    callback.on_train_epoch_end(None, None)
    for loops in (None, {}, {"fit_loop": None}, {"fit_loop": {"state_dict": None}}):
        callback.on_load_checkpoint(None, None, {"loops": loops})
        callback.on_save_checkpoint(None, None, {"loops": loops})


@pytest.mark.parametrize(
    ("name", "factory"),
    [("lightning.pytorch", "callback"), ("pytorch_lightning", "pytorch_lightning_callback")],
)
def test_without_the_entry_point_resuming_asks_for_the_callback(fit, monkeypatch, name, factory):
    with monkeypatch.context() as patch:
        connector = f"{name}.trainer.connectors.callback_connector"
        patch.setattr(f"{connector}._load_external_callbacks", lambda group: [])
        first = fit(lambda: numbers(6), save=EVERY_STEP, name=name)
        assert first.seen == whole_epochs(0, 1, 2)
        for options in ({"resume": first.saved[4]}, {"reload_dataloaders_every_n_epochs": 1}):
            with pytest.raises(RuntimeError, match=rf"stoker\.lightning\.{factory}\(\)"):
                fit(lambda: numbers(9), name=name, **options)
        with pytest.raises(RuntimeError, match="on several ranks"):
            fit(lambda: numbers(9, rank=0, world_size=2), name=name)
        own = pickle.loads(pickle.dumps(getattr(stoker.lightning, factory)()))
        run = fit(lambda: numbers(9), first.saved[4], name=name, callbacks=[own])
        assert run.seen == first.seen[30:]
    for path, done in ((first.saved[4], 30), (first.saved[7], COUNT)):
        twice = fit(lambda: numbers(9), path, name=name, callbacks=[own])
        assert twice.seen == first.seen[done:]


@pytest.fixture
def stream(tmp_path):
    paths = [
        write_shard(
            tmp_path / f"{first}.tar", {f"{i}": {"cls": b"%d" % i} for i in range(first, end)}
        )
        for first, end in ((0, 20), (20, COUNT))
    ]
    data = stoker.open(paths, stream=True)
    return lambda **options: stoker.Loader(data, 10, fields=["label"], output="torch", **options)


def test_a_stream_without_a_length_loses_no_batch(fit, stream):
    whole = fit(stream, save={"every_n_epochs": 1}, max_epochs=2)
    assert whole.seen == [(epoch, x) for epoch in range(2) for x in range(COUNT)]
    assert fit(stream, whole.saved[0], max_epochs=2).seen == whole.seen[COUNT:]
    steps = fit(stream, save=EVERY_STEP, max_epochs=1).saved
    assert fit(stream, steps[-1], max_epochs=2).seen == whole.seen[COUNT:]
    with pytest.raises(ValueError, match="within an epoch of a stream"):
        fit(stream, steps[-2])
    options = {"max_epochs": 2, "limit_train_batches": 2}
    for save in ({"every_n_epochs": 1}, {"every_n_train_steps": 2}):
        short = fit(stream, save=save, **options)
        assert fit(stream, short.saved[0], **options).seen == short.seen[20:]


def passes_of(loader, count):
    return [(epoch, x) for epoch in range(count) for (batch,) in loader for x in batch.tolist()]


@pytest.mark.parametrize(
    "options", [{}, {"max_steps": 999, "reload_dataloaders_every_n_epochs": 1}]
)
def test_a_shuffled_stream_without_a_length_resumes_with_a_new_order(fit, stream, options):
    make_loader = functools.partial(stream, shuffle=True)
    first = fit(make_loader, save={}, max_epochs=1, **options)
    run = fit(make_loader, first.saved[-1], **options)
    assert first.seen + run.seen == passes_of(make_loader(), 3)


def test_a_reloaded_stream_goes_on_where_it_was(fit, stream):
    options = {"reload_dataloaders_every_n_epochs": 1}
    run = fit(lambda: stream(samples_per_epoch=20), **options)
    assert [x for _, x in run.seen] == [x % COUNT for x in range(60)]
    lengths = iter([20, 10, 30])
    run = fit(lambda: stream(samples_per_epoch=next(lengths)), **options)
    assert [x for _, x in run.seen] == [*range(20), *range(10), *range(30)]


@pytest.mark.parametrize("steps_done", [1, 2])
def test_every_rank_of_a_stream_resumes_from_the_first_ones_checkpoint(fit, stream, steps_done):
    def on(rank):
        return lambda: stream(shuffle=True, samples_per_epoch=40, rank=rank, world_size=2)

    saved = fit(on(0), save=EVERY_STEP, max_epochs=1).saved[steps_done - 1]
    ranks = [fit(on(rank), saved, max_epochs=2).seen for rank in range(2)]
    for seen in ranks:
        assert [epoch for epoch, _ in seen] == [0] * (20 - 10 * steps_done) + [1] * 20
    assert len({x for seen in ranks for _, x in seen[:20]}) == 40
