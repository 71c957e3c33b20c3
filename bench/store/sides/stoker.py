"""Stoker's store, with its default settings."""

import functools
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import Any

import stoker
from bench.store.data import Data, Pair, Rows
from bench.store.iteration import Run
from bench.store.layouts import Layout
from bench.store.sides import Reader, is_remote, s3_options

# The peers too fetch both fields at once.
_helper = ThreadPoolExecutor(1)


def _options(url: str) -> dict[str, str] | None:
    return s3_options() if is_remote(url) else None


def write(url: str, data: Data, layout: Layout, batch: int) -> None:
    schema = {
        "image": stoker.Tensor(data.images.shape[1:], "uint8"),
        "label": stoker.Tensor((), "int64"),
    }
    with (
        stoker.create(url, schema, storage_options=_options(url)) as store,
        store.transaction() if layout.one_commit else nullcontext(),
    ):
        for rows in data.slices(batch):
            store.append({"image": data.images[rows], "label": data.labels[rows]})


def open_reader(url: str) -> Reader:
    store = stoker.Store(url, storage_options=_options(url))
    images, labels = store["image"], store["label"]

    def read_together(rows: Rows) -> Pair:
        coming = _helper.submit(labels.__getitem__, rows)
        return images[rows], coming.result()

    return read_together if is_remote(url) else lambda rows: (images[rows], labels[rows])


@functools.cache
def _dataset(url: str) -> stoker.Dataset:
    return stoker.open(url, storage_options=_options(url))


def loader(run: Run, output: Any) -> stoker.Loader:
    return stoker.Loader(
        _dataset(run.own_url),
        run.size,
        fields=("image", "label"),
        mode="unchanged",
        shuffle=run.shuffled,
        threads=run.workers,
        prefetch=run.depth,
        output=output,
    )
