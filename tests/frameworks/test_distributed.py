"""The scripts of examples/distributed, as real jobs: killed on 2 ranks, and resumed on 3."""

import argparse
import fcntl
import importlib
import itertools
import os
import re
from collections import Counter

import pytest

from jobs import declare_entry_points, run_job, torchrun
from samples import REPOSITORY, photos
from waiting import watch_gloo
from watching import describe, recorded

pytestmark = [pytest.mark.full, pytest.mark.timeout(600)]
EXAMPLES = REPOSITORY / "examples" / "distributed"
# Neither part divides among 3 ranks, and the last step of a whole epoch has to be evened out.
TRAINING, VALIDATION, BATCH_SIZE = 98, 25, 4
# The job dies two steps after its second checkpoint.
SAVE_EVERY, SAVED, KILLED = 4, 8, 10


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for number, photo in enumerate(photos(TRAINING + VALIDATION)):
        (folder / f"class{number % 3}").mkdir(exist_ok=True)
        (folder / f"class{number % 3}" / f"{number}.jpg").write_bytes(photo)
    return folder


class Drill:
    def __init__(self, data, folder):
        self.options = argparse.Namespace(data=data, batch_size=7)
        self.folder, self.out = folder, folder / "out"
        self.site = declare_entry_points(folder / "site")
        (self.site / "sitecustomize.py").write_text("import watching\nwatching.watch()\n")
        watch_gloo(self.site)

    def kill(self, *command):
        def stalled():
            return len(list(self.folder.glob("killed/stalled-*"))) == 2

        self._run("killed", command, KILLED, stalled)

    def resume(self, *command):
        self.output = self._run("resumed", command, -1, None)

    def _run(self, name, command, stall, kill_when):
        (self.folder / name).mkdir()
        return run_job(
            *command,
            *(self.options.data, self.out, "--batch-size", BATCH_SIZE, "--save-every", SAVE_EVERY),
            kill_when=kill_when,
            PYTHONPATH=os.pathsep.join([str(self.site), os.environ["PYTHONPATH"]]),
            WATCH_FOLDER=self.folder / name,
            WATCH_STALL=stall,
        )

    def check(self, weights):
        recipe = importlib.import_module("recipe")
        self._check_training(recipe.make_loader(self.options, training=True, distributed=False))
        model = recipe.make_model(self.options)
        model.load_state_dict(weights)
        loader = recipe.make_loader(self.options, training=False, distributed=False)
        self._check_validation(loader, model)

    def _check_training(self, loader):
        first, second = ([each for batch in loader for each in describe(batch)] for _ in range(2))
        assert len(set(first + second)) == 2 * TRAINING
        killed, resumed = (recorded(self.folder / name, "train") for name in ("killed", "resumed"))
        assert [len(steps) for steps in killed] == [KILLED] * 2
        done = SAVED * 2 * BATCH_SIZE
        for rank, steps in enumerate(killed):
            assert flat(steps[:SAVED]) == first[rank:done:2]
        assert len(resumed) == 3
        assert len({len(steps) for steps in resumed}) == 1
        for rank, steps in enumerate(resumed):
            assert flat(steps) == first[done + (rank - done) % 3 :: 3] + second[rank::3]

    def _check_validation(self, loader, model):
        batches = list(loader)
        samples = flat(map(describe, batches))
        assert len(samples) == VALIDATION
        assert Counter(flat(flat(recorded(self.folder / "resumed", "val")))) == Counter(samples * 2)
        right = sum(int((model(images).argmax(1) == labels).sum()) for images, labels in batches)
        assert 0 < right < VALIDATION
        printed = dict(re.findall(r"epoch (\d+): accuracy (\S+)", self.output))
        assert list(printed) == ["0", "1"]
        assert printed["1"] == f"{right / VALIDATION:.6f}"


def flat(lists):
    return list(itertools.chain.from_iterable(lists))


@pytest.fixture
def drill(data, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return Drill(data, tmp_path)


STRAY_RANK = """
import fcntl, os, socket, sys, time

assert [name for _, name in socket.if_nameindex()] == ["lo"]
assert open("/etc/nsswitch.conf").read() == "hosts: files\\n"
if os.fork() == 0:
    os.setsid()
    fcntl.flock(held := open(sys.argv[1], "w"), fcntl.LOCK_EX)
    print("held", file=held, flush=True)
time.sleep(900)
"""


def test_a_job_has_no_name_server_and_leaves_no_process(tmp_path):
    lock = tmp_path / "lock"
    lock.touch()
    run_job("-c", STRAY_RANK, lock, kill_when=lock.read_text)
    with lock.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)


def test_ddp_from_torchrun_to_spawn(drill):
    import torch

    drill.kill(*torchrun(2), EXAMPLES / "with_ddp.py")
    drill.resume(EXAMPLES / "with_ddp.py", "--spawn", 3)
    drill.check(torch.load(drill.out / "checkpoint.pt")["model"])


def test_lightning_from_its_own_launcher_to_forks(drill):
    import torch

    drill.kill(EXAMPLES / "with_lightning.py", "--devices", 2)
    drill.resume(EXAMPLES / "with_lightning.py", "--devices", 3, "--strategy", "ddp_fork")
    weights = torch.load(drill.out / "final.ckpt")["state_dict"]
    drill.check({name.removeprefix("model."): value for name, value in weights.items()})


def test_accelerate(drill):
    import torch

    drill.kill(*torchrun(2), EXAMPLES / "with_accelerate.py")
    drill.resume(*torchrun(3), EXAMPLES / "with_accelerate.py")
    drill.check(torch.load(max(drill.out.glob("saved-*")) / "pytorch_model.bin"))


def test_further_checks_on_two_ranks(data, tmp_path):
    names = [
        "loaders_from_before_the_job",
        "lightning_means_are_exact",
        "accelerate_syncs_at_the_epochs_end",
        "dropin_under_ddp",
        "dropin_under_lightning",
        "dropin_under_accelerate",
        "the_manual",
    ]
    path = os.pathsep.join([str(declare_entry_points(tmp_path)), os.environ["PYTHONPATH"]])
    output = run_job(REPOSITORY / "tests" / "on_two_ranks.py", data, *names, PYTHONPATH=path)
    assert re.findall(r"^passed (\w+)", output, re.MULTILINE) == names


EARLY_LOADER = """
import sys, lightning, numpy as np, torch, stoker

class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

    def training_step(self, batch):
        return self.weight

if __name__ == "__main__":
    loader = stoker.Loader(stoker.open({"x": np.arange(9)}), 2)
    options = {"logger": False, "enable_checkpointing": False, "max_epochs": 1}
    trainer = lightning.Trainer(accelerator="cpu", devices=2, strategy="ddp_spawn", **options)
    try:
        trainer.fit(Module(), loader)
    except torch.multiprocessing.ProcessRaisedException as error:
        print(error)
"""


def test_a_loader_pickled_into_spawned_ranks_says_where_to_make_it(tmp_path):
    (tmp_path / "early.py").write_text(EARLY_LOADER)
    path = os.pathsep.join([str(declare_entry_points(tmp_path)), os.environ["PYTHONPATH"]])
    output = run_job(tmp_path / "early.py", PYTHONPATH=path)
    assert re.search(r"made as rank 0 of 1, but runs in rank \d of 2.*train_dataloader", output)
