"""Loaders that take turns in one process. Each contest's first is the one to be matched.

Frameworks are imported late: TensorFlow and torch do not always load into one process.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from bench import memory, report, timing
from bench.job import Job
from bench.loaders.stoker import make_loader

# Each has the job that says what its batches hold.
Contenders = dict[str, tuple[Iterable[Any], Job]]


def drop_in(job: Job) -> Contenders:
    from bench import torch_datasets
    from stoker.torch import DataLoader

    folder = torch_datasets.image_folder(job)
    loader = DataLoader(folder, job.batch_size, shuffle=True, num_workers=job.threads)
    return {"Loader": (make_loader(job), job), "stoker.torch.DataLoader": (loader, job)}


def outputs(job: Job) -> Contenders:
    from stoker.tensorflow import as_dataset

    nhwc = replace(job, nhwc=True)

    def loader(output: str) -> Any:
        return make_loader(replace(nhwc, options={"output": output}))

    return {
        "Loader": (loader("numpy"), nhwc),
        'output="jax"': (loader("jax"), nhwc),
        'output="tensorflow"': (loader("tensorflow"), nhwc),
        "stoker.tensorflow": (as_dataset(loader("tensorflow")), nhwc),
    }


def _beside_torch(dataset: Any, job: Job) -> Contenders:
    from torch.utils import data

    from stoker.torch import DataLoader

    shuffle = not isinstance(dataset, data.IterableDataset)
    kinds = {"torch's DataLoader": data.DataLoader, "stoker.torch.DataLoader": DataLoader}
    return {
        name: (kind(dataset, job.batch_size, shuffle, num_workers=job.threads), job)
        for name, kind in kinds.items()
    }


def map_style(job: Job) -> Contenders:
    from bench.torch_datasets import SIDE, Computed

    return _beside_torch(Computed(job.images), replace(job, side=SIDE))


def iterable(job: Job) -> Contenders:
    from bench.torch_datasets import SIDE, Streamed

    return _beside_torch(Streamed(job.images), replace(job, side=SIDE))


def python_step(job: Job) -> Contenders:
    from bench.torch_datasets import image_folder, stamp

    return _beside_torch(image_folder(job, stamp), job)


CONTESTS = {each.__name__: each for each in (drop_in, outputs, map_style, iterable, python_step)}


def measure(contest: str, job: dict[str, Any], turns: int) -> dict[str, Any]:
    """Each contender's epochs, but for a first one that is not timed."""
    contenders = CONTESTS[contest](Job(**job))
    memory.warm_free_pages()
    epochs: dict[str, list[dict[str, float]]] = {name: [] for name in contenders}
    for turn in range(1 + turns):
        for name in report.rotated(list(contenders), turn):
            epochs[name].append(timing.time_epoch(*contenders[name]))
    return {"epochs": {name: each[1:] for name, each in epochs.items()}}
