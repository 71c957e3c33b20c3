"""PyTorch's DataLoader on the same files, doing the same work, set up as well as is usual."""

from __future__ import annotations

import functools
import importlib.util
import io
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from stoker import _core
from stoker import transforms as T
from stoker._cli.recipes import RECIPES, make_recipe
from stoker._cli.stored import extent_of, is_remote
from stoker._cli.timing import GRACE_SECONDS, Advance, Run
from stoker._cli.workload import Workload
from stoker._fields import parse
from stoker._files import Files, Members
from stoker._source import Column
from stoker.transforms._torchvision import expects_torch

# From a file's bytes to the model's input.
Prepare = Callable[[bytes], Any]


def obstacle(work: Workload) -> str | None:
    """Why there can be no comparison."""
    source = work.data._source
    columns = [source.columns[name] for name in work.fields if name in source.columns]
    if missing := [name for name in ("torch", "torchvision") if not importlib.util.find_spec(name)]:
        return f"{missing[0]} is not installed"
    if is_remote(source):
        return "a DataLoader does not read URLs"
    storages = (column.storages[0] for column in columns)
    if not all(each.of_files or each.in_memory is not None for each in storages):
        return "the comparison is for shards and folders"
    if work.clip or work.targets or sum(column.kind == "image" for column in columns) > 1:
        return "the comparison is for one picture a sample, without targets"
    return None


def _with_pillow(encoded: bytes) -> Image.Image:
    return Image.open(io.BytesIO(encoded)).convert("RGB")


def _with_torchvision(encoded: bytes) -> Any:
    import torch
    from torchvision.io import ImageReadMode, decode_image

    try:
        stored = torch.frombuffer(bytearray(encoded), dtype=torch.uint8)
        return decode_image(stored, ImageReadMode.RGB)
    except RuntimeError:  # a format that it lacks
        return torch.from_numpy(np.array(_with_pillow(encoded))).permute(2, 0, 1)


def _own_transform(transform: Any) -> Prepare:
    """Each view gets the type of image that it is written for."""
    views = transform if isinstance(transform, list | tuple) else [transform]
    steps = [view if expects_torch(view) else _on_arrays(view) for view in views]

    def prepare(encoded: bytes) -> Any:
        image = _with_pillow(encoded)
        return tuple(step(image) for step in steps)

    return prepare


def _on_arrays(transform: Any) -> Callable[[Image.Image], Any]:
    composed = T.Compose([] if transform is None else [transform])
    return lambda image: composed(np.asarray(image), channels_first=False)


def _ways(work: Workload) -> dict[str, Prepare]:
    """Which decoder is faster depends on the files and the recipe, so both are tried."""
    if work.recipe not in RECIPES:
        return {"Pillow and your transform": _own_transform(work.transform)}
    from torchvision.transforms import v2

    transform = make_recipe(work.recipe, work.size, v2) or v2.ToImage()
    return {
        "torchvision.io and v2 transforms": lambda encoded: transform(_with_torchvision(encoded)),
        "Pillow and v2 transforms": lambda encoded: transform(_with_pillow(encoded)),
    }


class Samples:
    """A map-style dataset. Stoker's index only tells it where the bytes lie."""

    def __init__(self, work: Workload, prepare: Prepare) -> None:
        columns = work.data._source.columns
        self._columns = [columns[name] for name in work.fields if name in columns]
        self._prepare = prepare

    def __getitem__(self, sample: int) -> tuple[Any, ...]:
        return *(self._value(column, sample) for column in self._columns), sample

    def _value(self, column: Column, sample: int) -> Any:
        storage = column.storage
        if isinstance(storage, np.ndarray):
            return storage[sample]
        if not isinstance(storage, Members | Files):
            return column.objects(np.array([sample]))[0]
        extent = extent_of(storage, sample)
        stored = extent.read() if extent else b""
        if column.kind == "image":
            return self._prepare(stored)
        return parse(column, stored, _core.MAX_BYTES)


def _collate(values: list[Any]) -> Any:
    """Stacks what has one shape, as Stoker does, and leaves the rest in lists."""
    from torch.utils.data import default_collate

    if isinstance(values[0], tuple):
        return [_collate(list(each)) for each in zip(*values, strict=True)]
    shapes = {getattr(value, "shape", None) for value in values}
    return default_collate(values) if len(shapes) == 1 and None not in shapes else values


def _time(work: Workload, prepare: Prepare, seconds: float, advance: Advance) -> Run:
    from torch.utils.data import DataLoader

    samples = work.data._samples(np.arange(len(work.data)))
    shuffled = functools.partial(np.random.default_rng(0).permutation, samples)
    loader = DataLoader(
        Samples(work, prepare),
        work.batch_size,
        # One endless pass, so that the workers neither stop nor start again.
        sampler=(int(sample) for _ in itertools.count() for sample in shuffled()),
        num_workers=work.threads,
        collate_fn=_collate,
        timeout=seconds + GRACE_SECONDS,
        multiprocessing_context="fork",
    )
    run = Run(at_once=work.threads)
    run.take(loader, seconds, advance)
    return run


def compare(work: Workload, seconds: float, advance: Advance) -> dict[str, Any]:
    """The fastest way's rate, or else why there is none."""
    rates, failure = {}, ""
    try:
        ways = _ways(work)
    except Exception as error:
        return {"skipped": f"torchvision cannot be used: {error}"}
    for name, prepare in ways.items():
        try:
            run = _time(work, prepare, seconds / len(ways), advance)
            rates[name] = run.steady_rate() or 0
        except Exception as error:
            # A worker's error comes with its traceback, whose last line is the cause.
            failure = (str(error).strip() or repr(error)).splitlines()[-1]
    if not rates:
        return {"skipped": f"the DataLoader failed: {failure}"}
    best = max(rates, key=rates.__getitem__)
    return {"samples_per_second": round(rates[best], 1), "workers": work.threads, "setup": best}
