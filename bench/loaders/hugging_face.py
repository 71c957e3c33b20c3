"""Hugging Face's `datasets` in PyTorch's DataLoader."""

from typing import Any

from bench.job import Epochs, Job
from bench.loaders.torch_common import bytes_transform, data_loader, normalized_epochs
from bench.table_files import import_datasets

datasets = import_datasets()


def build(job: Job) -> Epochs:
    load = bytes_transform(job.recipe)

    def transform(rows: dict[str, Any]) -> dict[str, Any]:
        return {"image": [load(image["bytes"]) for image in rows["image"]], "label": rows["label"]}

    data = datasets.load_from_disk(job.paths[0]).cast_column("image", datasets.Image(decode=False))
    loader = data_loader(data.with_transform(transform), job)
    collate = loader.collate_fn
    loader.collate_fn = lambda rows: tuple(collate(rows).values())
    return normalized_epochs(loader)
