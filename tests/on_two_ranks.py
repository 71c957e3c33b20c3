"""Checks that need two real ranks. `python on_two_ranks.py PICTURES NAME...` forks the pairs."""

import logging
import os
import sys
from pathlib import Path
from unittest import mock

import lightning
import numpy as np
import pytest
import torch
import torch.distributed as dist
from accelerate import Accelerator
from torch.utils.data import DataLoader as TorchLoader
from torch.utils.data import DistributedSampler
from torchvision import datasets, transforms

import manual
import stoker
from jobs import free_port
from loading import flat
from stoker.accelerate import prepare
from stoker.torch import DataLoader

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}


def numbers(count, batch_size=4, **options):
    data = stoker.open({"x": np.arange(count)})
    return stoker.Loader(data, batch_size, fields=["x", "key"], output="torch", **options)


def make_trainer(**options):
    return lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp", **QUIET | options)


class Mean(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

    def training_step(self, batch):
        mean = batch[0].float().mean()
        self.log("mean", mean, on_step=False, on_epoch=True, sync_dist=True)
        return self.weight * mean

    validation_step = test_step = training_step


def loaders_from_before_the_job():
    variables = {name: os.environ.pop(name) for name in ("RANK", "WORLD_SIZE")}
    undeclared, whole = numbers(9), numbers(9, distributed=False)
    chosen = numbers(9, rank=1, world_size=3)
    # As under a launcher that starts one process on each machine, which then spawns.
    os.environ.update(RANK="0", WORLD_SIZE="1")
    mistaken = numbers(9, distributed=True)
    os.environ.update(variables)
    dist.init_process_group("gloo")
    message = f"made as rank 0 of 1, but runs in rank {dist.get_rank()} of 2"
    for loader in (undeclared, mistaken):
        with pytest.raises(RuntimeError, match=message):
            list(loader)
    assert (flat(whole), flat(chosen)) == (list(range(9)), [1, 4, 7])
    with pytest.raises(RuntimeError, match=message):
        make_trainer(max_epochs=1).fit(Mean(), undeclared)


def lightning_means_are_exact():
    loader = numbers(21, distributed=True)
    trainer = make_trainer(max_epochs=2)
    trainer.fit(Mean(), loader)
    assert trainer.callback_metrics["mean"].item() == 10
    assert trainer.validate(Mean(), loader) == trainer.test(Mean(), loader) == [{"mean": 10}]


def accelerate_syncs_at_the_epochs_end():
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=2)
    loader = prepare(accelerator, numbers(21, shuffle=True, distributed=True))
    model = torch.nn.Embedding.from_pretrained(torch.zeros(21, 1), freeze=False)
    # The rate undoes the means over ranks and accumulated steps, so that weights count samples.
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=4))
    for epoch in (1, 2):
        synced, seen, keys = [], [], []
        for x, key in loader:
            with accelerator.accumulate(model):
                accelerator.backward(-model(x).sum())
                optimizer.step()
                optimizer.zero_grad()
            synced.append(accelerator.sync_gradients)
            seen += accelerator.gather_for_metrics(x.tolist())
            keys += accelerator.gather_for_metrics(key)
        assert synced == [False, True, True]
        assert model.module.weight.flatten().tolist() == [epoch] * 21
        assert (sorted(seen), len(set(keys)), len(keys)) == (list(range(21)), 21, 21)
    assert not accelerator.gradient_state.in_dataloader
    with pytest.raises(TypeError, match=r"accelerator\.prepare"):
        prepare(accelerator, model)


def pictures():
    steps = [transforms.CenterCrop(16), transforms.ToTensor()]
    return datasets.ImageFolder(sys.argv[1], transforms.Compose(steps))


def without_pillow():
    """Torch's loader cannot do without it, so what is loaded meanwhile is loaded natively."""
    return mock.patch("PIL.ImageFile.ImageFile.load", side_effect=AssertionError("not native"))


def assert_same(ours, theirs):
    assert theirs
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def dropin_under_ddp():
    dist.init_process_group("gloo")

    def train(kind):
        torch.manual_seed(0)
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3 * 16 * 16, 3))
        optimizer = torch.optim.SGD(model.parameters())
        sampler = DistributedSampler(pictures())
        loader = kind(sampler.dataset, 8, sampler=sampler)
        for epoch in range(2):
            sampler.set_epoch(epoch)
            for images, labels in loader:
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(images.flatten(1)), labels).backward()
                optimizer.step()
        return model.state_dict()

    theirs = train(TorchLoader)
    with without_pillow():
        assert_same(train(DataLoader), theirs)


class Keeper(Mean):
    def __init__(self, kind):
        super().__init__()
        self.kind, self.batches = kind, []

    def train_dataloader(self):
        return self.kind(pictures(), 8, shuffle=True)

    def training_step(self, batch):
        self.batches.append(batch)
        return self.weight * 1


def dropin_under_lightning():
    folder = Path(os.environ["STOKER_CACHE_DIR"]) / "checkpoints"

    def fit(kind, *loaders, resume=None, **options):
        module, trainer = Keeper(kind), make_trainer(max_epochs=3, **options)
        if loaders:
            module.train_dataloader = None
        trainer.fit(module, *loaders, ckpt_path=resume)
        assert type(trainer.train_dataloader) is kind
        assert type(trainer.train_dataloader.sampler) is DistributedSampler
        return module.batches

    theirs = fit(TorchLoader)
    saving = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", save_top_k=-1, every_n_train_steps=1
    )
    with without_pillow():
        assert_same(fit(DataLoader, callbacks=[saving], enable_checkpointing=True), theirs)
        assert_same(fit(DataLoader, DataLoader(pictures(), 8, shuffle=True)), theirs)
        for step in (3, 8, 11):
            assert_same(fit(DataLoader, resume=folder / f"step={step}.ckpt"), theirs[step:])


def dropin_under_accelerate():
    accelerator = Accelerator(cpu=True, gradient_accumulation_steps=3)

    def run(loader):
        steps = []
        for batch in loader:
            with accelerator.accumulate():
                gathered = accelerator.gather_for_metrics(batch)
                steps.append([batch, gathered, accelerator.sync_gradients])
        return steps

    def epochs(kind, prepare):
        torch.manual_seed(0)
        loader = prepare(kind(pictures(), 8, shuffle=True))
        return [run(loader), run(loader), run(prepare(accelerator.skip_first_batches(loader, 5)))]

    def prepare_once(loader):
        return loader if hasattr(loader, "base_dataloader") else accelerator.prepare(loader)

    theirs = epochs(TorchLoader, prepare_once)
    with mock.patch.object(logging.getLogger("stoker"), "warning") as warn:
        with without_pillow():
            ours = epochs(DataLoader, lambda loader: prepare(accelerator, loader))
        assert_same(ours, theirs)
        assert sum(len(labels) for _, (_, labels), _ in ours[0]) == len(pictures())
        warn.assert_not_called()
        assert_same(epochs(DataLoader, prepare_once), theirs)
        assert "stoker.accelerate.prepare" in warn.call_args.args[0]


def the_manual():
    accelerator = Accelerator(cpu=True)
    data = stoker.open(
        {"image": np.eye(2, dtype=np.float32)[[0, 1, 1, 0, 1]], "label": [0, 1] * 2 + [1]}
    )
    model = torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.eye_(model.weight)
    names = {
        **{"torch": torch, "dist": dist, "accelerator": accelerator, "data": data, "model": model},
        "optimizer": torch.optim.SGD(model.parameters()),
        "loader": stoker.Loader(
            data, 2, fields=("image", "label"), distributed=True, output="torch"
        ),
    }
    manual.run_page("docs/distributed.md", names)
    assert names["counts"].tolist() == [3, 5]
    module = mock.Mock(**{"trainer.world_size": 2})
    assert names["train_dataloader"](module).world_size == 2
    assert len(list(names["loader"])) == 2


def run_rank(rank, name, port):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", MASTER_PORT=str(port))
    globals()[name]()
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    for name in sys.argv[2:]:
        torch.multiprocessing.start_processes(run_rank, (name, free_port()), 2, start_method="fork")
        print("passed", name)
