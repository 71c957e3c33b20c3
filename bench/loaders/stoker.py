"""Stoker."""

from collections.abc import Iterator
from typing import Any

import stoker
from bench.job import MEAN, STD, Job, geometry
from stoker import transforms


def make_loader(job: Job) -> stoker.Loader:
    to_floats = transforms.ToDtype("float32", scale=True) if job.nhwc else transforms.ToTensor()
    conversion = [to_floats, transforms.Normalize(MEAN, STD)]
    return stoker.Loader(
        stoker.open(job.paths),
        batch_size=job.batch_size,
        fields=("image", "label"),
        transform=transforms.Compose(geometry(transforms, job.recipe) + conversion),
        shuffle=True,
        threads=job.threads,
        **job.options,
    )


class StokerEpochs:
    def __init__(self, job: Job) -> None:
        self._loader = make_loader(job)

    def __call__(self) -> Iterator[Any]:
        return iter(self._loader)

    def stats(self) -> dict[str, Any]:
        statistics = self._loader.stats()
        return {name: statistics[name] for name in ("samples", "worker_seconds")}


def build(job: Job) -> StokerEpochs:
    return StokerEpochs(job)
